"""Lets Harbor run tasks with no Docker engine: `harbor run -e bubblewrap_environment:Bubblewrap`."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities
from support.containers import Container


class Bubblewrap(BaseEnvironment):
    @staticmethod
    def type():
        return "bubblewrap"

    @property
    def capabilities(self):
        return EnvironmentCapabilities(disable_internet=True)

    def _validate_definition(self):
        assert (self.environment_dir / "Dockerfile").exists()

    async def start(self, force_build):
        environments = json.loads(Path(os.environ["ENVIRONMENTS_FILE"]).read_text())
        self.container = Container(self.environment_dir, tempfile.mkdtemp(dir=Path.home()), environments)
        self.container.check("mkdir -p /logs/agent /logs/verifier /logs/artifacts")

    async def stop(self, delete):
        shutil.rmtree(self.container.root, ignore_errors=True)

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self.container.path(target_path))

    async def upload_dir(self, source_dir, target_dir):
        self.container.upload(source_dir, target_dir)

    async def download_file(self, source_path, target_path):
        shutil.copy(self.container.path(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self.container.path(source_dir), target_dir, symlinks=True, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        done = self.container.run(command, cwd or self.task_env_config.workdir, self._merge_env(env))
        return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.returncode)
