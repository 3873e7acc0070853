"""Real git repositories and stores for tests."""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

from harnessforge.records.store import EMPTY_TREE


def tree(store, files, base=EMPTY_TREE):
    """`base` with these files written; None removes one."""
    data = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
    return store.edit(base, {path: None if content is None else store.blob(content) for path, content in data.items()})


class Repo:
    """A repository whose commits are an hour apart."""

    def __init__(self, path, start=datetime(2025, 3, 1, tzinfo=UTC)):
        self.path, self.time = path, start
        path.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        for who in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{who}_NAME": "t", f"GIT_{who}_EMAIL": "t@localhost", f"GIT_{who}_DATE": self.time.isoformat()}
        done = subprocess.run(["git", *arguments], cwd=self.path, env=env, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, message, files, tag=None):
        for name, text in files.items():
            path = self.path / name
            if text is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        self.time += timedelta(hours=1)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        if tag:
            self.git("tag", tag)
        return self.git("rev-parse", "HEAD")


def command_line(*arguments):
    return [sys.executable, "-m", "harnessforge", *map(str, arguments)]


def cli(*arguments, **options):
    """Runs the real command line."""
    return subprocess.run(command_line(*arguments), capture_output=True, text=True, check=False, **options)
