"""Where a project's modules are, and what an installation would say about it."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from harnessforge.ecosystems.python.manifests import Declared
from harnessforge.ecosystems.python.roles import SOURCE_ROOTS, folder_of, import_path, role
from harnessforge.ecosystems.trees import Tree, strings, table
from harnessforge.settings.environment import Project

UNKNOWN_VERSION = "999.0.0"
"""For a version that no file or tag gives. It is high, so that a plugin's check for a minimum passes."""
_VERSION = re.compile(r"^(?:__version__|VERSION|version)\b[^=\n]*= *(?:\w+ *= *)?['\"](\d[^'\"]*)['\"]", re.MULTILINE)
_VERSION_TUPLE = re.compile(r"^(?:VERSION|__version_info__) *= *\((\d+), *(\d+), *(\d+)", re.MULTILINE)
_VERSION_FILES = ("__init__.py", "version.py", "_version.py", "__version__.py", "__about__.py", "_about.py")
# A member that must be compiled is installed from the index, like any other dependency.
_NOT_IMPORTED_IN_PLACE = ("__init__.py", "Cargo.toml", "CMakeLists.txt", "meson.build")
_GENERATED = re.compile(r"""(?:write_to|version[_-]file)['"]?\s*[=:]\s*['"]?([\w./-]+\.py)""")


def member_folders(tree: Tree) -> list[str]:
    """The folders of other projects in the tree: a workspace's members, or any at all if the root is not one."""
    pyproject = tree.toml("pyproject.toml")
    patterns = strings(table(pyproject, "tool", "uv", "workspace").get("members"))
    if not (table(pyproject, "project") or table(pyproject, "tool", "poetry") or "setup.py" in tree.files):
        patterns = patterns or ["*"]
    manifests = [path for path in tree.matching("*/pyproject.toml", "*/setup.py") if role(path) in ("config", "source")]
    folders = {folder_of(path) for path in manifests if path.count("/") <= 2}
    return sorted(
        folder
        for folder in folders
        if not any(f"{folder}/{name}" in tree.files for name in _NOT_IMPORTED_IN_PLACE)
        and any(fnmatchcase(folder, one.strip("/")) for one in patterns)
    )


def project(tree: Tree, main: Declared, members: list[str]) -> Project:
    code = [path for path in tree.files if path.endswith(".py") and role(path) == "source"]
    nested = [f"{folder}/{root}".lstrip("/") for folder in ("", *members) for root in SOURCE_ROOTS]
    roots = [root for root in nested if f"{root}/__init__.py" not in tree.files and tree.matching(f"{root}/*.py")]
    roots += members
    places: dict[str, str] = {}
    for path in code:
        root = next((root for root in roots if path.startswith(f"{root}/")), "")
        places.update(_top_module(tree, root, path))
    name = main.name or next(iter(places), "")
    return Project(
        name=name,
        version=main.version or _version(tree, name, places) or UNKNOWN_VERSION,
        roots=tuple(roots),
        modules=tuple(sorted(places)),
        entry_points=tuple(dict.fromkeys(main.entry_points)),
        version_modules=tuple(_version_modules(tree)),
    )


def _top_module(tree: Tree, root: str, path: str) -> Iterator[tuple[str, str]]:
    """The outermost package that holds the file, and its folder. A namespace, which others share, is not one."""
    prefix = f"{root}/" if root else ""
    parts = path.removeprefix(prefix).removesuffix(".py").split("/")
    for depth in range(1, len(parts) + 1):
        place = prefix + "/".join(parts[:depth])
        marker = f"{place}/__init__.py"
        if depth == len(parts) or (marker in tree.files and not tree.scan(marker, _is_namespace)):
            if all(map(str.isidentifier, parts[:depth])) and parts[depth - 1] not in ("__init__", "setup"):
                yield ".".join(parts[:depth]), place
            return


def _is_namespace(text: str) -> bool:
    return len(text) < 500 and ("declare_namespace" in text or "extend_path" in text)


def _version(tree: Tree, name: str, places: dict[str, str]) -> str:
    stated = strings(table(tree.toml("pyproject.toml"), "tool", "hatch", "version").get("path"))
    for module in sorted(places, key=lambda module: module.lower() != name.lower().replace("-", "_")):
        stated += [f"{places[module]}.py", *(f"{places[module]}/{file}" for file in _VERSION_FILES)]
    for path in stated:
        if found := _VERSION.search(tree.text(path)) or _VERSION_TUPLE.search(tree.text(path)):
            return ".".join(found.groups())
    plain = re.search(r"\d+(\.\d+)+", tree.text("VERSION") or tree.text("VERSION.txt") or tree.last_tag())
    return plain[0] if plain else ""


def _version_modules(tree: Tree) -> Iterator[str]:
    for manifest in ("pyproject.toml", "setup.cfg", "setup.py"):
        yield from (import_path(path) for path in _GENERATED.findall(tree.text(manifest)) if path not in tree.files)
