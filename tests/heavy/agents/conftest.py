import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from support.chains import shop_forge
from support.endpoint import Endpoint
from support.solution import MENTOR, SOLUTION, chain_variables, essence, only_episode
from support.trainers import CHECKOUT, TOOLS

from harnessforge.api.run import run
from harnessforge.api.trust import trust
from harnessforge.records.forge import Forge

AGENTS = TOOLS.with_name("agents")


@pytest.fixture(scope="session")
def builtin(tmp_path_factory):
    """What the built-in Dev records. Running it also builds the chain's environment, which needs the network."""
    with Endpoint(SOLUTION) as endpoint:
        forge = shop_forge(tmp_path_factory.mktemp("builtin"), mentor=MENTOR, model=endpoint.settings())
        run(forge, ["shop"], milestones=["M1"]).raise_errors()
    return essence(only_episode(forge))


@pytest.fixture(scope="session")
def claude():
    """The tests' own copy of Claude Code. No test may use another."""
    environment = {**os.environ, "VENV": sys.prefix}
    subprocess.run(["sh", "tests/heavy/agents/setup.sh"], cwd=CHECKOUT, env=environment, check=True)
    program = AGENTS / "claude/node_modules/.bin/claude"
    assert os.access(program, os.X_OK)
    return program


@pytest.fixture
def forge(tmp_path, claude):
    forge = shop_forge(tmp_path / "forge")
    settings = f'[mentor]\nsilent_turns = 1\n[model]\nretries = 0\n[run]\nclaude_command = "{claude}"\n'
    (forge.root / "harnessforge.toml").write_text(settings)
    return forge


@pytest.fixture
def offline(tmp_path, claude, builtin, forge):
    """Runs a job of drive.py with the extras, an empty home and environment, and no network but loopback."""
    home, path = tmp_path / "home", tmp_path / "job"
    home.mkdir()
    environment = {
        "PATH": f"{claude.parent}:/usr/bin:/bin",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(CHECKOUT / "tests"),
        **chain_variables(),
        "OPENAI_API_KEY": "made-up-key",
        "ANTHROPIC_API_KEY": "made-up-key",
    }

    def drive(**job):
        trust(Forge(forge.root))
        path.write_bytes(pickle.dumps(job))
        isolated = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
        command = [*isolated, AGENTS / "venv/bin/python", Path(__file__).with_name("drive.py"), path]
        subprocess.run(command, env=environment, cwd=home, check=True, timeout=300)
        return pickle.loads(path.read_bytes())

    return drive
