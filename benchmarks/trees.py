"""A chain on a real tree, a Dev's commands for it, and that tree as a Docker image for the peers."""

import ctypes
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from support.chains import CHANGES, shop_forge
from support.endpoint import Endpoint, Request, bash
from support.engine import own_engine
from support.repos import command_line

from harnessforge.ecosystems import ecosystem_for
from harnessforge.records.files import read_json, write_json
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Reply
from harnessforge.records.plan import Proof
from harnessforge.records.store import Store

IMAGE = "benchmark-tree"
COMMANDS = ("sed -n 1,40p {}", "grep -n -m 20 import {}", "wc -l {}", "ls $(dirname {})", "echo '# {edit}' >> {}")
_CLONE_NEWNET = 0x40000000


class Bench(NamedTuple):
    forge: Forge
    """Its chain `shop` has one milestone, whose start is the real tree with a few files added."""
    store: Store
    proof: Proof
    files: int
    sources: list[str]
    """Python files of the tree, spread evenly over it."""

    def command(self, turn: int) -> str:
        """One in five is an edit, and no two edits are the same."""
        path = shlex.quote(self.sources[turn % len(self.sources)])
        return COMMANDS[turn % len(COMMANDS)].format(path, edit=time.time_ns())

    def reply(self, request: Request) -> Reply:
        return bash(self.command(request.turn))

    def run(self, endpoint: Endpoint, turns: int, *options: object, provider: str = "openai") -> list[str]:
        """The command line of a new run."""
        limits = ("--label", time.time_ns(), "--max-turns", turns)
        return command_line("run", "shop", "--dir", self.forge.root, *limits, *endpoint.options(provider), *options)


def chain_on(repository: Path, folder: Path) -> Bench:
    forge = shop_forge(folder / "forge", changes={"M1": CHANGES["M1"]})
    store, proof = Store(forge.store_path("shop")), read_json(forge.proof_path("shop", "M1"), Proof)
    git = ["git", "-C", str(repository)]
    tree = subprocess.check_output([*git, "rev-parse", "HEAD^{tree}"])
    store.unpack(subprocess.check_output([*git, "pack-objects", "-q", "--revs", "--stdout"], input=tree))
    # The real project's fixtures would keep the chain's own tests from loading.
    real = store.edit(tree.decode().strip(), {"conftest.py": None, "tests/conftest.py": None})
    proof.start, proof.end = (store.commit(store.edit(real, store.files(c)), "") for c in (proof.start, proof.end))
    write_json(forge.proof_path("shop", "M1"), proof)
    ecosystem_for("python").runtime(proof.environment).mounts()
    files = store.files(real)
    sources = [path for path in files if path.endswith(".py")]
    return Bench(forge, store, proof, len(files), sources[:: max(1, len(sources) // 100)])


@contextmanager
def peers(bench: Bench, checkout: Path) -> Iterator[Mapping[str, str]]:
    """Puts the start's files in `checkout` and at /workspace in `IMAGE`, and gives the environment for Docker's client.

    From here on, this process and all that it starts have no network but loopback.
    """
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        sys.exit(f"The peers need root, for a network namespace and a Docker engine: {os.strerror(ctypes.get_errno())}")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    checkout.mkdir()
    subprocess.run(["tar", "-xC", checkout], input=bench.store.git("archive", bench.proof.start), check=True)
    with own_engine() as env:
        dockerfile = f"FROM {env['HARNESSFORGE_TEST_IMAGE']}\nCOPY . /workspace\n".encode()
        subprocess.check_output(["docker", "build", "-q", "-t", IMAGE, "-f", "-", checkout], input=dockerfile, env=env)
        yield env
