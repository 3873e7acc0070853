"""Runs an exported task's build context with no Docker engine. Imports only the standard library.

The lines that an export adds to an environment's Dockerfile are carried out in bubblewrap, offline. The environment's
own lines are not: the same environment, as built for HarnessForge's sandbox, is mounted in their place.
"""

import os
import shutil
import subprocess
from pathlib import Path


def environments_of(forge):
    """What to mount for each Dockerfile that the forge's milestones use. It is plain JSON."""
    from harnessforge.distill.work import Plans

    runtimes = [work.chain.ecosystem.runtime(work.proof.environment) for work in Plans(forge).works.values()]
    return {
        runtime.dockerfile().rstrip(): {
            "mounts": {inside: str(host) for inside, host in runtime.mounts().read_only.items()},
            "variables": dict(runtime.variables),
        }
        for runtime in runtimes
    }


class Container:
    def __init__(self, context, root, environments):
        self.root, dockerfile = Path(root), (Path(context) / "Dockerfile").read_text()
        [base] = [text for text in environments if dockerfile.startswith(text)]
        self._environment = environments[base]
        for folder in ("/workspace", "/tmp", "/root", *(Path(inside).parent for inside in self._environment["mounts"])):
            self.path(folder).mkdir(parents=True, exist_ok=True)
        self.root.chmod(0o755)
        self.path("/tmp").chmod(0o1777)
        for line in dockerfile.removeprefix(base).strip().splitlines():
            if line.startswith("COPY . "):
                self.upload(context, line.removeprefix("COPY . "))
            else:
                self.check(line.removeprefix("RUN "))

    def path(self, inside):
        return self.root / str(inside).lstrip("/")

    def upload(self, folder, inside):
        shutil.copytree(folder, self.path(inside), symlinks=True, dirs_exist_ok=True)

    def run(self, command, cwd="/workspace", variables=None):
        # As in Docker, root stays the real root, and can become another user.
        apart = ["--unshare-all"] if os.geteuid() else ["--unshare-net", "--unshare-pid", "--unshare-ipc"]
        words = ["bwrap", *apart, "--die-with-parent", "--bind", self.root, "/", "--proc", "/proc", "--dev", "/dev"]
        system = {path: path for path in ("/usr", "/bin", "/lib", "/lib64", "/etc") if Path(path).exists()}
        for inside, host in (system | self._environment["mounts"]).items():
            words += ["--ro-bind", host, inside]
        given = {"HOME": "/root", **self._environment["variables"], **(variables or {})}
        given["PATH"] += f":{os.defpath}"
        words += ["--chdir", cwd, "bash", "-c", command]
        return subprocess.run(words, env=given, capture_output=True, text=True, check=False, stdin=subprocess.DEVNULL)

    def check(self, command):
        done = self.run(command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
