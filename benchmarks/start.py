"""The time to start or fork a Dev's sandbox on a real tree, beside `docker commit` and `docker run`.

    python benchmarks/start.py REPOSITORY [--ref REF] [--repeats 15]

A fork saves a live sandbox with five edited files and opens a second one from that. A start opens the plain tree.
Both are timed until a first command has answered, in workspaces that an earlier episode used. Docker's side commits a
live container with the same edits, and starts a container from the image; it runs no command. The very first start on
a machine, which writes the whole tree, is printed apart. Needs root, and tests/heavy/docker/setup.sh.
"""

import os
import shlex
import shutil
import subprocess
import time

from peers import IMAGE, Bench, medians, options, prepared, print_row

from harnessforge.ecosystems import ecosystem_for
from harnessforge.records.store import Store
from harnessforge.sandbox import Sandboxes
from harnessforge.sandbox.live import LiveSandbox
from harnessforge.sandbox.protocol import Snapshot
from harnessforge.settings.base import cache_dir


class Contenders:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.python = bench, ecosystem_for("python")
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
        return subprocess.check_output(["docker", *arguments], env=self.bench.env, text=True).strip()

    def commit_and_run(self) -> float:
        run = ("run", "--detach", "--network=none", "--workdir=/workspace")
        parent = self.docker(*run, IMAGE, "sleep", "600")
        self.docker("exec", parent, "bash", "-c", self.edits())
        began = time.perf_counter()
        child = self.docker(*run, self.docker("commit", parent), "sleep", "600")
        seconds = time.perf_counter() - began
        self.docker("rm", "--force", parent, child)
        return seconds


def main() -> None:
    given = options(__doc__, repeats=15)
    with prepared(given.repository, given.ref) as bench:
        # A pool of workspaces is named after its store, so another name gives a pool that is still empty.
        alias = bench.store.path.with_name(f"start-{os.getpid()}.git")
        alias.symlink_to(bench.store.path)
        each = Contenders(bench._replace(store=Store(alias)))
        try:
            print(f"the first start, with an empty pool: {each.start() * 1000:.0f} ms")
            times = medians({"start": each.start, "fork": each.fork, "docker": each.commit_and_run}, given.repeats)
        finally:
            shutil.rmtree(cache_dir() / "workspaces" / alias.stem)
    for work in ("start", "fork"):
        print_row(f"a {work}", times[work], "docker commit and run", times["docker"], 2)


if __name__ == "__main__":
    main()
