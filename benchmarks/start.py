"""Starting or forking a Dev's sandbox on the large tree, beside `docker commit` and `docker run`.

A fork saves a live sandbox with five edited files and opens a second one from that. A start opens the plain tree.
Both are timed until a first command has answered, in workspaces that an earlier episode used. Docker's side commits a
live container with the same edits, and starts a container from the image; it runs no command.
"""

import shlex
import subprocess
import time
from collections.abc import Mapping

from measure import Row, duration, faster, medians
from trees import IMAGE, Bench, chain_on, peers

from harnessforge.ecosystems import ecosystem_for
from harnessforge.sandbox import Sandboxes
from harnessforge.sandbox.live import LiveSandbox
from harnessforge.sandbox.protocol import Snapshot


class Contenders:
    def __init__(self, bench: Bench, env: Mapping[str, str]) -> None:
        self.bench, self.env, self.python = bench, env, ecosystem_for("python")
        self.sandboxes = Sandboxes(bench.forge.settings.sandbox)
        self.runtime = self.python.runtime(bench.proof.environment)

    def edits(self) -> str:
        return f"for file in {shlex.join(self.bench.sources[:5])}; do echo '# {time.time_ns()}' >> \"$file\"; done"

    def open(self, snapshot: Snapshot | None = None) -> LiveSandbox:
        start = self.bench.proof.start
        sandbox = self.sandboxes.open(
            self.bench.store, self.runtime, snapshot or Snapshot(start), artifacts=self.python.artifacts, git_base=start
        )
        assert not sandbox.run("true", 60).exit_code
        return sandbox

    def start(self) -> float:
        began = time.perf_counter()
        with self.open():
            return time.perf_counter() - began

    def fork(self) -> float:
        with self.open() as parent:
            parent.snapshot()
            assert not parent.run(self.edits(), 60).exit_code
            began = time.perf_counter()
            with self.open(parent.snapshot()):
                return time.perf_counter() - began

    def docker(self, *arguments: str) -> str:
        return subprocess.check_output(["docker", *arguments], env=self.env, text=True).strip()

    def commit_and_run(self) -> float:
        run = ("run", "--detach", "--network=none", "--workdir=/workspace")
        parent = self.docker(*run, IMAGE, "sleep", "600")
        self.docker("exec", parent, "bash", "-c", self.edits())
        began = time.perf_counter()
        child = self.docker(*run, self.docker("commit", parent), "sleep", "600")
        seconds = time.perf_counter() - began
        self.docker("rm", "--force", parent, child)
        return seconds


def rows(options, folder):
    bench = chain_on(options.large, folder)
    with peers(bench, folder / "checkout") as env:
        each = Contenders(bench, env)
        first = each.start()
        times = medians({"start": each.start, "fork": each.fork, "docker": each.commit_and_run}, 3 * options.repeats)
    for work in ("start", "fork"):
        yield faster(f"A {work}, on {bench.files:,} files", times[work], "docker commit and run", times["docker"], 2)
    yield Row("The first start on a machine, which writes the whole tree", duration(first))
