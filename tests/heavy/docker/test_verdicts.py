"""One short chain gives the same verdicts under every sandbox. Run as a script, this file plays it and prints them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest
from support.chains import BREAK, DATE, SOLVE, SUBMIT, play, shop_forge
from uv import find_uv_bin

from harnessforge.ecosystems import ecosystem_for
from harnessforge.records.files import read_json, write_json
from harnessforge.records.plan import Proof
from harnessforge.records.store import Store
from harnessforge.settings.environment import EnvironmentSpec

pytestmark = pytest.mark.heavy

TURNS = {
    "M1": [SUBMIT, SOLVE["M1"], "python -m pytest -q && git commit -qam discount && touch tested", SUBMIT],
    "M2": [BREAK, "sed -i 's/sum(prices)/0/' shop/prices.py", SUBMIT, SUBMIT],
    "M3": [SOLVE["M3"], SUBMIT],
}
PLAY = ["env", f"PYTHONPATH={Path(__file__).parents[2]}", sys.executable, __file__]


def chain(folder, **sandbox):
    """The chain, on the Python that the base image has, and its environment."""
    forge = shop_forge(folder, sandbox=sandbox, run={"max_turns": 4})
    for key in TURNS:
        proof = read_json(forge.proof_path("shop", key), Proof)
        store, given = Store(forge.store_path("shop")), EnvironmentSpec(toolchain="3.11")
        proof.environment = ecosystem_for("python").resolve(store, proof.end, DATE, given)
        write_json(forge.proof_path("shop", key), proof)
    return forge, proof.environment


@pytest.fixture
def offline_base(engine, tmp_path):
    """A base image that holds what the generated Dockerfile would download."""
    context, (_, environment) = tmp_path / "context", chain(tmp_path / "forge")
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*download, "--python-version=3.11", "-d", context / "wheels", *environment.packages], check=True)
    shutil.copy(find_uv_bin(), context)
    (context / "Dockerfile").write_text(
        "FROM test-base\nCOPY uv /usr/bin/\nCOPY wheels /wheels\nENV UV_OFFLINE=1 UV_FIND_LINKS=/wheels\n"
    )
    subprocess.run(["docker", "build", "-q", "-t", "offline-base", context], env=engine, check=True)
    return "offline-base"


def verdicts(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_root_an_ordinary_user_and_docker_agree(as_nobody, engine, offline_base, tmp_path):
    def played(env, *arguments):
        # An empty cache, so that no verdict is one that another sandbox gave.
        env = {**env, "HARNESSFORGE_CACHE": str(tmp_path / arguments[0])}
        return verdicts(subprocess.run([*PLAY, *arguments], env=env, capture_output=True, text=True, check=False))

    as_root = played(os.environ, "bubblewrap")
    assert [(result["status"], result["failed_submissions"]) for result in as_root.values()] == [
        ("success", 1),
        ("stuck", 2),
        ("success", 0),
    ]
    assert verdicts(as_nobody([*PLAY, "bubblewrap"])) == as_root
    assert played(engine, "docker", offline_base) == as_root


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        results = play(
            chain(Path(directory), **dict(zip(("kind", "base_image"), sys.argv[1:], strict=False)))[0], TURNS
        )
    fields = ("status", "failed_submissions", "total_turns", "final_tree", "verdict")
    summary = {episode: {name: getattr(result, name) for name in fields} for episode, result in results.items()}
    print(msgspec.json.encode(summary).decode())
