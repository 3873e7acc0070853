"""Writes plans and episodes straight into a forge, with a real git store and no sandbox: for what only reads them.

archive = Archive(tmp_path / "forge")
archive.plan("cache", 3)
archive.episode("cache/M1/run-1", turns=20, hints={14: 1})
"""

import json
from datetime import UTC, datetime, timedelta

import msgspec

from harnessforge.records.documents import write_yaml
from harnessforge.records.episode import EpisodeInfo, ForkPoint, Result, Seat
from harnessforge.records.files import write_bytes, write_json
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Message, Reply, Tool, ToolCall, Usage
from harnessforge.records.plan import Funnel, HintSources, Milestone, Plan, Proof, Rejected
from harnessforge.records.steps import Action, Hint, Step, TestStatus
from harnessforge.records.store import Store
from harnessforge.records.trajectory import Trajectory, total_usage
from harnessforge.records.verdict import Verdict
from harnessforge.settings.environment import EnvironmentSpec
from support.repos import tree

DATE = datetime(2025, 3, 1, tzinfo=UTC)
FEATURES = [
    "Expire entries after a time to live",
    "为缓存增加统计信息\N{FULLWIDTH COLON}命中率与容量",
    "Evict the least recently used entry",
    "Let a decorator take a lock",
    "Warm a cache from a mapping",
]
CORE = "".join(f"def helper_{n}(items):\n    return sorted(items)[:{n}]\n\n\n" for n in range(40))
BASH = Tool("bash", "Runs a command.", {"type": "object", "properties": {"command": {"type": "string"}}})
FAILURE = (
    "tests/test_core.py ..F\n\n=== FAILURES ===\n"
    + "".join(f"    cache[{n}] = load({n})\n" for n in range(24))
    + "E   KeyError: 'expired'\n\n=== short test summary info ===\n"
    "FAILED tests/test_core.py::test_expiry - KeyError: 'expired'\n=== 1 failed, 2 passed in 0.03s ===\n"
)


