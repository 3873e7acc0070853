"""A workspace's skeleton: its manifests without its code, which is all that its dependencies are built from."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

import tomli_w

from harnessforge.ecosystems.trees import Tree, strings, table
from harnessforge.errors import BuildError
from harnessforge.records.store import Entry

MANIFEST, LOCK = "Cargo.toml", "Cargo.lock"
_KINDS = tuple(f"{kind}dependencies" for kind in ("", "dev-", "dev_", "build-", "build_"))
_KEPT = ("features", "target", "patch", "replace", "profile", *_KINDS)
_OF_PACKAGE = ("name", "version", "edition", "resolver", "workspace")
Tables = dict[str, Any]


def dependency_tables(manifest: Tables) -> Iterator[tuple[tuple[str, ...], Tables]]:
    """Each table of dependencies, with the keys that lead to it."""
    owners = [(), ("workspace",), *(("target", name) for name in table(manifest, "target"))]
    places = [(*owner, kind) for owner in owners for kind in _KINDS]
    for keys in [*places, *(("patch", name) for name in table(manifest, "patch"))]:
        if found := table(manifest, *keys):
            yield keys, found


def manifests(tree: Tree) -> dict[str, Tables]:
    """The root's, its members', and those of whatever they depend on by path."""
    workspace = table(tree.toml(MANIFEST), "workspace")
    members, excluded = ([posixpath.normpath(one) for one in strings(workspace.get(k))] for k in ("members", "exclude"))
    paths = [MANIFEST] + [
        path
        for path in tree.matching(f"*/{MANIFEST}")
        if (folder := posixpath.dirname(path)) not in excluded
        if any(fnmatchcase(folder, member) and folder.count("/") == member.count("/") for member in members)
    ]
    for path in paths:
        entries = [entry for _, found in dependency_tables(tree.toml(path)) for entry in found.values()]
        for folder in (folder for entry in entries for folder in strings(table(entry).get("path"))):
            other = posixpath.normpath(posixpath.join(posixpath.dirname(path), folder, MANIFEST))
            if other in tree.files and other not in paths:
                paths.append(other)
    return {path: tree.toml(path) for path in paths}


def skeleton(tree: Tree) -> dict[str, str]:
    if not tree.toml(MANIFEST):
        raise BuildError(f"There is no readable {MANIFEST} at the root of this commit. Choose other commits.")
    files = {}
    for path, manifest in manifests(tree).items():
        folder, kept = path.removesuffix(MANIFEST), {key: manifest[key] for key in _KEPT if key in manifest}
        if "workspace" in manifest:
            shared = _only(table(manifest, "workspace", "package"), _OF_PACKAGE)
            layout = ("members", "exclude", "resolver", "dependencies")
            kept["workspace"] = {**_only(table(manifest, "workspace"), layout), "package": shared}
        if "package" in manifest:
            kept["package"] = _only(table(manifest, "package"), _OF_PACKAGE)
            kept["lib"] = _only(table(manifest, "lib"), ("proc-macro", "proc_macro"))
            files[f"{folder}src/lib.rs"] = ""
            if any(keys[-1].startswith("build") for keys, _ in dependency_tables(manifest)):
                files[f"{folder}build.rs"] = "fn main() {}\n"
        files[path] = tomli_w.dumps(kept)
    return files


def _only(tables: Tables, keys: tuple[str, ...]) -> Tables:
    return {key: tables[key] for key in keys if key in tables}


def for_benchmarks(tree: Tree) -> set[str]:
    """The development dependencies that only benchmarks name."""
    needed, optional = set[str](), dict[str, str]()
    for manifest in manifests(tree).values():
        for keys, found in dependency_tables(manifest):
            packages = {name: str(table(entry).get("package", name)) for name, entry in found.items()}
            if keys[-1].startswith("dev"):
                optional |= packages
            elif keys[0] != "workspace":
                needed |= set(packages.values())
    in_benchmarks, elsewhere = set[str](), set[str]()
    for path in tree.matching("*.rs"):
        (in_benchmarks if "benches" in path.split("/") else elsewhere).update(tree.scan(path, _crates_named))
    only = in_benchmarks - elsewhere
    return {package for name, package in optional.items() if name.replace("-", "_") in only} - needed


def _crates_named(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\b(?:use|crate)\s+(\w+)", text) + re.findall(r"\b(\w+)::", text))


def needed_packages(lock: Tables, unwanted: set[str]) -> list[str]:
    """The packages that the workspace reaches without the unwanted ones, as `name@version`."""
    packages = lock.get("package", [])
    reached = [package for package in packages if "source" not in package]
    for package in reached:
        for name, *version in map(str.split, package.get("dependencies", [])):
            if "source" in package or name not in unwanted:
                fitting = (one for one in packages if one["name"] == name and version[:1] in ([], [one["version"]]))
                reached += [one for one in fitting if one not in reached]
    return sorted(f"{package['name']}@{package['version']}" for package in reached if "source" in package)


def with_dependencies_of(start: Tree, end: Tree) -> Mapping[str, Entry | None]:
    """Edits that make `start` ask for the packages that `end` asks for. Dependencies by path stay its own."""
    edits: dict[str, Entry | None] = {}
    for path, manifest in manifests(start).items():
        changed = manifest
        for keys, _ in [*dependency_tables(manifest), *dependency_tables(end.toml(path))] if end.toml(path) else ():
            own, theirs = table(manifest, *keys), table(end.toml(path), *keys)
            wanted = {name: entry for name, entry in own.items() if not _is_fetched(name, entry, start)}
            wanted |= {name: entry for name, entry in theirs.items() if _is_fetched(name, entry, end)}
            if wanted != own:
                changed = _replaced(changed, keys, wanted)
        if changed is not manifest:
            features = {"features": table(end.toml(path), "features")} if "features" in manifest else {}
            edits[path] = start.store.blob(tomli_w.dumps(changed | features).encode())
    if LOCK in start.files:
        edits[LOCK] = end.files.get(LOCK)
    return edits | start.edits_towards(end, "vendor/")


def _is_fetched(name: str, entry: object, tree: Tree) -> bool:
    inherited = table(tree.toml(MANIFEST), "workspace", "dependencies", name) if "workspace" in table(entry) else {}
    return "path" not in table(entry) | inherited


def _replaced(tables: Tables, keys: tuple[str, ...], value: Tables) -> Tables:
    return {**tables, keys[0]: _replaced(table(tables, keys[0]), keys[1:], value) if keys[1:] else value}
