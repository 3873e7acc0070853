"""Episode logs written directly, for what needs no sandbox: a turn is a step, or a list of steps for parallel calls."""

import json
from datetime import UTC, datetime

import msgspec

from harnessforge.records.episode import EpisodeInfo, Seat
from harnessforge.records.files import write_bytes, write_json
from harnessforge.records.messages import Message, Reply, Tool, ToolCall
from harnessforge.records.steps import Action, Hint, Step, TestStatus
from harnessforge.records.trajectory import Trajectory, summarise
from harnessforge.records.verdict import Verdict
from harnessforge.signals import action_type, paths_named, test_status

NOW = datetime(2025, 3, 1, tzinfo=UTC)
TOOLS = (
    Tool("bash", "Runs a command.", {"type": "object", "properties": {"command": {"type": "string"}}}),
    Tool("submit", "Submits.", {"type": "object", "properties": {}}),
)


def act(command, output="", code=0, *, tool="bash", touched=(), text="", reasoning="", hint=None, **fields):
    """`hint` is a level and a text."""
    paths = paths_named(command, lambda path: path.endswith(".py"))
    fields.setdefault("test_status", test_status(command, output))
    return Step(
        repo="shop",
        milestone_id="M1",
        milestone_desc="Discounts",
        turn_id=0,
        timestamp=NOW,
        action=Action(type=action_type(tool, command, touched), tool=tool, content=command, paths=paths),
        observation=output,
        exit_code=code,
        files_touched=tuple(touched),
        reply=Reply(text=text, reasoning=reasoning),
        mentor_hint=hint and Hint(level=hint[0], content=hint[1], source="plan", trigger="same_failure"),
        **fields,
    )


def read(path, output="pass\n", **fields):
    return act(f"cat {path}", output, **fields)


def edit(path="shop/core.py", code="x = 1", **fields):
    return act(f"echo '{code}' >> {path}", touched=[path], **fields)


def fail(error="AssertionError: assert 1 == 2", passed=3, command="pytest -q", seconds=0.1, **fields):
    output = f"E       {error}\nFAILED tests/test_a.py::test_a - {error}\n1 failed, {passed} passed in {seconds}s\n"
    return act(command, output, 1, **fields)


def ok(passed=4, command="pytest -q", **fields):
    return act(command, f"{passed} passed in 0.1s\n", **fields)


def submit(feedback=None, **fields):
    status = TestStatus(passed=int(not feedback), failed=int(bool(feedback)), source="verifier")
    return act("", tool="submit", feedback=feedback, test_status=status, **fields)


def numbered(*turns):
    steps = []
    for number, turn in enumerate(turns, 1):
        own = [msgspec.structs.replace(step, turn_id=number) for step in (turn if isinstance(turn, list) else [turn])]
        calls = []
        for index, step in enumerate(own):
            step.action = msgspec.structs.replace(step.action, call_id=f"c{number}_{index}")
            arguments = {"command": step.action.content} if step.action.tool == "bash" else {}
            calls.append(ToolCall(step.action.call_id, step.action.tool, json.dumps(arguments)))
        own[0].reply = msgspec.structs.replace(own[0].reply, calls=tuple(calls))
        for step in own[1:]:
            step.reply = None
        steps += own
    return steps


def record(forge, episode, *turns, status="success", task=None, model="openai/a", seat=None, **about):
    """Writes an episode. `status` None leaves it unfinished; `seat` and `about` are further fields of its info."""
    trajectory, steps = Trajectory(forge.trajectories_dir / episode), numbered(*turns)
    repo, milestone, _ = episode.split("/")
    prompt = (Message(role="system", content="Work."), Message(role="user", content=task or f"Do {repo} {milestone}."))
    who = Seat(dev="builtin", model=model, prompt=prompt, tools=TOOLS, **(seat or {}))
    about = {"label": "run", "mentor": "rules"} | about
    info = EpisodeInfo(id=episode, repo=repo, milestone_id=milestone, started=NOW, seat=who, **about)
    for step in steps:
        step.copied = bool(info.parent and step.turn_id <= info.parent.turn)
    write_json(trajectory.info_path, info)
    write_bytes(trajectory.steps_path, msgspec.json.Encoder().encode_lines(steps))
    if status:
        solved = status == "success"
        result = summarise(steps, Verdict(passed=solved, targets={"t": "passed" if solved else "failed"}))
        write_json(trajectory.result_path, msgspec.structs.replace(result, status=status))
    return trajectory


def commands(messages):
    calls = (call["function"] for message in messages for call in message.get("tool_calls", ()))
    return [json.loads(call["arguments"]).get("command", call["name"]) for call in calls]


def trained_turns(row):
    return [turn for turn, trained in zip(row.turns, row.trained, strict=True) if trained]


def outputs(forge):
    """Every file that `distill` wrote, with its bytes."""
    paths = [*forge.datasets_dir.rglob("*"), *forge.tasks_dir.glob("*")]
    return {path.relative_to(forge.root).as_posix(): path.read_bytes() for path in paths if path.is_file()}