class Archive:
    """`extra` is put into every text that a person, a model or a repository could have written."""

    def __init__(self, directory, extra=""):
        self.forge, self.extra, self.time = Forge(directory), extra, DATE
        self.stores, self.proofs = {}, {}

    def plan(self, name, milestones=3):
        store = self.stores[name] = Store(self.forge.store_path(name), create=True)
        source, extra = CORE, self.extra
        end = store.commit(tree(store, {"cache/core.py": source}), "Start")
        plan = Plan(
            repo=f"example/{name}",
            license="MIT",
            base_version="1.0",
            target_version=f"2.0{extra}",
            funnel=Funnel(commits=341, free={"docs_only": 90}, candidates=120, tested=120, graded=46),
            milestones=[],
            rejected=[Rejected(commits=[end], title=f"Tidy imports{extra}", reason="no_failing_test", detail=extra)],
        )
        for number in range(1, milestones + 1):
            feature = FEATURES[(number - 1) % len(FEATURES)] + extra
            source += f"def feature_{number}(cache):\n    # {feature}\n    return cache.expire()\n\n\n"
            files = {"cache/core.py": source, f"tests/test_{number}.py": "def test_it():\n    assert feature()\n"}
            start, end = end, store.commit(tree(store, files, end), feature, [end])
            milestone = Milestone(
                id=f"M{number}",
                feature=feature,
                kind="feature",
                description=f"{feature}.\n\n## Interface\n\n- `cache.feature_{number}(cache)` calls `__delitem__`.",
                upstream_commits=[end],
                base_commit=start,
                verify_commit=end,
                source_lines=90 + number,
                estimated_turns=24,
                hint_sources=HintSources(issue_body=f"Entries outlive their time.{extra}", pr_files=["cache/core.py"]),
            )
            plan.milestones.append(milestone)
            proof = self.proofs[name, milestone.id] = Proof(
                fingerprint=plan.fingerprint(milestone),
                start=start,
                end=end,
                date=DATE,
                environment=EnvironmentSpec(),
                test_files=[f"tests/test_{number}.py"],
                targets=[f"tests/test_{number}.py::test_it[{case}{extra}]" for case in range(3)],
                guards=["tests/test_core.py::test_get"],
            )
            write_json(self.forge.proof_path(name, milestone.id), proof)
        write_yaml(self.forge.plan_path(name), plan)
        return self

    def episode(self, episode, status="success", turns=6, *, hints=None, price=0.01, origin="model", **info):
        """`episode` is NAME/MILESTONE/LABEL-N. `hints` gives levels by turn. A `status` of None leaves it running."""
        name, milestone, folder = episode.split("/")
        store, proof, hints = self.stores[name], self.proofs[name, milestone], hints or {}
        feature = FEATURES[(int(milestone[1:]) - 1) % len(FEATURES)] + self.extra
        label, task = folder.rpartition("-")[0], f"{feature}.\n\n## Interface\n\n- `expire()` calls `__delitem__`."
        prompt = (Message(role="system", content="You are a developer."), Message(role="user", content=task))
        self.time += timedelta(minutes=7)
        defaults = {
            "seat": Seat(dev="builtin", model=f"openai/{label}", origin=origin, prompt=prompt, tools=(BASH,)),
            "milestone_key": proof.key,
            "start_tree": store.tree_of(proof.start),
            "witness_tree": store.tree_of(proof.end),
            "mentor": "rules",
            "label": label,
            "feature": feature,
            "task": task,
            "targets": proof.targets,
        }
        about = EpisodeInfo(id=episode, repo=name, milestone_id=milestone, started=self.time, **defaults | info)
        trajectory = Trajectory(self.forge.trajectories_dir / episode)
        steps = list(self._steps(about, turns, status == "success", hints, price))
        write_json(trajectory.info_path, about)
        write_bytes(trajectory.steps_path, msgspec.json.Encoder().encode_lines(steps))
        if status:
            solved = status in ("success", "already_solved")
            outcomes = {test: "passed" if solved or not n else "failed" for n, test in enumerate(proof.targets)}
            failed = {test: f"KeyError{self.extra}" for test, outcome in outcomes.items() if outcome == "failed"}
            result = Result(
                status=status,
                reason={"success": "accepted", "stuck": "turn_limit"}.get(status, f"The endpoint is down{self.extra}"),
                total_turns=turns,
                max_hint_level=max(hints.values(), default=0),
                hints_received=len(hints),
                verdict=None if status == "error" else Verdict(passed=solved, targets=outcomes, messages=failed),
                final_tree=steps[-1].snapshot if steps else about.start_tree,
                usage=total_usage(usage for step in steps for usage in step.usages),
            )
            write_json(trajectory.result_path, result)
        return trajectory

    def fill(self, name):
        """A chain with a hinted success, its forks, a worse rollout, a clean solve, a STUCK and a running episode."""
        self.plan(name, 5)
        self.episode(f"{name}/M1/run-1", turns=14, hints={8: 1})
        self.episode(f"{name}/M1/run-2", "stuck", turns=12, hints={8: 1})
        for side, status, hints in (("hinted", "success", {8: 1}), ("unhinted", "stuck", {})):
            point = ForkPoint(episode=f"{name}/M1/run-1", turn=8, reason="hint", hint_level=hints.get(8))
            self.episode(f"{name}/M1/run-1.t8{side}", status, turns=12, hints=hints, parent=point, mentor="off")
        self.episode(f"{name}/M2/run-1", turns=6)
        self.episode(f"{name}/M2/run-2", "stuck", turns=2)
        self.episode(f"{name}/M3/run-1", "error", turns=2)
        self.episode(f"{name}/M4/run-1", None, turns=3)
        return self

    def _steps(self, about, turns, solved, hints, price):
        """A search and a read, then edits and failing tests in turn; a success ends on a pass and a submission."""
        store, snapshot, extra = self.stores[about.repo], about.start_tree, self.extra
        source = store.text(snapshot, "cache/core.py")
        for turn in range(1, turns + 1):
            more = {}
            if solved and turn == turns:
                kind, text, command, output = "submit", "That does it.", "", ""
                more = {"notice": "Accepted."}
            elif turn == 1:
                kind, text, command = "search", "First, find where entries are stored.", "grep -rn helper_1 cache"
                output = "cache/core.py:5:def helper_1(items):\n"
            elif turn == 2:
                kind, text, command, output = "read_file", "先读一下核心模块。", "cat cache/core.py", source
            elif turn % 2 and not (solved and turn == turns - 1):
                kind, text, command, output = "edit_file", "Try `expire` again.", f"python fix.py {turn}", ""
                code = f"{source}def expire(cache):\n    return cache.pop({turn})  # {about.label}{extra}\n"
                snapshot = tree(store, {"cache/core.py": code}, snapshot)
                more = {"files_touched": ("cache/core.py",)}
            else:
                passes = solved and turn == turns - 1
                kind, text, command = "run_test", "Run the tests.", "pytest -q"
                output = "3 passed in 0.02s\n" if passes else FAILURE
                more = {"exit_code": int(not passes), "test_status": TestStatus(passed=2 + passes, failed=1 - passes)}
            if turn in hints:
                content = f"Look at how entries are removed.{extra}"
                more["mentor_hint"] = Hint(level=hints[turn], content=content, source="docs", trigger="same_failure")
            tool, command = ("bash", command + extra) if command else ("submit", "")
            call = ToolCall(f"c{turn}", tool, json.dumps({"command": command} if command else {}))
            yield Step(
                repo=about.repo,
                milestone_id=about.milestone_id,
                milestone_desc=about.feature,
                turn_id=turn,
                timestamp=about.started + timedelta(seconds=turn),
                action=Action(type=kind, tool=tool, content=command, call_id=call.id),
                observation=output + extra,
                direction_change=turn - 1 in hints,
                token_usage=Usage(input=900 * turn, cached=800 * (turn - 1), output=120, cost=price),
                reply=Reply(text=text + extra, reasoning=extra, calls=(call,)),
                snapshot=snapshot,
                copied=bool(about.parent and turn <= about.parent.turn),
                **more,
            )
