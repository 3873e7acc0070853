"""What turns.py and start.py share: a chain on a real tree, that tree as a Docker image, and fair medians."""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.chains import CHANGES, shop_forge
from support.engine import own_engine

from harnessforge.ecosystems import ecosystem_for
from harnessforge.records.files import read_json, write_json
from harnessforge.records.forge import Forge
from harnessforge.records.plan import Proof
from harnessforge.records.store import Store

IMAGE = "benchmark-tree"
_CLONE_NEWNET = 0x40000000


class Bench(NamedTuple):
    forge: Forge
    """Its chain `shop` has one milestone, whose start is the real tree with a few files added."""
    store: Store
    proof: Proof
    checkout: Path
    """The same files in a plain folder, and at /workspace in `IMAGE`."""
    env: Mapping[str, str]
    """The environment for Docker's client."""
    sources: list[str]
    """Python files of the tree, spread evenly over it."""


def options(description: str, repeats: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path, help="a local git repository of a Python project")
    parser.add_argument("--ref", default="HEAD")
    parser.add_argument("--repeats", type=int, default=repeats)
    if os.geteuid():
        parser.error("only root can start a Docker engine and leave the network")
    return parser.parse_args()


@contextmanager
def prepared(repository: Path, ref: str) -> Iterator[Bench]:
    """From here on, this process and all that it starts have no network but loopback."""
    with tempfile.TemporaryDirectory() as folder:
        forge = shop_forge(Path(folder, "forge"), changes={"M1": CHANGES["M1"]})
        store, proof = Store(forge.store_path("shop")), read_json(forge.proof_path("shop", "M1"), Proof)
        git = ["git", "-C", str(repository)]
        tree = subprocess.check_output([*git, "rev-parse", f"{ref}^{{tree}}"])
        pack = subprocess.check_output([*git, "pack-objects", "-q", "--revs", "--stdout"], input=tree)
        store.git("index-pack", "--stdin", stdin=pack)
        real = tree.decode().strip()
        proof.start, proof.end = (store.commit(store.edit(real, store.files(c)), "") for c in (proof.start, proof.end))
        write_json(forge.proof_path("shop", "M1"), proof)
        ecosystem_for("python").runtime(proof.environment).mounts()
        _leave_the_network()
        checkout = Path(folder, "checkout")
        checkout.mkdir()
        subprocess.run(["tar", "-xC", checkout], input=store.git("archive", proof.start), check=True)
        files = store.files(real)
        sources = [path for path in files if path.endswith(".py")]
        print(f"{repository}: {len(files):,} files")
        with own_engine() as env:
            dockerfile = f"FROM {env['HARNESSFORGE_TEST_IMAGE']}\nCOPY . /workspace\n".encode()
            build = ["docker", "build", "-q", "-t", IMAGE, "-f", "-", checkout]
            subprocess.check_output(build, input=dockerfile, env=env)
            yield Bench(forge, store, proof, checkout, env, sources[:: max(1, len(sources) // 100)])


def _leave_the_network() -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        sys.exit(f"No network namespace can be made: {os.strerror(ctypes.get_errno())}")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def medians(contenders: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """Each contender's median time. They take turns, after one round that warms every cache."""
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(repeats + 1)]
    return {name: statistics.median(times[name] for times in rounds[1:]) for name in contenders}


def print_row(work: str, ours: float, peer: str, theirs: float, goal: int) -> None:
    verdict = "met" if theirs / ours >= goal else "MISSED"
    print(
        f"{work}: {ours * 1000:.1f} ms; {peer}: {theirs * 1000:.1f} ms; {theirs / ours:.1f}x (goal {goal}x, {verdict})"
    )
