"""How a project is installed and tested."""

from datetime import datetime

from harnessforge.settings.base import Finite, Section


class Project(Section, frozen=True, omit_defaults=True):
    """What installing the project would tell its tools. The project itself is never installed."""

    name: str = ""
    version: str = ""
    roots: tuple[str, ...] = ()
    """Folders of the workspace that imports start from, besides the workspace itself."""
    modules: tuple[str, ...] = ()
    """The project's top modules. No other copy of them may be readable."""
    entry_points: tuple[str, ...] = ()
    """Each as `group: name = module:attribute`."""
    version_modules: tuple[str, ...] = ()
    """Modules that a build would generate to hold the version."""


class EnvironmentSpec(Section, frozen=True, omit_defaults=True):
    """The `environment` of the settings, a plan or a proof. What is left unset is detected.

    In a proof it is fully resolved, and is all that is needed to rebuild the environment on another machine.
    """

    dockerfile: str | None = None
    test_cmd: str | None = None
    report: str | None = None
    """Where `test_cmd` writes a JUnit report, for a runner that is not built in."""
    setup: tuple[str, ...] = ()
    """Commands run once, when the environment is built: with the network, and without the project."""
    prepare: str | None = None
    """A command run in the workspace before the tests, offline, such as the build of an extension."""
    runner: str | None = None
    toolchain: str | None = None
    as_of: datetime | None = None
    packages: tuple[str, ...] = ()
    manifests: dict[str, str] = {}
    """Files by their path, such as a lock file, that the environment is built from. No sandbox can read them."""
    variables: dict[str, str] = {}
    test_timeout: Finite = 60
    """The longest that one test may take."""
    project: Project | None = None
