"""A forge of any size, with a plan, a git store and snapshots.

Each milestone has four rollouts, of 40 turns that read and edit modules of Python's own library and run tests. Three in
five succeed.
"""

import json
import random
import sysconfig
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from harnessforge.records.documents import write_yaml
from harnessforge.records.episode import EpisodeInfo, Seat
from harnessforge.records.files import write_bytes, write_json
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Message, Reply, ToolCall
from harnessforge.records.plan import Milestone, Plan, Proof
from harnessforge.records.steps import Action, Step
from harnessforge.records.store import EMPTY_TREE, Store
from harnessforge.records.trajectory import Trajectory, summarise
from harnessforge.records.verdict import Verdict
from harnessforge.rollout.tools import tools_for
from harnessforge.settings.environment import EnvironmentSpec
from harnessforge.signals import action_type, test_status

MODULES = ("textwrap", "shlex", "sched", "queue", "netrc", "glob", "fnmatch", "copy", "cmd", "csv", "gettext", "gzip")
TURNS, ROLLOUTS, CHAIN_LENGTH = 40, 4, 50
TARGETS = [f"tests/test_feature.py::test_{number}" for number in range(8)]
NOW = datetime(2025, 3, 1, tzinfo=UTC)


class MadeUpChain:
    def __init__(self, forge, name):
        self.forge, self.name, self.chance = forge, name, random.Random(name)
        library = Path(sysconfig.get_path("stdlib"))
        self.files = {f"lib/pkg/{module}.py": (library / f"{module}.py").read_text() for module in MODULES}
        self.store = Store(forge.store_path(name), create=True)
        self.start = self.written(EMPTY_TREE, self.files)
        self.plan, self.proofs = Plan(repo=name, milestones=[]), {}

    def written(self, tree, files):
        return self.store.edit(tree, {path: self.store.blob(text.encode()) for path, text in files.items()})

    def function(self):
        name = f"step_{self.chance.getrandbits(32):x}"
        body = "".join(f"    total += weigh(item, {self.chance.randrange(999)}) * scale\n" for _ in range(14))
        return f"\n\ndef {name}(item, scale):\n    total = 0\n{body}    return total\n"

    def add_milestone(self):
        changed = self.chance.sample(sorted(self.files), 2)
        end = self.written(self.start, {path: self.files[path] + self.function() * 3 for path in changed})
        key = f"M{len(self.plan.milestones) + 1}"
        milestone = Milestone(id=key, description=f"Weigh items, {self.name} {key}.\n" * 20, verify_commit=end)
        self.plan.milestones.append(milestone)
        self.proofs[key] = proof = Proof(
            fingerprint=self.plan.fingerprint(milestone),
            start=self.start,
            end=end,
            environment=EnvironmentSpec(),
            test_files=["tests/test_feature.py"],
            targets=TARGETS,
        )
        write_json(self.forge.proof_path(self.name, key), proof)
        write_yaml(self.forge.plan_path(self.name), self.plan)
        return sum(self.add_episode(f"{'ab'[rollout % 2]}.{rollout}") for rollout in range(ROLLOUTS))

    def action(self, turn, files):
        """A command, its output, its exit code, and the file that it names."""
        path = self.chance.choice(sorted(files)[: 3 if turn > 12 else None])
        offset = self.chance.randrange(len(files[path]) // 2)
        if turn > 12 and turn % 4 == 1:
            code = self.function()
            files[path] += code
            return f"cat >> {path} <<'END'{code}END", "", 0, path
        if turn > 12 and turn % 4 == 2:
            error = f"AssertionError: assert {self.chance.randrange(4)} == 9"
            report = f"{files[path][offset : offset + 3000]}\nE       {error}\n\nFAILED {TARGETS[0]} - {error}\n"
            return "python -m pytest -q", f"{report}1 failed, 30 passed in 0.{turn}s\n", 1, None
        if turn % 4 == 3:
            return f"grep -n -A9 'def ' {path} | head -50", files[path][offset : offset + 2000], 0, path
        return f"sed -n '{offset % 300},+200p' {path}", files[path][offset : offset + 8000], 0, path

    def add_episode(self, name):
        milestone, files, tree, steps = self.plan.milestones[-1], dict(self.files), self.start, []
        for turn in range(1, TURNS + 1):
            command, output, code, path = self.action(turn, files) if turn < TURNS else ("", "", None, None)
            tool, touched = "bash" if command else "submit", (path,) if command.startswith("cat >>") else ()
            tree = self.written(tree, {path: files[path]}) if touched else tree
            call = ToolCall(f"call_{turn}", tool, json.dumps({"command": command} if command else {}))
            kind, paths = action_type(tool, command, touched), (path,) if path else ()
            step = Step(
                repo=self.name,
                milestone_id=milestone.id,
                milestone_desc="Weigh items",
                turn_id=turn,
                timestamp=NOW,
                action=Action(type=kind, tool=tool, content=command, paths=paths, call_id=call.id),
                reply=Reply(text="The weights are summed in one place, so I look there next. " * 6, calls=(call,)),
            )
            step.observation, step.exit_code, step.files_touched, step.snapshot = output, code, touched, tree
            step.test_status = test_status(command, output)
            steps.append(step)
        return self.record(f"{self.name}/{milestone.id}/{name}", milestone, steps)

    def record(self, episode, milestone, steps):
        trajectory, proof = Trajectory(self.forge.trajectories_dir / episode), self.proofs[milestone.id]
        prompt = (Message(role="user", content=f"{milestone.description}The modules: {', '.join(MODULES)}"),)
        info = EpisodeInfo(
            id=episode,
            repo=self.name,
            milestone_id=milestone.id,
            milestone_key=proof.key,
            label=episode.rpartition("/")[2].partition(".")[0],
            started=NOW,
            seat=Seat(dev="builtin", model="openai/made-up", prompt=prompt, tools=tools_for("v0")),
            start_tree=self.start,
            witness_tree=proof.end,
            targets=TARGETS,
            settings={"run": {"max_turns": 100}},
        )
        solved = self.chance.random() < 0.6
        verdict = Verdict(passed=solved, targets=dict.fromkeys(TARGETS, "passed" if solved else "failed"))
        write_json(trajectory.info_path, info)
        write_json(trajectory.result_path, summarise(steps, verdict))
        write_bytes(trajectory.steps_path, msgspec.json.Encoder().encode_lines(steps))
        return trajectory.steps_path.stat().st_size


def made_up(folder, megabytes):
    """The last chain of a new forge that holds that much of trajectories, and their exact size in bytes."""
    forge, size, chain = Forge(folder), 0, None
    while size < megabytes * 1e6:
        if not chain or len(chain.plan.milestones) == CHAIN_LENGTH:
            chain = MadeUpChain(forge, f"chain{len(forge.chains())}")
        size += chain.add_milestone()
    for name in forge.chains():
        Store(forge.store_path(name)).compact()  # As `run` does when it ends.
    return chain, size
