"""Sandboxes with nothing but the system in them."""

import os
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from harnessforge.sandbox import Sandboxes
from harnessforge.sandbox.protocol import Mounts
from harnessforge.settings.sandbox import SandboxSettings

KIND = os.environ.get("HARNESSFORGE_TEST_SANDBOX", "bubblewrap")
assert KIND in ("bubblewrap", "docker"), "the suite kills every process that it can see, so it needs a real sandbox"
ARTIFACTS = frozenset({"__pycache__", "node_modules"})
FILES = {
    "pkg/core.py": "one\n",
    "pkg/deep/util.py": "two\n",
    "crlf.txt": b"a\r\nb\r\n",
    "latin.txt": b"caf\xe9\n",
    ".gitignore": "*.log\n",
    ".gitattributes": "*.txt text=auto\n",
}


@dataclass
class BareRuntime:
    variables: dict = field(default_factory=dict)
    launch_check: str = "true"
    read_only: dict = field(default_factory=dict)
    hidden: tuple = ()
    steps: str = ""

    def mounts(self):
        return Mounts(self.read_only, self.hidden)

    def dockerfile(self, base_image=None):
        return f"FROM {base_image}\n{self.steps}"


def launched(**settings):
    chosen = {"kind": KIND, "base_image": os.environ.get("HARNESSFORGE_TEST_IMAGE")}
    return Sandboxes(SandboxSettings(**chosen | settings))


def sh(sandbox, command):
    """The output of a command that must succeed."""
    result = sandbox.run(command, 120)
    assert result.exit_code == 0, result
    return result.output


def long_sleep():
    """A command that `running` can tell from every other."""
    return f"sleep 600.{uuid.uuid4().int % 10**12}"


def running(command):
    """Whether the host has a process with exactly this command line."""
    return command in subprocess.run(["ps", "-eo", "args="], capture_output=True, text=True, check=True).stdout.split(
        "\n"
    )


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def other_process(store, base, code):
    """The command line of a Python that runs `code`, in which `where` holds the arguments for a Dev's sandbox."""
    script = f"""
import pathlib, sys
sys.path.append({str(Path(__file__).parents[1])!r})
from support.sandboxes import ARTIFACTS, BareRuntime, launched, sh
from harnessforge.records.store import Store
from harnessforge.sandbox.protocol import Snapshot
store = Store(pathlib.Path({str(store.path)!r}))
where = dict(store=store, runtime=BareRuntime(), snapshot=Snapshot({base!r}), artifacts=ARTIFACTS, git_base={base!r})
"""
    return [sys.executable, "-c", script + code]
