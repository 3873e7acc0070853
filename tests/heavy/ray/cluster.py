"""Runs commands on a two-node Ray cluster, and saves what was seen. Start it only where loopback is the whole network.

Each node has its own cache, key and processes, and cannot see the forge directories.
"""

import os
import pickle
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

from support.chains import DESCRIPTIONS
from support.endpoint import Endpoint, bash
from support.kills import script
from support.repos import cli, command_line
from support.sandboxes import eventually

from harnessforge.records.forge import Forge
from harnessforge.records.trajectory import trajectories

ADDRESS = "127.0.0.2:6379"
RAY = str(Path(sys.executable).with_name("ray"))


def node(root, name, *options):
    blind = ["sh", "-ec", 'mount -t tmpfs none "$0"; exec "$@"', root / "forges"]
    apart = ["unshare", "--pid", "--mount-proc", "--kill-child", *blind]
    env = os.environ | {"HARNESSFORGE_CACHE": str(root / f"cache-{name}"), "OPENAI_API_KEY": f"made-up-key-{name}"}
    start = [RAY, "start", "--block", "--num-cpus=1", "--object-store-memory=100000000", "--disable-usage-stats"]
    log = root / f"{name}.log"
    with log.open("wb") as output:
        process = subprocess.Popen([*apart, *start, *options], env=env, stdout=output, stderr=output)
    eventually(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
    assert process.poll() is None, log.read_text()
    return process


def on_ray(forge, endpoint, *arguments):
    return [*arguments, *endpoint.options(), "--ray", ADDRESS, "--sandbox", "bubblewrap", "--dir", forge]


def spending(forge):
    """Two rollouts at a dollar a turn, up to the limit and then, with a higher one, to their end."""
    both = threading.Barrier(2, timeout=200)

    def endless(request):
        if request.turn == 1:
            both.wait()
        return bash(f"echo {request.turn} >> notes")

    with Endpoint(endless, usage={"input": 1_000_000, "output": 0}) as endpoint:
        run = on_ray(forge, endpoint, "run", "shop", "--milestone", "M1", "--rollouts", 2)
        paused, calls = cli(*run, "--max-cost", 7), len(endpoint.requests)
        recorded = sum(len(found.steps()) for found in trajectories(Forge(forge)))
        return paused, calls, recorded, cli(*run, "--max-cost", 100), len(endpoint.requests)


def forking(forge):
    with Endpoint(script) as endpoint:
        return cli(*on_ray(forge, endpoint, "fork", "--milestone", "M1", "--samples", 1))


def losing_a_node(forges, doomed):
    """Two runs, one on each node, are held at M2's seventh turn while the second node is killed."""
    held, keys = [], []

    def kill():
        held.extend(trajectories(Forge(forge), "shop", "M2")[0].steps()[-1].turn_id for forge in forges)
        doomed.kill()
        doomed.wait()

    both = threading.Barrier(2, kill, timeout=300)

    def holding(request):
        if DESCRIPTIONS["M2"] in request.text and request.turn == 7:
            keys.append(request.headers["authorization"].rpartition("-")[2])
            if not held:
                both.wait()
        return script(request)

    with Endpoint(holding) as endpoint:
        lines = [command_line(*on_ray(forge, endpoint, "run", "shop")) for forge in forges]
        runs = [subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) for line in lines]
        said = [run.communicate()[0] for run in runs]
        return [run.returncode for run in runs], said, held, keys, len(endpoint.requests)


def main(root):
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes and "lo" in dict(socket.if_nameindex()).values(), "Ray may run only with no network but loopback"
    forges, seen = root / "forges", {}
    with Endpoint(script) as endpoint:
        seen["no cluster"] = cli(*on_ray(forges / "first", endpoint, "run", "shop"))
    head = node(root, "head", "--head", "--node-ip-address=127.0.0.2", "--include-dashboard=false")
    second = node(root, "second", f"--address={ADDRESS}", "--node-ip-address=127.0.0.3")
    try:
        seen["spending"] = spending(forges / "spending")
        seen["forking"] = forking(forges / "forking")
        seen["losing"] = losing_a_node([forges / "first", forges / "second"], second)
    finally:
        for process in (second, head):
            process.kill()
        shutil.copytree("/tmp/ray/session_latest/logs", root / "ray-logs")
        (root / "seen").write_bytes(pickle.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
