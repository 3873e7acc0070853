"""The files with which a task is set up, graded and solved where HarnessForge and the git store are absent."""

import gzip
import io
import json
import os
import tarfile
from collections.abc import Iterable, Iterator

from pygit2.enums import FileMode

from harnessforge.distill.exporters.output import Output, shipped
from harnessforge.distill.exporters.tasks import Task
from harnessforge.ecosystems import ecosystem_for
from harnessforge.errors import InputError
from harnessforge.grading.grader import hanging_tests
from harnessforge.records.store import EMPTY_TREE, Entry, Store
from harnessforge.sandbox.files.listing import Listing
from harnessforge.sandbox.protocol import WORKSPACE, Snapshot
from harnessforge.signals.secrets import redact, secret_spans

Files = dict[str, bytes]
START = "start.tar.gz"
_ATTEMPT = "An earlier attempt got stuck. `git diff` shows its edits, and its scratch files are in /tmp.\n\n"
_FILE_TIME = 946_684_800
"""The year 2000: fixed, and late enough for a zip file, should a test build a wheel."""


class Bundle:
    """Raises `InputError` for a task that cannot be graded outside HarnessForge."""

    def __init__(self, output: Output, task: Task) -> None:
        self.output, self.task = output, task
        self.store, self.ecosystem = Store(output.forge.store_path(task.chain)), ecosystem_for(task.plan.language)
        self.start = self._plain(task.start)
        self.present = self._plain(task.stuck_point.snapshot or task.start) if task.stuck_point else self.start
        graded = {self.ecosystem.locate_test(test)[0] for test in (*task.targets, *task.guards)}
        self._runner = self._runner_for(sorted({*task.proof.test_files, *graded}), hanging_tests(task.proof))

    def _plain(self, tree: str) -> str:
        """Without submodules, of which no file is in the store."""
        files = self.store.files(tree)
        return self.store.edit(tree, {path: None for path, entry in files.items() if entry.mode == FileMode.COMMIT})

    def _runner_for(self, files: list[str], skip: list[str]) -> Files:
        proof = self.task.proof
        runner = self.ecosystem.standalone(proof.environment, files, self.timeout, skip, proof.intrusions)
        scripts = {"run-tests.sh": runner.command.encode(), "only-source.sh": runner.only_source.encode()}
        return {f"runner/{name}": content for name, content in (runner.files | scripts).items()}

    @property
    def timeout(self) -> float:
        return self.output.forge.settings.grading.timeout

    def instruction(self) -> str:
        command = redact(self.ecosystem.test_command(self.task.proof.environment))
        return (
            f"{self.task.description.strip()}\n\n{_ATTEMPT if self.task.stuck_point else ''}"
            f"The project is in {WORKSPACE}, with its dependencies installed. Run its tests with `{command}`. Hidden "
            "tests take the place of its tests and configuration, so only your changes to the source count.\n"
        )

    def dockerfile(self, *lines: str) -> bytes:
        runtime = self.ecosystem.runtime(self.task.proof.environment)
        base = runtime.dockerfile(self.output.forge.settings.sandbox.base_image)
        if (clean := redact(base)) != base:
            self.output.warn(f"A secret in the environment of {self.task.chain} is redacted in its Dockerfiles.")
        return "\n".join([clean.rstrip(), *lines, ""]).encode()

    def environment(self) -> Files:
        """With the start's archive beside them, `start.sh` makes the agent's workspace."""
        files = _scripts("start.sh")
        if point := self.task.stuck_point:
            files["attempt.patch"] = self.store.patch(self.start, self.present)
            if scratch := list(self._scratch(point.scratch)):
                files["tmp.tar.gz"] = archive(scratch)
        return files

    def _scratch(self, tree: str | None) -> Iterator[tuple[str, int, bytes]]:
        """The Dev's own scripts in `/tmp`."""
        listing = Listing()
        listing.aim_at(self.store, Snapshot(EMPTY_TREE, tree))
        for folder, files in listing.folders.items():
            for name, file in files.items() if folder.partition("/")[0] == "tmp" else ():
                if name and file and not secret_spans(content := self.store.content(Entry(file.id, file.mode))):
                    yield f"{folder}/{name}".removeprefix("tmp/"), file.mode, content

    def attempt_holds_secret(self) -> bool:
        """Whether the Dev wrote one into the workspace. It cannot be redacted without changing the task."""
        for _, old, new in self.store.changes(self.start, self.present):
            if new and _secrets(self.store.content(new)) - (_secrets(self.store.content(old)) if old else set()):
                return True
        return False

    def grading(self) -> Files:
        """With the start's archive beside them, `grade.sh` gives the result of each graded test."""
        lines = (f"{json.dumps(test)}\t{plain_id(test)}\n" for test in (*self.task.targets, *self.task.guards))
        listed = {"tests.patch": self.tests_patch(), "graded.tsv": "".join(lines).encode()}
        hidden = self.ecosystem.hidden_files(self.store, self.task.proof.end)
        return _scripts("grade.sh") | self._runner | listed | {f"runner/{name}": data for name, data in hidden.items()}

    def tests_patch(self) -> bytes:
        tested = self.ecosystem.combine(self.store, self.start, self._plain(self.task.proof.end))
        return self.store.patch(self.start, tested)

    def solution_patch(self) -> bytes:
        solved = self.ecosystem.combine(self.store, self._plain(self.task.solved), self.present)
        return self.store.patch(self.present, solved)

    def solution(self) -> Files:
        return _scripts("solve.sh") | {"solution.patch": self.solution_patch()}

    def transition(self, previous: Task) -> Files:
        """What `setup.sh` needs to move on from `previous`. Its runner names no test."""
        patch = self.store.patch(self.start, self._plain(previous.proof.end))
        return _scripts() | self._runner_for([], []) | {"previous.patch": patch}

    def link_start(self, folder: str) -> None:
        """Puts the start's archive in a folder of the export. Copies share their space on disk."""
        output, target = self.output, self.output.folder / folder / START
        target.parent.mkdir(parents=True, exist_ok=True)
        if self.start in output.archives:
            target.hardlink_to(output.archives[self.start])
        else:
            files = self.store.files(self.start).items()
            target.write_bytes(archive((path, entry.mode, self.store.content(entry)) for path, entry in files))
            output.archives[self.start] = target

    def warn_of_upstreams_secrets(self) -> None:
        """They stay, since they are mostly keys that the tests need."""
        for tree in (self.start, self.task.proof.end):
            for path, entry in self.store.files(tree).items():
                if entry.id not in self.output.scanned and secret_spans(self.store.content(entry)):
                    self.output.warn(f"{self.task.chain}: {path} seems to hold a secret, and is shipped as committed.")
                self.output.scanned.add(entry.id)

    def start_commit(self) -> str:
        """The id of the one commit that `start.sh` makes."""
        return self.store.commit(self.start, "Start\n")


