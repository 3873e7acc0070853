"""Consent to the settings that could send a key away or run a program."""

from harnessforge.errors import InputError
from harnessforge.records.forge import Forge


def trust(forge: Forge) -> list[str]:
    """Lets this directory's `harnessforge.toml`, as it is now, name endpoints, keys and programs for this user.

    Gives the lines that needed it, each with what it does. A change to any of them takes the consent back.
    """
    if not (forge.root / "harnessforge.toml").exists():
        raise InputError(f"{forge.root} has no harnessforge.toml to trust. Check --dir.")
    return forge.trust.give()
