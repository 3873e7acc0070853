"""Which runner a tree uses, which files it takes tests from, and which of those a change touches."""

import configparser
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from harnessforge.ecosystems.python.roles import folder_of, is_within, role
from harnessforge.ecosystems.python.syntax import absolute
from harnessforge.ecosystems.trees import Tree, strings, table

DJANGO_SCRIPT = "tests/runtests.py"
# Django's own runner passes over these, or aborts on them without a spatial database.
_DJANGO_LEAVES_OUT = {"gis_tests", "import_error_package", "test_runner_apps"}
_NOT_TESTS = {"docs_src", "benchmarks", "benchmark", "node_modules", "testdata", "test_data"}
_IMPORT = re.compile(
    r"^[ \t]*(?:from +([\w.]+) +import +(\([^)]*\)|.*)|import +([\w., ]+))"
    r"|(?:importorskip|import_module)\(\s*f?['\"]([\w.]+)",
    re.MULTILINE,
)
_SCRIPTS = ("runtests.py", "run_tests.py", DJANGO_SCRIPT)
_NAME_SETTINGS = ("tox.ini", *_SCRIPTS, "conftest.py", "tests/conftest.py", "Makefile", "manage.py")
_SETTINGS = re.compile(r"""(?:DJANGO_SETTINGS_MODULE|--settings|--ds)['"\]]*[ =,]+['"]?([\w.]+)""")
_ABSENT = "\0"


def read_ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, default_section=_ABSENT)
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def pytest_options(tree: Tree) -> dict[str, Any]:
    """The options in the file that pytest would read."""
    modern = table(tree.toml("pyproject.toml"), "tool", "pytest")
    candidates = (
        table(tree.toml("pytest.toml"), "pytest"),
        read_ini(tree.text("pytest.ini")).get("pytest"),
        table(modern, "ini_options") or modern,
        read_ini(tree.text("tox.ini")).get("pytest"),
        read_ini(tree.text("setup.cfg")).get("tool:pytest"),
    )
    return next(filter(None, candidates), {})


def words(value: Any) -> list[str]:
    return " ".join(strings(value)).split()


def imports_in(text: str) -> frozenset[str]:
    """Dotted names that a file may import, as written. Much quicker than parsing, and generous."""
    found = set()
    for module, names, plain, dynamic in _IMPORT.findall(text):
        if module:
            found |= {module, *(f"{module}{'.' * bool(module.strip('.'))}{name}" for name in re.findall(r"\w+", names))}
        found |= {dynamic.rstrip("."), *(name.split()[0] for name in plain.split(",") if name.strip())}
    return frozenset(found - {""})


def test_code(tree: Tree) -> list[str]:
    return [path for path in tree.files if path.endswith(".py") and role(path) == "test"]


def imported_by_tests(tree: Tree) -> set[str]:
    """The top-level modules that tests and their helpers import."""
    imported = set().union(*(tree.scan(path, imports_in) for path in test_code(tree)))
    return {name.partition(".")[0] for name in imported}


def detect_runner(tree: Tree) -> str:
    if DJANGO_SCRIPT in tree.files and "django/__init__.py" in tree.files:
        return "django"
    if django_settings(tree):
        return "pytest"
    configuration = [path for path in tree.files if role(path) == "config" or path.endswith("conftest.py")]
    if any("conftest" in path or "pytest" in path or tree.scan(path, _mentions_pytest) for path in configuration):
        return "pytest"
    code = test_code(tree)
    return "pytest" if not code or any(tree.scan(path, _needs_pytest) for path in code) else "unittest"


def django_settings(tree: Tree) -> str | None:
    """The settings module that the tests of a Django app or site need, where pytest is not told of it already."""
    if "django/__init__.py" in tree.files or "django_settings_module" in map(str.lower, pytest_options(tree)):
        return None
    named = [found for path in _NAME_SETTINGS for found in _SETTINGS.findall(tree.text(path))]
    if not named and any("settings.configure(" in tree.text(path) for path in _NAME_SETTINGS):
        return None
    for module in [*named, "tests.settings", "tests.test_settings"]:
        stem = module.replace(".", "/")
        paths = [f"{root}{stem}{end}" for root in ("", "src/") for end in (".py", "/__init__.py")]
        if any(path in tree.files and (module in named or "INSTALLED_APPS" in tree.text(path)) for path in paths):
            return str(module)
    return None


def own_script(tree: Tree) -> str | None:
    """The script of a Django app that makes up its settings itself, and then runs the tests."""
    return next((path for path in _SCRIPTS if "settings.configure(" in tree.text(path)), None)


