import os
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest
from support.chains import shop_forge
from support.endpoint import Endpoint
from support.engine import TOOLS
from support.kills import outcome, script, started
from support.repos import cli
from support.solution import chain_variables

from harnessforge.records.forge import Forge
from harnessforge.records.store import Store
from harnessforge.records.trajectory import trajectories

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1200)]
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Forges for the cluster, beside the same work done on one machine. That also fills uv's cache for the nodes."""
    root = tmp_path_factory.mktemp("cluster")
    local, env = shop_forge(root / "local"), os.environ | {"HARNESSFORGE_CACHE": str(root / "cache-local")}
    for name in ("first", "second", "spending"):
        shutil.copytree(local.root, root / "forges" / name)
    with Endpoint(script) as endpoint:
        assert started(local, endpoint, env=env).wait() == 0
        shutil.copytree(local.root, root / "forges/forking")
        shutil.copytree(local.root, root / "forked")
        forked = cli("fork", "--milestone", "M1", "--samples", 1, *endpoint.options(), "--dir", root / "forked")
        assert forked.returncode == 0, forked.stderr
    for forge in (root / "forges").iterdir():
        shutil.copy(local.root / "harnessforge.toml", forge)
    return root


@pytest.fixture(scope="module")
def seen(root):
    environment = {name: os.environ[name] for name in ("PATH", "HOME", "UV_CACHE_DIR") if name in os.environ}
    environment |= chain_variables() | {
        "HARNESSFORGE_CACHE": str(root / "cache-driver"),
        "PYTHONPATH": str(HERE.parents[1]),
        "OPENAI_API_KEY": "made-up-key-driver",
        "RAY_AUTH_TOKEN": "made-up-token-of-the-test-cluster",
        "RAY_USAGE_STATS_ENABLED": "0",
        "UV_OFFLINE": "1",
    }
    apart = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
    own = 'PATH=$PATH:/usr/sbin; ip link set lo up; mkdir -p /tmp/ray; mount -t tmpfs none /tmp/ray; exec "$@"'
    command = [*apart, "sh", "-ec", own, "sh", TOOLS / "ray/venv/bin/python", HERE / "cluster.py", root]
    subprocess.run(command, env=environment, cwd=root, check=True, timeout=1000)
    return pickle.loads((root / "seen").read_bytes())


def test_a_run_that_loses_a_node_ends_like_one_on_a_single_machine(root, seen):
    statuses, said, _, keys, calls = seen["losing"]
    assert statuses == [0, 0], said
    assert sorted(keys[:2]) == ["head", "second"] and keys[2:] == ["head"]
    assert sum("its Ray worker was lost" in text for text in said) == 1
    for name in ("first", "second"):
        assert outcome(Forge(root / "forges" / name)) == outcome(Forge(root / "local"))
    turns = sum(found.result().total_turns for found in trajectories(Forge(root / "local")))
    assert calls == 2 * turns + 1


def test_turns_reach_the_forge_as_they_happen(seen):
    assert seen["losing"][2] == [6, 6]


@pytest.mark.parametrize("name", ["first", "second", "spending", "forking"])
def test_every_snapshot_is_whole_in_the_drivers_store(root, seen, name):
    forge = Forge(root / "forges" / name)
    store, trees = Store(forge.store_path("shop")), set()
    for found in trajectories(forge):
        kept = {found.info.start_tree, found.info.witness_tree, found.result().final_tree}
        assert all(map(store.is_kept, kept))
        trees |= kept | {tree for step in found.steps() for tree in (step.snapshot, step.scratch) if tree}
    assert len(trees) > 10
    assert all(entry.id in store.repo for tree in trees for entry in store.files(tree).values())


def test_the_cost_limit_bounds_the_whole_run(seen):
    paused, calls, recorded, resumed, all_calls = seen["spending"]
    assert paused.returncode == 1 and "the limit is $7.00" in paused.stderr
    assert calls == recorded and calls in (7, 8)
    assert resumed.returncode == 0, resumed.stderr
    assert all_calls == 24 and "$24.00" in resumed.stdout


def test_forks_are_those_of_a_single_machine(root, seen):
    def forks(folder):
        found = [one for one in trajectories(Forge(folder)) if one.info.parent]
        return [(one.id, one.result().verdict, [(s.observation, s.snapshot) for s in one.steps()]) for one in found]

    assert seen["forking"].returncode == 0, seen["forking"].stderr
    assert forks(root / "forges/forking") == forks(root / "forked") != []


def test_nodes_build_their_own_environments(root, seen):
    built = {
        name: any((root / f"cache-{name}").glob("python/packages/pytest*")) for name in ("head", "second", "driver")
    }
    assert built == {"head": True, "second": True, "driver": False}


def test_no_key_is_in_a_record_or_a_log(root, seen):
    files = [path for folder in ("forges", "ray-logs") for path in (root / folder).rglob("*") if path.is_file()]
    assert any(path.name.startswith("raylet") for path in files)
    assert [path for path in [*files, *root.glob("*.log"), root / "seen"] if b"made-up-key" in path.read_bytes()] == []


def test_an_address_with_no_cluster_is_refused(seen):
    refused = seen["no cluster"]
    assert refused.returncode == 2 and "No Ray cluster can be joined" in refused.stderr
    assert "Traceback" not in refused.stderr
