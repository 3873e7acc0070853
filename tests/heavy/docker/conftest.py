"""A Docker engine, and an ordinary user."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.engine import own_engine

CHECKOUT = Path(__file__).parents[3]
NOBODY = 65534


@pytest.fixture(scope="session", autouse=True)
def _as_root():
    if os.geteuid():
        pytest.skip("only root can start an engine and become another user")


@pytest.fixture(scope="session")
def engine():
    with own_engine() as env:
        yield env


@pytest.fixture(scope="session")
def as_nobody():
    """Runs a command as an ordinary user, who has a home of its own and can read this Python and this checkout."""
    home = Path(tempfile.mkdtemp())
    os.chown(home, NOBODY, NOBODY)
    # Whatever lies in a closed folder, such as root's home, is shown through an open one, for this command only.
    covers, shown = {}, []
    for needed in sorted({Path(sys.base_prefix), Path(sys.prefix), CHECKOUT}):
        way = list(reversed(needed.parents))
        if closed := next((folder for folder in way if not folder.stat().st_mode & 0o001), None):
            covers[closed] = ["--tmpfs", closed]
            shown += [word for folder in way[way.index(closed) + 1 :] for word in ("--dir", folder)]
            shown += ["--ro-bind", needed, needed]
    view = ["bwrap", "--dev-bind", "/", "/", *(word for cover in covers.values() for word in cover), *shown]
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"]
    private = ("HARNESSFORGE_", "XDG_", "PYENV_", "PYTEST_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(private)}
    env |= {"HOME": str(home), "TMPDIR": str(home), "USER": "nobody", "HARNESSFORGE_CACHE": str(home / "cache")}

    def run(command):
        return subprocess.run([*view, *user, *command], cwd=home, env=env, capture_output=True, text=True, check=False)

    yield run
    subprocess.run(["rm", "-rf", home], check=True)