def _mentions_pytest(text: str) -> bool:
    return "pytest" in text or "py.test" in text


def _needs_pytest(text: str) -> bool:
    return bool(re.search(r"^((async )?def test|class Test\w*(\((object)?\))?:|(import|from) pytest)", text, re.M))


def test_files(tree: Tree) -> list[str]:
    code = [path for path in test_code(tree) if not _NOT_TESTS & set(path.split("/"))]
    runner = detect_runner(tree)
    if runner == "django":
        return [path for path in code if _is_django_test(tree, path)]
    if runner == "unittest":
        return [path for path in code if _is_named(path, ["test*.py", "*_test.py", "*_tests.py"])]
    options = pytest_options(tree)
    patterns = words(options.get("python_files")) or ["test_*.py", "*_test.py", "tests.py", "test.py"]
    ignored = words(options.get("norecursedirs"))
    ignored += re.findall(r"--ignore(?:-glob)?[= ]['\"]?([^\s'\"]+)", " ".join(words(options.get("addopts"))))
    named = [path for path in code if _is_named(path, patterns) and not _is_below(path, ignored, anywhere=True)]
    return [path for path in named if _is_below(path, words(options.get("testpaths")))] or named


def _is_named(path: str, patterns: Iterable[str]) -> bool:
    name = path.rpartition("/")[2]
    return name not in ("conftest.py", "__init__.py") and any(
        fnmatchcase(f"/{path}", f"*/{pattern}") if "/" in pattern else fnmatchcase(name, pattern)
        for pattern in patterns
    )


def _is_below(path: str, folders: Iterable[str], anywhere: bool = False) -> bool:
    for written in folders:
        folder = written.removeprefix("./").strip("/")
        if folder == "." or fnmatchcase(path, folder) or fnmatchcase(path, f"{folder}/*"):
            return True
        if anywhere and any(fnmatchcase(part, folder) for part in path.split("/")[:-1]):
            return True
    return False


def _is_django_test(tree: Tree, path: str) -> bool:
    top, *packages, name = path.split("/") if "/" in path else ("", path)
    if top != "tests" or not packages or packages[0] in _DJANGO_LEAVES_OUT or not name.startswith("test"):
        return False
    return all(f"tests/{'/'.join(packages[: end + 1])}/__init__.py" in tree.files for end in range(len(packages)))


def tests_affected(tree: Tree, changed: Sequence[str]) -> list[str]:
    tests = test_files(tree)
    touched = {path for path in changed if role(path) == "test"}
    if not touched:
        return []
    users = _users(tree)
    for path in touched - set(tests):
        users[path] |= _implicit_users(tree, path, tests, imported=bool(users[path]))
    waiting = list(touched)
    while waiting:
        found = users[waiting.pop()] - touched
        touched |= found
        waiting += found
    return [path for path in tests if path in touched]


def _users(tree: Tree) -> defaultdict[str, set[str]]:
    """For each file of test code, those that import it."""
    code = test_code(tree)
    by_name = defaultdict(list)
    for path in code:
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        for first in range(len(parts)):
            # A runner puts the folders above a package on the import path, so names start there.
            if first <= 1 or f"{'/'.join(parts[:first])}/__init__.py" not in tree.files:
                by_name[".".join(parts[first:])].append(path)
    users: defaultdict[str, set[str]] = defaultdict(set)
    for path in code:
        for name in tree.scan(path, imports_in):
            for used in by_name.get(absolute(name, path.split("/")[:-1]), ()):
                users[used].add(path)
    return users


def _implicit_users(tree: Tree, path: str, tests: list[str], imported: bool) -> set[str]:
    """Test code that gets a helper or data file without importing it: by its place, or by its name."""
    folder, _, name = path.rpartition("/")
    if name in ("conftest.py", "__init__.py"):
        return {test for test in tests if is_within(test, folder)}
    if imported or _is_named(path, ["test_*.py", "*_test.py", "tests.py", "requirements/*.txt"]):
        return set()
    while folder and not any(is_within(test, folder) for test in tests):
        folder = folder_of(folder)
    near = [test for test in tests if is_within(test, folder)]
    stem = re.compile(rf"(?<![A-Za-z0-9]){re.escape(name.partition('.')[0] or name)}\b")
    for mention in (stem, re.compile(rf"\b{re.escape(folder_of(path).rpartition('/')[2])}\b")):
        if found := {test for test in near if mention.search(tree.text(test))}:
            return found
    return {test for test in near if folder_of(test) == folder}
