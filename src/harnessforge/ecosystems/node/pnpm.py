"""Cuts a pnpm lock file down to what the tests need, and writes manifests that agree with it.

Commits that differ only in their linter then share one environment. Catalogs and overrides have done their work in the
lock file, so neither is carried over.
"""

import json
import posixpath
import re
from collections.abc import Mapping
from typing import Any

import yaml

from harnessforge.ecosystems.node.workspace import SECTIONS, Workspace, read_yaml
from harnessforge.ecosystems.trees import table

LOCK = "pnpm-lock.yaml"
_LAYOUT = {
    "shamefully-hoist": "shamefullyHoist",
    "node-linker": "nodeLinker",
    "public-hoist-pattern": "publicHoistPattern",
}
_FOR_LOCK = {5: "7.33.7", 6: "8.15.9", 9: "10.28.0"}
_FOR_SHORT_HASHES = "9.15.9"


class _Plain(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Writes `true` as it was read."""


_Plain.add_representer(str, lambda out, text: out.represent_bool(True) if text == "true" else out.represent_str(text))


def pinned(workspace: Workspace, unneeded: Mapping[str, set[str]]) -> tuple[str, dict[str, str]] | None:
    """The pnpm that reads the lock file, and the files to install from. None if there is no lock file to read."""
    lock = read_yaml(workspace.tree.text(LOCK))
    version = str(lock.get("lockfileVersion", ""))
    if not re.fullmatch(r"[569]\.\d", version):
        return None
    major, importers = int(version[0]), table(lock, "importers") or {".": lock}
    kept = {folder: _locked(table(importers, folder), unneeded[folder]) for folder in workspace.installed}
    reached = _reachable(table(lock, "snapshots" if major == 9 else "packages"), kept)
    cut: dict[str, Any] = {
        "lockfileVersion": float(version) if major == 5 else version,
        "importers": {folder: _importer(sections, major) for folder, sections in kept.items()},
        "packages": reached,
    }
    if major == 9:
        bare = {key.partition("(")[0] for key in reached}
        cut |= {"snapshots": reached, "packages": {k: v for k, v in table(lock, "packages").items() if k in bare}}
    manifests = {folder: _manifest(workspace, folder, sections) for folder, sections in kept.items()}
    if patches := _patches(workspace, lock, reached):
        cut["patchedDependencies"] = patches
        manifests["."]["pnpm"] = {"patchedDependencies": {name: one["path"] for name, one in patches.items()}}
    files = {workspace.path(folder, "package.json"): json.dumps(one) for folder, one in manifests.items()}
    files |= {one["path"]: workspace.tree.text(one["path"]) for one in patches.values()}
    files |= {LOCK: yaml.dump(cut, Dumper=_Plain, width=10_000), ".npmrc": _settings(workspace)}
    files["pnpm-workspace.yaml"] = json.dumps({"packages": workspace.installed})
    short = major == 9 and any(len(one["hash"]) < 64 for one in patches.values())
    return f"pnpm@{_FOR_SHORT_HASHES if short else _FOR_LOCK[major]}", files


def _locked(importer: dict[str, Any], unneeded: set[str]) -> dict[str, dict[str, str]]:
    """Each dependency's locked version, by section. A folder of the project is linked, never copied."""
    return {
        section: {
            name: re.sub(r"^(?:.*@)?file:([^(]*).*", r"link:/\1", table(entry).get("version") or entry)
            for name, entry in table(importer, section).items()
            if name not in unneeded
        }
        for section in SECTIONS
    }


def _specifier(version: str) -> str:
    exact = re.match(r"\d[^(_]*", version)
    return exact[0] if exact else version if version.startswith("link:") else "latest"


def _importer(sections: dict[str, dict[str, str]], major: int) -> dict[str, Any]:
    if major == 5:
        return {"specifiers": {n: _specifier(v) for one in sections.values() for n, v in one.items()}, **sections}
    return {
        section: {name: {"specifier": _specifier(version), "version": version} for name, version in versions.items()}
        for section, versions in sections.items()
    }


def _manifest(workspace: Workspace, folder: str, sections: dict[str, dict[str, str]]) -> dict[str, Any]:
    wanted = {section: {name: _specifier(one) for name, one in sections[section].items()} for section in sections}
    return {"name": workspace.manifest(folder).get("name", "project"), **wanted}


def _reachable(graph: dict[str, Any], importers: Mapping[str, dict[str, dict[str, str]]]) -> dict[str, Any]:
    waiting = [pair for sections in importers.values() for one in sections.values() for pair in one.items()]
    found = {}
    while waiting:
        name, version = waiting.pop()
        # Each format of the lock file spells a key in its own way. An alias is its own key.
        keys = (f"{name}@{version}", f"/{name}@{version}", f"/{name}/{version}", version)
        if (key := next(filter(graph.__contains__, keys), None)) and key not in found:
            found[key] = graph[key]
            waiting += [pair for section in SECTIONS for pair in table(graph[key], section).items()]
    return found


def _patches(workspace: Workspace, lock: dict[str, Any], reached: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Those that are applied. From pnpm 11 on, the lock file has only their hashes."""
    paths, keys = table(workspace.settings, "patchedDependencies"), " ".join(reached)
    patches = {
        name: table(entry) or {"hash": entry, "path": paths.get(name, "")}
        for name, entry in table(lock, "patchedDependencies").items()
    }
    return {
        name: {"hash": patch["hash"], "path": posixpath.normpath(patch["path"])}
        for name, patch in patches.items()
        if patch["hash"] in keys
    }


def _settings(workspace: Workspace) -> str:
    """Only what decides which package can import which. A project's `.npmrc` could also name any server."""
    lines = [line.strip() for line in workspace.tree.text(".npmrc").splitlines()]
    lines = [line for line in lines if line.startswith(tuple(_LAYOUT))]
    for name, spelled in _LAYOUT.items():
        value = workspace.settings.get(spelled)
        lines += [f"{name}[]={one}" for one in value] if isinstance(value, list) else [f"{name}={value}"] * bool(value)
    return "".join(f"{line}\n" for line in lines)
