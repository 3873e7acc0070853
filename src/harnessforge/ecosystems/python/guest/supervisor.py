"""Runs test files in workers, and writes the report.

A worker that hangs or dies costs the test or file it was on, and a new worker goes on with the rest. A test passes
only if a worker that collected it says so.
"""

from __future__ import annotations

import hashlib
import json
import re
import time
from collections import deque
from pathlib import Path
from typing import Any

from harnessforge.ecosystems.python.guest.reasons import cleaned, in_output
from harnessforge.ecosystems.python.guest.worker import Worker

_LOG_LENGTH = 16_000
_LOADING_FACTOR = 3
_SHORTEST_LOADING = 20


class Attempt:
    """What one worker got through."""

    def __init__(self) -> None:
        self.loading: str | None = None
        self.due: deque[str] | None = None
        self.hung = False
        self.log = ""


class Supervisor:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.deadline = time.monotonic() + job["timeout"]
        self.outcomes: dict[str, str] = {}
        self.messages: dict[str, str] = {}
        self.unloadable = {path: "no such file" for path in job["files"] if not Path(path).is_file()}
        self.intrusions: set[str] = set()
        self.log = ""
        self.timed_out = False

    def run(self, files: list[str]) -> None:
        failed = self.run_until_stuck(files)
        if failed:
            self.isolate(*failed)

    def run_until_stuck(self, files: list[str]) -> tuple[list[str], Attempt] | None:
        """Runs the files. If the runner fails as a whole, before any test, returns those left and that attempt."""
        while not self.timed_out:
            files = [path for path in files if path not in self.unloadable]
            if not files:
                break
            attempt = self.attempt(files)
            why = "did not finish in time" if attempt.hung else "ended the test process"
            if self.timed_out:
                break
            if attempt.due:
                self.record(attempt.due.popleft(), "timeout" if attempt.hung else "failed", f"the test {why}")
                waiting = {_file_of(test) for test in attempt.due}
                files = [path for path in files if path in waiting]
            elif attempt.due is not None:
                break
            elif attempt.loading in files:
                self.unloadable[str(attempt.loading)] = f"importing it {why}"
            elif "unrecognized arguments" in attempt.log and not self.job.get("plain"):
                self.job["plain"] = True
            else:
                return files, attempt
        return None

    def isolate(self, files: list[str], attempt: Attempt) -> None:
        """Finds the folders whose shared code, such as a `conftest.py`, stops the runner, and runs the others."""
        reason = _reason(attempt)
        suspects = _suspects(files, attempt.log)
        folders = sorted({_folder_of(path) for path in files})
        first = suspects or [path for path in files if _folder_of(path) in folders[: len(folders) // 2]]
        parts = [first, [path for path in files if path not in first]] if first else []
        failed = [found for found in map(self.run_until_stuck, parts) if found]
        if not parts or (not suspects and [_reason(again) for _, again in failed] == [reason, reason]):
            self.unloadable.update({path: cleaned(reason, path) for path in files})
            return
        for found in failed:
            self.isolate(*found)

    def attempt(self, files: list[str]) -> Attempt:
        attempt, limit = Attempt(), self.job["test_timeout"]
        worker = Worker(self.job, files, {*self.outcomes, *self.job["skip"]})
        while True:
            patience = max(limit * _LOADING_FACTOR, _SHORTEST_LOADING) if attempt.due is None else limit
            events = worker.events(patience, self.deadline)
            if not events:
                break
            for event in events:
                self.take(attempt, files, *event)
        attempt.hung, attempt.log = events is None, worker.stop()
        self.log = (self.log + attempt.log)[-_LOG_LENGTH:]
        self.deadline += worker.queued
        self.timed_out = attempt.hung and time.monotonic() > self.deadline
        return attempt

    def take(self, attempt: Attempt, files: list[str], kind: str, subject: Any, *details: str) -> None:
        if kind == "loading":
            attempt.loading = subject
        elif kind == "unloadable":
            within = [path for path in files if path == subject or path.startswith(f"{subject}/")]
            self.unloadable.update({path: cleaned(details[0], path) for path in within})
        elif kind == "collected" and attempt.due is None:
            attempt.due = deque(subject)
        elif kind == "result" and attempt.due and subject in attempt.due:
            attempt.due.remove(subject)
            self.record(subject, *details)
        elif kind == "intrusions":
            self.intrusions.update(subject)

    def record(self, test: str, outcome: str, reason: str) -> None:
        # Two tests may share an id. It passes only if both do.
        if self.outcomes.get(test, "passed") == "passed":
            self.outcomes[test] = outcome
            if outcome != "passed":
                self.messages[test] = cleaned(reason, _file_of(test))


def _file_of(test: str) -> str:
    return test.partition("::")[0]


def _folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def _reason(attempt: Attempt) -> str:
    if attempt.hung:
        return "the test runner did not start in time"
    return in_output(attempt.log) or "the test runner ended before it ran a test"


def _suspects(files: list[str], log: str) -> list[str]:
    """The files in the last folder that the log names, if that sets some of them apart."""
    for path in reversed(re.findall(r"([\w./-]+)/\w+\.py", log.replace(f"{Path.cwd()}/", ""))):
        within = [file for file in files if file.startswith(f"{path}/")]
        if 0 < len(within) < len(files):
            return within
    return []


def main(job: dict[str, Any], report_path: str) -> None:
    supervisor = Supervisor(job)
    report = Path(report_path)
    present = set(report.parent.iterdir())
    supervisor.run(job["files"])
    if set(report.parent.iterdir()) - present:
        supervisor.intrusions.add("writes where the runner keeps its report")
    fields = {name: getattr(supervisor, name) for name in ("outcomes", "messages", "unloadable", "log", "timed_out")}
    text = json.dumps({**fields, "intrusions": sorted(supervisor.intrusions)}, ensure_ascii=False)
    data = text.encode(errors="replace")
    report.write_bytes(data)
    print(hashlib.sha256(data).hexdigest())