def bundles(output: Output, source: str, tasks: Iterable[Task]) -> Iterator[Bundle]:
    """Counts the tasks that cannot be shipped. The caller counts the others."""
    for task in tasks:
        try:
            bundle = Bundle(output, task)
        except InputError as error:
            output.warn(f"{task.chain}: {error}")
            output.count(source, task.split, "cannot_be_shipped")
            continue
        if bundle.attempt_holds_secret():
            output.count(source, task.split, "secret_in_snapshot")
        else:
            bundle.warn_of_upstreams_secrets()
            yield bundle


def plain_id(test: str) -> str:
    """The id on one line of a log."""
    return " ".join(test.replace("\t", " ").splitlines()).strip()


def _secrets(data: bytes) -> set[bytes]:
    return {data[start:end] for start, end in secret_spans(data)}


def _scripts(*names: str) -> Files:
    return {name: shipped(name).encode() for name in ("workspace.sh", *names)}


def archive(files: Iterable[tuple[str, int, bytes]]) -> bytes:
    """A `.tar.gz` that depends only on each file's path, git mode and content. `git archive` would obey attributes."""
    buffer = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=3, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar,
    ):
        for path, mode, content in files:
            member = tarfile.TarInfo(path)
            member.mtime, member.mode = _FILE_TIME, 0o644 if mode == FileMode.BLOB else 0o755
            if mode == FileMode.LINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(content)
            else:
                member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
