"""How a project is installed and tested."""

from datetime import datetime

from harnessforge.settings.base import Section


class EnvironmentSpec(Section, frozen=True, omit_defaults=True):
    """The `environment` of the settings, a plan or a proof. What is left unset is detected.

    In a proof it is fully resolved, and is all that is needed to rebuild the environment on another machine.
    """

    dockerfile: str | None = None
    test_cmd: str | None = None
    setup: tuple[str, ...] = ()
    runner: str | None = None
    toolchain: str | None = None
    as_of: datetime | None = None
    packages: tuple[str, ...] = ()
    variables: dict[str, str] = {}
