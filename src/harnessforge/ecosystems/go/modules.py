"""A tree's Go modules, and where its tests are."""

import re
from collections.abc import Sequence

from harnessforge.ecosystems.go.roles import package_of, role
from harnessforge.ecosystems.trees import Tree
from harnessforge.records.store import Entry


def manifests(tree: Tree) -> dict[str, str]:
    """The files that pin the dependencies of every module, but for those of examples and test data."""
    found = tree.matching("*go.mod", "*go.sum", "go.work", "go.work.sum")
    used = re.findall(r"(?m)(?:=>|^use|^)\s+\./(\S+)\s*$", tree.text("go.mod") + tree.text("go.work"))
    wanted = [path for path in found if role(path) == "config" or package_of(path) in used]
    return {path: tree.text(path) for path in wanted if not path.startswith("vendor/")}


def module_paths(files: dict[str, str]) -> list[str]:
    mods = (text for path, text in files.items() if path.endswith("go.mod"))
    return sorted({name for text in mods for name in re.findall(r'(?m)^module\s+"?([^\s"]+)', text)})


def requirements(files: dict[str, str]) -> list[str]:
    """As `path@version`."""
    mods = (text for path, text in files.items() if path.endswith("go.mod"))
    pattern = r"(?m)^(?:require)?[ \t]+([\w.~/-]+) (v\d\S*)[ \t]*(?://.*)?$"
    return sorted({f"{path}@{version}" for text in mods for path, version in re.findall(pattern, text)})


def least_version(files: dict[str, str]) -> list[str]:
    return [version for text in files.values() for version in re.findall(r"(?m)^go (\d\S*)", text)]


def imports(text: str) -> frozenset[str]:
    blocks = re.findall(r'(?m)^import\s*(?:\(([^)]*)\)|(.*"))', text)
    return frozenset(re.findall(r'"([\w.~/-]+)"', " ".join(map("".join, blocks))))


def foreign_imports(tree: Tree, own: Sequence[str]) -> list[str]:
    """The packages of other modules that the code imports."""
    paths = [path for path in tree.matching("*.go") if role(path) in ("source", "test")]
    found = {name for path in paths for name in tree.scan(path, imports) if "." in name.partition("/")[0]}
    return sorted(name for name in found if not any(f"{name}/".startswith(f"{module}/") for module in own))


def with_dependencies_of(start: Tree, end: Tree) -> dict[str, Entry | None]:
    """Edits that make `start` ask for the modules that `end` asks for."""
    old, new = manifests(start), manifests(end)
    if _wanted(old) == _wanted(new) or module_paths(old) != module_paths(new):
        return {}
    return {path: end.files[path] for path in new} | start.edits_towards(end, "vendor/")


def _wanted(files: dict[str, str]) -> set[str]:
    return {*requirements(files), *re.findall(r"(?m)\S+ (?:v\S+ )?=> \S+ v\S+", "\n".join(files.values()))}


def test_files(tree: Tree) -> list[str]:
    found = tree.matching("*_test.go")
    return [path for path in found if role(path) == "test" and "testdata" not in path.split("/")]


def tests_affected(tree: Tree, changed: Sequence[str]) -> list[str]:
    """A changed helper or data file affects the package that it lies in or under, and those that import it."""
    files = test_files(tree)
    found = set(files).intersection(changed)
    for path in changed:
        if role(path) != "test" or (
            path in found and re.search(r"(?m)^func (Test|Fuzz|Example)(?!Main)", tree.text(path))
        ):
            continue
        folder = package_of(re.sub(r"(?:^|(?<=/))testdata/.*", "", path))
        found.update(one for one in files if package_of(one) == folder)
        if path.endswith(".go") and not path.endswith("_test.go"):
            found.update(one for one in files if any(name.endswith(f"/{folder}") for name in tree.scan(one, imports)))
    return sorted(found)
