"""A real Docker engine of our own, with no network. Needs root, and tests/heavy/docker/setup.sh."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.sandboxes import eventually

TOOLS = Path(os.environ.get("HARNESSFORGE_TEST_TOOLS") or Path.home() / ".cache/harnessforge-test-tools")
ENGINE = """
mount -t tmpfs none /run
[ ! -d /etc/docker ] || mount -t tmpfs none /etc/docker
printf 'version = 2\\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\\n' >c.toml
containerd --config c.toml --root "$PWD/c-root" --state /run/containerd --address /run/c.sock &
dockerd --containerd /run/c.sock --host "unix://$PWD/docker.sock" --data-root "$PWD/data" --pidfile /run/d.pid \\
    --bridge=none --iptables=false --ip-forward=false --cgroup-parent harnessforge-test \\
    --exec-opt native.cgroupdriver=cgroupfs &
wait
"""


@contextmanager
def own_engine():
    """The environment in which `docker` is Debian's client, on an engine that has the image HARNESSFORGE_TEST_IMAGE."""
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
        env = {
            **os.environ,
            "PATH": f"/usr/bin:/usr/sbin:{os.environ['PATH']}",
            "DOCKER_HOST": f"unix://{folder}/docker.sock",
            "DOCKER_CONFIG": f"{folder}/client",
            "DOCKER_BUILDKIT": "0",
            "HARNESSFORGE_TEST_IMAGE": "test-base",
            "HARNESSFORGE_TEST_SANDBOX": "docker",
        }
        apart = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child", "bash", "-ec", ENGINE]
        with subprocess.Popen(apart, cwd=folder, env=env, stdout=log, stderr=log) as daemon:
            try:
                eventually(
                    lambda: (
                        not subprocess.run(["docker", "info"], env=env, stdout=log, stderr=log, check=False).returncode
                    )
                )
                subprocess.run(
                    ["docker", "import", TOOLS / "docker/base.tar", "test-base"], env=env, stdout=log, check=True
                )
                yield env
            except BaseException:
                print(Path(folder, "log").read_text()[-2000:])
                raise
            finally:
                daemon.kill()
