"""Small projects in any language, proved and graded with the real toolchain in real sandboxes."""

import json
import os
import subprocess
import sys

from harnessforge.api.plan import plan
from harnessforge.api.run import run
from harnessforge.ecosystems import ecosystem_for
from harnessforge.grading import Grader
from harnessforge.grading.proof import Trial
from harnessforge.records.forge import Forge
from harnessforge.sandbox.protocol import Snapshot
from harnessforge.settings import Settings
from harnessforge.settings.environment import EnvironmentSpec
from support.projects import DATE, Bench


class Project(Bench):
    def __init__(self, folder, language):
        super().__init__(folder)
        self.ecosystem = ecosystem_for(language)
        self.grader = Grader(self.store, self.ecosystem, self.sandboxes, Settings().grading)

    def resolve(self, root, date=DATE, **given):
        return self.ecosystem.resolve(self.store, root, date, EnvironmentSpec(**given))

    def run(self, files, **given):
        root = self.tree(files)
        tests = self.ecosystem.test_files(self.store, root)
        return self.grader.run(root, self.resolve(root, **given), tests, fresh=True)

    def prove(self, start, end, **given):
        trial = Trial(self.grader, start, end, self.resolve(end, **given))
        return trial.prove(self.ecosystem.test_files(self.store, end), repeats=1)

    def grade(self, proof, files):
        return self.grader.grade(self.tree(files, proof.start), proof.start, proof)

    def open(self, root, environment, git=True):
        runtime, artifacts = self.ecosystem.runtime(environment), self.ecosystem.artifacts
        return self.sandboxes.open(
            self.store, runtime, Snapshot(root), artifacts=artifacts, git_base=root if git else None
        )

    def standalone(self, root, proof):
        """The tests that an exported task's runner passes in a tree."""
        runner = self.ecosystem.standalone(proof.environment, proof.test_files)
        files = runner.files | self.ecosystem.hidden_files(self.store, proof.end)
        root = self.tree({f".runner/{name}": text for name, text in files.items()}, root)
        with self.open(root, proof.environment) as sandbox:
            result = sandbox.run(f"export HF_RUNNER=$PWD/.runner; {runner.command}", 600)
            assert result.exit_code == 0, result.output
            return sorted(json.loads(sandbox.collect("passed.json")))


def planned(folder, repo):
    """A forge with the chain that a repository gives, and that chain's plan."""
    forge = Forge(folder, github={"enabled": False}, plan={"min_lines": 1, "repeats": 1, "bundle": False})
    return forge, plan(forge, str(repo.path), name="small").plan


def solved_by_reference(forge):
    run(forge.configured(run={"dev": "reference"}), ["small"])
    return sorted(forge.root.glob("trajectories/small/*/*/result.json"))


def error_without_toolchains(language, folder):
    """What building an environment says on a machine that has only a shell."""
    script = (
        "from harnessforge.ecosystems import ecosystem_for\nfrom harnessforge.settings.environment import *\n"
        f"ecosystem_for({language!r}).runtime(EnvironmentSpec(toolchain='1.999')).mounts()"
    )
    variables = {**os.environ, "PATH": "/bin", "HOME": str(folder), "RUSTUP_HOME": str(folder)}
    done = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, text=True, check=False)
    return done.stderr.splitlines()[-1]
