"""The suite of tests/sandbox again: under Docker, and under bubblewrap as an ordinary user."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.repos import cli
from support.sandboxes import BareRuntime, eventually, launched, sh

from harnessforge.errors import BuildError
from harnessforge.records.store import EMPTY_TREE, Store
from harnessforge.sandbox.protocol import Snapshot

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1500)]

SUITE = Path(__file__).parents[2] / "sandbox"
PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
CONFORMANCE = [SUITE / f"test_{name}.py" for name in ("commands", "isolation", "snapshots", "properties")]


@pytest.fixture
def opened(engine, monkeypatch, tmp_path):
    for name, value in engine.items():
        if not name.startswith("PYTEST_"):
            monkeypatch.setenv(name, value)
    store = Store(tmp_path / "docker.git", create=True)
    return lambda runtime: launched(kind="docker").open(store, runtime, Snapshot(EMPTY_TREE), artifacts=frozenset())


def test_bubblewrap_conforms_for_an_ordinary_user(as_nobody):
    assert as_nobody(["id", "-u"]).stdout == "65534\n"
    done = as_nobody([*PYTEST, SUITE])
    assert done.returncode == 0, done.stdout + done.stderr


def test_docker_conforms_and_leaves_no_container(engine):
    done = subprocess.run([*PYTEST, *CONFORMANCE], env=engine, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    eventually(lambda: not subprocess.check_output(["docker", "ps", "--all", "--quiet"], env=engine))


def test_auto_takes_docker_when_bubblewrap_cannot_start(engine, tmp_path):
    (tmp_path / "bwrap").symlink_to("/bin/false")
    (tmp_path / "harnessforge.toml").write_text('[sandbox]\nbase_image = "test-base"\n')
    done = cli("doctor", "--dir", tmp_path, env={**engine, "PATH": f"{tmp_path}:{engine['PATH']}"})
    assert done.returncode == 0, done
    assert "docker starts, is offline" in done.stdout


def test_a_failed_build_shows_its_output(opened):
    with pytest.raises(BuildError, match="no such compiler"):
        opened(BareRuntime(steps="RUN echo no such $(echo compiler); false"))


def test_the_clients_proxy_password_stays_out_and_an_odd_cache_path_works(opened, monkeypatch, tmp_path):
    opened(BareRuntime()).close()
    proxies = {"default": {"httpProxy": "http://user:made-up@127.0.0.1:9"}}
    (tmp_path / "config.json").write_text(json.dumps({"proxies": proxies}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("HARNESSFORGE_CACHE", str(tmp_path / 'a, "b": 中'))
    with opened(BareRuntime()) as box:
        assert "made-up" not in sh(box, "env; cat /proc/1/environ")
