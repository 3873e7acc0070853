"""Harbor tasks: each milestone, each chain as one task of several steps, and each stuck point.

The agent's image is built from `environment/` alone. Tests run in a container of their own, built from `tests/`, which
gets only the agent's workspace.
"""

from collections.abc import Sequence
from itertools import groupby

import tomli_w

from harnessforge.distill.exporters.bundles import Bundle, Files, bundles
from harnessforge.distill.exporters.output import Output, placed, shipped
from harnessforge.distill.exporters.tasks import milestone_tasks, stuck_tasks
from harnessforge.records.messages import Json
from harnessforge.sandbox.protocol import WORKSPACE

_README = """# Tasks for Harbor

Written for Harbor 0.26. Each of these folders is a dataset:

    harbor run -p milestones -a oracle      # checks the tasks: every reward should be 1
    harbor run -p milestones -a AGENT -m MODEL
    harbor run -p stuck_points -a AGENT -m MODEL
    harbor run -p chains -a AGENT -m MODEL

A task holds all that it needs but its dependencies, which are installed when its image is built. It then has no
network, so use an agent that runs outside the container, or allow your endpoint's host in Harbor's options.

The reward is 1 if every target and guard passes, and else 0. A chain stops at its first failed step, and its reward
is the mean over the steps that were run. The tasks in `held_out/` are for evaluation.
"""
_CARRIED = (
    "\nYour earlier work is in the workspace, merged with what the maintainers have changed since. If the two "
    "conflicted, their version has taken the place of yours.\n"
)
_AGENT_SECONDS = 3600.0
_SETUP_SECONDS = 300.0


def write(output: Output) -> None:
    tasks = list(milestone_tasks(output))
    milestones = list(bundles(output, "milestones", tasks))
    for source, group in (
        ("milestones", milestones),
        ("stuck_points", bundles(output, "stuck_points", stuck_tasks(output, tasks))),
    ):
        for bundle in group:
            folder = placed(f"{source}/{bundle.task.id}", bundle.task.split)
            _write_environment(folder, bundle, bundle)
            _write_step(folder, bundle)
            output.write(f"{folder}/task.toml", tomli_w.dumps(_config(bundle, _about(bundle))))
            output.count(source, bundle.task.split)
    for _, stretch in groupby(milestones, key=lambda bundle: (bundle.task.chain, bundle.task.split)):
        if len(steps := list(stretch)) > 1:
            _write_chain(output, steps)
    output.write("README.md", _README)


def _write_files(output: Output, folder: str, files: Files) -> None:
    for name, content in files.items():
        output.write(f"{folder}/{name}", content)


def _write_environment(folder: str, bundle: Bundle, tools: Bundle) -> None:
    """The workspace of `bundle`, with the dependencies of `tools`."""
    dockerfile = tools.dockerfile("COPY . /opt/task", "RUN bash /opt/task/start.sh && rm -rf /opt/task")
    _write_files(bundle.output, f"{folder}/environment", bundle.environment() | {"Dockerfile": dockerfile})
    bundle.link_start(f"{folder}/environment")


def _write_step(folder: str, bundle: Bundle, note: str = "") -> None:
    output = bundle.output
    output.write(f"{folder}/instruction.md", bundle.instruction() + note)
    tests = {"Dockerfile": bundle.dockerfile("COPY . /tests"), "test.sh": shipped("test.sh").encode()}
    _write_files(output, f"{folder}/tests", bundle.grading() | tests)
    bundle.link_start(f"{folder}/tests")
    _write_files(output, f"{folder}/solution", bundle.solution())


def _write_chain(output: Output, steps: Sequence[Bundle]) -> None:
    first, last = steps[0].task, steps[-1].task
    folder = placed(f"chains/{first.id}-{last.milestone}", first.split)
    # The last step's dependencies take in those that the chain adds. Each step is graded with its own.
    _write_environment(folder, steps[0], steps[-1])
    for before, step in zip([None, *steps], steps, strict=False):
        step_folder = f"{folder}/steps/{step.task.milestone}"
        _write_step(step_folder, step, _CARRIED if before else "")
        if before:
            output.write(f"{step_folder}/workdir/setup.sh", shipped("setup.sh"))
            _write_files(output, f"{step_folder}/workdir/.next-step", step.transition(before.task))
            step.link_start(f"{step_folder}/workdir/.next-step")
    config = _config(steps[0], {"milestones": [step.task.milestone for step in steps]})
    config["steps"] = [{"name": step.task.milestone, "min_reward": 1.0} for step in steps]
    output.write(f"{folder}/task.toml", tomli_w.dumps(config))
    output.count("chains", first.split)


def _about(bundle: Bundle) -> Json:
    task = bundle.task
    about: Json = {"milestone": task.milestone, "targets": len(task.targets), "guards": len(task.guards)}
    if card := task.card:
        about |= {"rl_value": card.rl_value, "measured_difficulty": card.difficulty.level}
    if point := task.stuck_point:
        about |= {"episode": point.episode, "turn": point.turn}
    return about


def _config(bundle: Bundle, about: Json) -> Json:
    task, sandbox = bundle.task, bundle.output.forge.settings.sandbox
    source = {"chain": task.chain, "repo": task.plan.repo, "language": task.plan.language, "license": task.plan.license}
    return {
        "schema_version": "1.4",
        "artifacts": [{"source": WORKSPACE, "exclude": [".git"]}],
        "metadata": {key: value for key, value in (source | about).items() if value is not None},
        "agent": {"timeout_sec": _AGENT_SECONDS},
        "verifier": {"environment_mode": "separate", "timeout_sec": bundle.timeout + _SETUP_SECONDS},
        "environment": {
            "network_mode": "no-network",
            "workdir": WORKSPACE,
            "build_timeout_sec": 1800.0,
            "cpus": sandbox.cpus,
            "memory_mb": sandbox.memory_gb * 1024,
        },
    }
