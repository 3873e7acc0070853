"""Builds the test programs that hold some files' tests, and runs each with libtest's JSON report."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from harnessforge.ecosystems.compiled.batches import Batch, Session, events, summary

_OUTCOMES = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
_CHECKSUMS = r"find . -type f -name '*.rs' -exec sha256sum {} +"


class Target(NamedTuple):
    """Paths are relative to the workspace."""

    package: str
    folder: str
    root: str
    selector: tuple[str, ...]

    def module_of(self, path: str) -> str | None:
        """How the names of a file's tests begin, if the file lies where this target's modules do."""
        if path == self.root:
            return ""
        relative = posixpath.relpath(path, posixpath.dirname(self.root) or ".")
        if relative.startswith("../") or not relative.endswith(".rs"):
            return None
        return relative.removesuffix(".rs").removesuffix("/mod").replace("/", "::") + "::"


def drive(session: Session) -> None:
    files = session.job.files
    code, output = session.run("pwd -P; cargo metadata --no-deps --format-version 1")
    if code:
        session.fail_to_load(files, summary([], output), output)
        return
    targets, before = _targets(output), _checksums(session)
    held = {target: [path for path in files if target in _owners(path, targets)] for target in targets}
    programs = {target: _build(session, target, paths) for target, paths in held.items() if paths}
    if not before.items() <= _checksums(session).items():
        session.report["intrusions"].append("rewrote files of the workspace while it was built")
    found: set[str] = set()
    for target, program in programs.items():
        if program:
            found |= _run(session, target, program, list(before))
    for path in set(files) - found - set(session.report["unloadable"]):
        session.fail_to_load([path], "none of its tests is compiled: its module is missing, or a feature is off")
    for path in found:
        session.report["unloadable"].pop(path, None)


def _checksums(session: Session) -> dict[str, str]:
    return {path: sha for sha, path in re.findall(r"(?m)^(\w+)  \./(.*)$", session.run(_CHECKSUMS)[1])}


def _targets(output: str) -> list[Target]:
    relative = partial(posixpath.relpath, start=output.partition("\n")[0])
    found = []
    for package in next(events(output))["packages"]:
        folder = relative(posixpath.dirname(package["manifest_path"]))
        for target in package["targets"]:
            kind = target["kind"][0]
            if kind not in ("example", "bench", "custom-build"):
                selector = (f"--{kind}", target["name"]) if kind in ("test", "bin") else ("--lib",)
                found.append(Target(package["name"], folder, relative(target["src_path"]), selector))
    return found


def _owners(path: str, targets: Sequence[Target]) -> list[Target]:
    """The target that starts at a file, or else those that start nearest above it."""
    if own := [target for target in targets if target.root == path]:
        return own
    above = [target for target in targets if target.module_of(path) is not None]
    depth = max((target.root.count("/") for target in above), default=0)
    return [target for target in above if target.root.count("/") == depth]


def _build(session: Session, target: Target, files: Sequence[str]) -> str | None:
    """One at a time, since Cargo stops at the first that fails."""
    options = ["--no-run", "--message-format=json", "--manifest-path", f"{target.folder}/Cargo.toml"]
    command = shlex.join(["cargo", "test", *options, *target.selector, *session.job.arguments])
    code, output = session.run(f"CARGO_INCREMENTAL=0 {command}")
    found = list(events(output))
    programs = [one["executable"] for one in found if one.get("executable") and one["profile"]["test"]]
    if programs and not code:
        return str(programs[-1])
    errors = [one["message"] for one in found if one.get("reason") == "compiler-message"]
    errors = [error for error in errors if error["level"] == "error"]
    log = "".join(error["rendered"] or "" for error in errors) or output[-2000:]
    session.fail_to_load(files, summary([error["message"] for error in errors], output), log)
    return None


def _run(session: Session, target: Target, program: str, sources: Sequence[str]) -> set[str]:
    """Runs the program's tests that stand in the job's files, and gives those files."""
    # The JSON report is not stable yet, and the variable lets a stable toolchain write it.
    start = (
        f"cd {shlex.quote(target.folder)} && CARGO=$(command -v cargo) CARGO_MANIFEST_DIR=$PWD RUSTC_BOOTSTRAP=1 "
        f"CARGO_PKG_NAME={shlex.quote(target.package)} LD_LIBRARY_PATH=$(rustc --print target-libdir):$LD_LIBRARY_PATH "
        f"exec {shlex.quote(program)}"
    )
    listed = session.run(f"{start} --list --format terse", session.job.test_timeout)[1]
    modules = {module: path for path in sources if (module := target.module_of(path))}
    homes = {name: _home(name, modules) or target.root for name in re.findall(r"(?m)^(\S+): test$", listed)}
    ids = {
        name: f"{path}::{name.removeprefix(target.module_of(path) or '')}"
        for name, path in homes.items()
        if path in session.job.files
    }
    options = "-Zunstable-options --format json --test-threads 1 --exact"
    session.run_program(ids, lambda names: f"{start} {options} {shlex.join(names)}", _read)
    return {homes[name] for name in ids}


def _home(test: str, modules: dict[str, str]) -> str | None:
    ends = reversed([found.end() for found in re.finditer("::", test)])
    return next((modules[test[:end]] for end in ends if test[:end] in modules), None)


def _read(output: str) -> Batch:
    batch = Batch()
    for event in events(output):
        kind, what, name = event.get("type"), str(event.get("event")), str(event.get("name"))
        if kind == "suite":
            batch.finished = what != "started"
        elif kind == "test" and what == "started":
            batch.running.append(name)
        elif kind == "test" and what in _OUTCOMES:
            batch.add(name, _OUTCOMES[what], _reason(str(event.get("stdout") or event.get("message") or "")))
    return batch


def _reason(output: str) -> str:
    """The panic's message. That of a plain `assert!` is the test's own source, and is cut."""
    found = re.search(r"panicked at .*:\n(.*)((?:\n +(?:left|right): .*){0,2})", output)
    if not found:
        return "the test did not panic" if "did not panic" in output else ""
    return " ".join(re.sub(r"^(assertion failed): .*", r"\1", found[1]).split() + found[2].split())
