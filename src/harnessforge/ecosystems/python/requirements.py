"""Chooses, from all that a project declares, the packages that its tests need."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from harnessforge.ecosystems.python.discovery import django_settings, imported_by_tests, pytest_options, words
from harnessforge.ecosystems.python.manifests import Declared
from harnessforge.ecosystems.trees import Tree, table
from harnessforge.errors import InputError

_FOR_TESTS = re.compile(r"(hatch-|dev-|ci-)?(unit-?)?test(s|ing)?(-(extras?|core|base|common|deps|dev))?|tox")
_FOR_WORK = re.compile(r"dev|devel|develop|development|ci")
# Tools for other chores stand in the same lists as those for tests. They stay only if a test imports them.
_CHORES = re.compile(
    r"(tox|nox|pre-commit|twine|sphinx|mkdocs|mkdocstrings|flake8|types|jupyter|ipython|ipdb|pylint|codecov)(-.*)?"
    r"|sphinxcontrib-.*|.*-sphinx-themes?|furo|myst-parser"
    r"|ruff|mypy|pyright|isort|black|coveralls|towncrier|bump2?version|pip-tools|uv|hatch|poetry"
    r"|pytest-(sugar|pretty|randomly|random-order|memray|watch|testmon|github-actions-annotate-failures)"
)
_ARCHIVE = re.compile(r"\.(whl|zip|tgz|tar(\.\w+)?)$")
_TOO_HEAVY_TO_GUESS = {"torch", "tensorflow", "jax", "jaxlib", "ray", "pyspark", "vllm", "cupy"}
_IMPORTED_AS = {
    **{"pyyaml": "yaml", "pillow": "pil", "beautifulsoup4": "bs4", "scikit-learn": "sklearn", "attrs": "attr"},
    **{"pyjwt": "jwt", "pyopenssl": "openssl", "pyzmq": "zmq", "protobuf": "google", "argon2-cffi": "argon2"},
}
# Helpers for tests that small projects use without declaring them.
_USUAL_HELPERS = ("pytest", "mock", "hypothesis", "freezegun", "pyyaml", "typing-extensions", "six", "setuptools")
_PLUGIN_BY_OPTION = {
    **{"asyncio_mode": "pytest-asyncio", "DJANGO_SETTINGS_MODULE": "pytest-django", "env": "pytest-env"},
    **{"timeout": "pytest-timeout"},
}


class Needs(NamedTuple):
    required: tuple[str, ...]
    wanted: tuple[str, ...]
    """Each is installed if it can be. Without one, only some tests are lost."""
    locked: tuple[str, ...]
    """The lock file's versions, for whichever of those packages are installed."""


def name_of(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def require_from_index(lines: Iterable[str]) -> None:
    """uv reads these on the host, where it would put the user's variables into a URL, and take a path or an option."""
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            requirement = None
        if not requirement or requirement.url or not line.isprintable() or _ARCHIVE.search(requirement.name):
            raise InputError(
                f"environment.packages: {line!r} is not a requirement such as `pytest<8`. "
                "Install one from a URL with `pip install` in environment.setup."
            )


def needs(tree: Tree, projects: list[Declared], runner: str) -> Needs:
    """`projects` are those in the tree, the main one first."""
    main, own = projects[0], {name_of(project.name): project for project in projects}

    def parsed(lines: Iterable[str]) -> list[str]:
        return list(_standard(lines, main, own, set()))

    lists = [(canonicalize_name(name), parsed(lines)) for name, lines in [*main.extras.items(), *main.groups.items()]]
    imported = {name.lower() for name in imported_by_tests(tree)}
    chosen = [line for name, lines in lists if _FOR_TESTS.fullmatch(name) for line in lines]
    general = [line for name, lines in lists if _FOR_WORK.fullmatch(name) for line in lines]
    if chosen and "pytest" not in set(map(name_of, general)) - set(map(name_of, chosen)):
        general = [line for line in general if name_of(line).startswith("pytest-")]
    chosen += general
    chosen = [line for line in chosen if _is_imported(line, imported) or not _CHORES.fullmatch(name_of(line))]
    required = parsed(line for project in projects for line in project.dependencies)
    elsewhere = [*(line for _, lines in lists for line in lines), *_USUAL_HELPERS]
    guessed = [line for line in elsewhere if _is_imported(line, imported) and name_of(line) not in _TOO_HEAVY_TO_GUESS]
    if runner == "pytest":
        options = pytest_options(tree)
        guessed += [plugin for option, plugin in _PLUGIN_BY_OPTION.items() if {option, option.lower()} & set(options)]
        guessed += ["pytest-django", "django"] if django_settings(tree) else []
        guessed += words(options.get("required_plugins"))
        required.append("pytest")
    for line in parsed(guessed):
        if name_of(line) not in map(name_of, required + chosen):
            chosen.append(line)
    return Needs(tuple(dict.fromkeys(required)), tuple(dict.fromkeys(chosen)), tuple(parsed(_locked(tree))))


def _is_imported(requirement: str, imported: set[str]) -> bool:
    name = name_of(requirement)
    return _IMPORTED_AS.get(name, name.removeprefix("python-").replace("-", "_")) in imported


def _standard(lines: Iterable[str], main: Declared, own: dict[str, Declared], seen: set[str]) -> Iterator[str]:
    """Valid requirements on other projects, by name. A URL or path would escape the date, or install the project."""
    for line in lines:
        try:
            requirement = Requirement(re.sub(r"^\./?(?=\[|$)", "this-project", line))
        except InvalidRequirement:
            continue
        name = canonicalize_name(requirement.name)
        if name != "this-project" and name not in own:
            requirement.url = None
            yield str(requirement)
            continue
        for extra, listed in own.get(name, main).extras.items():
            if canonicalize_name(extra) in map(canonicalize_name, requirement.extras) and extra not in seen:
                seen.add(extra)
                yield from _standard(listed, main, own, seen)


def _locked(tree: Tree) -> list[str]:
    versions = defaultdict(set)
    for path in ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"):
        lock = tree.toml(path)
        listed = lock.get("package") or lock.get("packages")
        for package in map(table, listed if isinstance(listed, list) else []):
            if "version" in package and not {"git", "editable", "directory"} & {*package, *table(package, "source")}:
                versions[package.get("name")].add(package["version"])
    try:
        pipenv = json.loads(tree.text("Pipfile.lock") or "{}")
    except ValueError:
        pipenv = {}
    for name, package in (table(pipenv, "default") | table(pipenv, "develop")).items():
        versions[name].add(str(table(package).get("version", "")).lstrip("="))
    # Several versions of one package are for several interpreters. The date then chooses.
    return [f"{name}=={min(found)}" for name, found in versions.items() if len(found) == 1]
