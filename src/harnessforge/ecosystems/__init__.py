"""The languages that HarnessForge knows. A new one is a package here, and an entry in `all_ecosystems`."""

from harnessforge.ecosystems.generic import Generic
from harnessforge.ecosystems.go import Go
from harnessforge.ecosystems.node import Node
from harnessforge.ecosystems.protocol import Ecosystem
from harnessforge.ecosystems.python import Python
from harnessforge.ecosystems.rust import Rust
from harnessforge.errors import InputError
from harnessforge.records.store import Store

__all__ = ["Ecosystem", "all_ecosystems", "detect_ecosystem", "ecosystem_for"]


def all_ecosystems() -> list[Ecosystem]:
    return [Python(), Node(), Go(), Rust(), Generic()]


def ecosystem_for(language: str) -> Ecosystem:
    for ecosystem in all_ecosystems():
        if ecosystem.language == language.lower():
            return ecosystem
    raise InputError(f"{language!r} is not a supported language. Use one of: {_languages()}.")


def detect_ecosystem(store: Store, tree: str) -> Ecosystem:
    """The ecosystem that recognises the tree. Of several, the one with the most source files."""
    found = [ecosystem for ecosystem in all_ecosystems() if ecosystem.recognises(store, tree)]
    if not found:
        raise InputError(
            f"This is not a project in a supported language ({_languages()}). Check the source and range. A generic "
            "project needs a hand-written plan: see docs/other-languages.md."
        )
    paths = store.files(tree)
    return max(found, key=lambda one: sum(one.is_code(path) and one.role(path) == "source" for path in paths))


def _languages() -> str:
    return ", ".join(ecosystem.language for ecosystem in all_ecosystems())
