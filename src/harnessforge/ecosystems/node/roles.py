"""What a file is for, from its path alone. Where a path could be a test or source, the test wins: it is hidden."""

import posixpath
import re
from functools import lru_cache

from harnessforge.ecosystems.protocol import Role

CODE = r"\.[cm]?[jt]sx?"
_IN = r"(?:.*/)?"
_OUTSIDE_SOURCE = r"(?:(?!src/|lib/|source/)[^/]+/)*"

# The first that fits the whole path decides. Exported tasks read these patterns as JavaScript's.
RULES: tuple[tuple[str, Role], ...] = (
    (r"(?:docs?|documentation|website|changelogs?|\.changeset)/.*", "docs"),
    (rf"(?:\.[^/]+|examples?|samples?|demos?)/.*|{_OUTSIDE_SOURCE}(?:playgrounds?|bench(?:marks?)?)/.*", "other"),
    (rf"{_IN}__(?:tests?|mocks?|snapshots?|fixtures?|testUtils)__/.*", "test"),
    (rf"{_OUTSIDE_SOURCE}(?:(?:[\w.]+-)?tests?|tests?-[\w-]+|specs?|e2e|fixtures?)/.*|{_IN}tests/.*", "test"),
    (rf".*[./](?:test|spec|test-d|bench){CODE}|test{CODE}|.*\.snap", "test"),
    (rf"{_IN}(?:(?:vi)?test|jest)[.-]?(?:global[.-]?)?[sS]etup[\w.-]*{CODE}", "test"),
    (rf"{_IN}setup-?(?:[tT]ests?|[jJ]est){CODE}", "test"),
    (rf"{_IN}node_modules/.*|{_OUTSIDE_SOURCE}(?:dist|coverage|scripts|examples?|\.[^/]+)/.*", "other"),
    # A new entry point needs a line in the bundler's configuration, so that is part of the work.
    (rf"{_IN}(?:rollup|rolldown|tsup|tsdown|build|webpack)\.config{CODE}", "source"),
    (rf"{_IN}(?:package(?:-lock)?\.json|npm-shrinkwrap\.json|pnpm-[\w-]+\.yaml|yarn\.lock)", "config"),
    (rf"{_IN}[jt]sconfig[\w.-]*\.json", "config"),
    (rf"{_IN}(?:vitest|vite|jest|babel|postcss)(?:[.-][\w.-]+)?\.(?:config|workspace|projects)\.[\w.-]+", "config"),
    (rf"{_OUTSIDE_SOURCE}[\w.-]+\.(?:config|conf)\.[\w.-]+|{_IN}\.[^/]+|patches/.*|(?:gulp|Grunt)file{CODE}", "config"),
    (rf"{_OUTSIDE_SOURCE}docs?/.*|{_OUTSIDE_SOURCE}[^/]+\.mdx?", "docs"),
    (rf"{_IN}(?:README|CHANGELOG)\.md|(?:HISTORY|CHANGES|CHANGELOG)", "docs"),
    (rf"{_IN}(?:LICEN[CS]E(?:\.\w+)?|[^/]+\.tsbuildinfo)", "other"),
    (rf"[^/]+{CODE}|.*/.*", "source"),
)
_TEST_FILE = re.compile(rf".*\.(?:test|spec){CODE}|{_IN}test{CODE}")
_IN_TEST_FOLDER = re.compile(rf"{_IN}(?:__tests__|tests?)/.*{CODE}")
_DATA = re.compile(rf"{_IN}(?:_*fixtures?_*|node_modules|__mocks__|__snapshots__)/.*")


@lru_cache(maxsize=65_536)
def role(path: str) -> Role:
    return next((kind for pattern, kind in RULES if re.fullmatch(pattern, path, re.DOTALL | re.ASCII)), "other")


def is_code(path: str) -> bool:
    return path.endswith((".ts", ".js", ".tsx", ".jsx", ".mts", ".mjs", ".cts", ".cjs"))


def is_named_as_test(path: str) -> bool:
    return bool(_TEST_FILE.fullmatch(path)) and not _DATA.fullmatch(path) and role(path) == "test"


def may_hold_tests(path: str) -> bool:
    """Whether it is code among the tests, whatever its name."""
    return bool(_IN_TEST_FOLDER.fullmatch(path)) and not _DATA.fullmatch(path) and role(path) == "test"


def import_path(path: str) -> str:
    """The path from the project's root, as an import spells it: with no extension and no `index`."""
    return re.sub(r"(?<=.)/index$", "", re.sub(rf"(?:\.d)?{CODE}$", "", path))


def imported_from(path: str, specifier: str) -> str:
    """The import path that a specifier in a file means. A package's name stays as it is."""
    if not specifier.startswith("."):
        return specifier
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), specifier))
    return "index" if target == "." else import_path(target)


def is_within(path: str, folder: str) -> bool:
    return folder == "." or path == folder or path.startswith(f"{folder}/")
