"""Each milestone as a SWE-bench instance, with the build context of its image."""

import base64
import json
import shlex

from harnessforge.distill.exporters.bundles import START, Bundle, archive, bundles, plain_id
from harnessforge.distill.exporters.output import SPLITS, Output, placed
from harnessforge.distill.exporters.tasks import milestone_tasks
from harnessforge.records.cards import Split
from harnessforge.records.files import digest
from harnessforge.records.messages import Json
from harnessforge.sandbox.protocol import WORKSPACE

_README = """# Instances for SWE-bench's harness

Written for swebench 5.0. Build the images first, since the harness builds none:

    ./build.sh
    python -m swebench.harness.run_evaluation -d instances.jsonl -p gold -id check   # all should be resolved
    python -m swebench.harness.run_evaluation -d instances.jsonl -p PREDICTIONS.jsonl -id RUN

An image holds the start and its dependencies. Tests and solutions are only in `instances.jsonl`, so show an agent no
more of a row than `problem_statement`. `base_commit` is the one commit in the image, not one of upstream's. Run agents
with no network, or they can download the answer. The instances in `held_out/` are for evaluation.
"""
_KEPT_START = f"/opt/task/{START}"
# The harness applies patches at /testbed.
_DOCKERFILE_END = ("COPY . /opt/task", f"RUN bash /opt/task/start.sh && ln -s {WORKSPACE} /testbed")


def write(output: Output) -> None:
    rows: dict[Split, list[Json]] = {split: [] for split in SPLITS}
    builds = ["#!/bin/sh", "set -eu", 'cd "$(dirname "$0")"']
    for bundle in bundles(output, "milestones", milestone_tasks(output)):
        task = bundle.task
        try:
            row = _row(bundle)
        except UnicodeDecodeError:
            output.count("milestones", task.split, "patch_not_utf8")
            continue
        context = placed(f"images/{task.id}", task.split)
        for name, content in (bundle.environment() | {"Dockerfile": bundle.dockerfile(*_DOCKERFILE_END)}).items():
            output.write(f"{context}/{name}", content)
        bundle.link_start(context)
        builds.append(shlex.join(["docker", "build", "-t", row["image"], context]))
        rows[task.split].append(row)
        output.count("milestones", task.split)
    for split in SPLITS:
        output.write_lines(placed("instances.jsonl", split), rows[split])
    output.write("build.sh", "\n".join([*builds, ""]))
    output.write("README.md", _README)


def _row(bundle: Bundle) -> Json:
    task, commit = bundle.task, bundle.start_commit()
    return {
        "instance_id": task.id,
        "repo": task.plan.repo,
        "base_commit": commit,
        "patch": bundle.solution_patch().decode(),
        "test_patch": bundle.tests_patch().decode(errors="replace"),
        "problem_statement": bundle.instruction(),
        "hints_text": "",
        "created_at": task.proof.date.isoformat() if task.proof.date else "",
        "version": task.milestone,
        "FAIL_TO_PASS": json.dumps(list(map(plain_id, task.targets))),
        "PASS_TO_PASS": json.dumps(list(map(plain_id, task.guards))),
        "environment_setup_commit": commit,
        # Under `localhost`, an image that was not built is never pulled from a stranger's namespace.
        "image": f"localhost/harnessforge-task:{digest(commit, bundle.dockerfile(*_DOCKERFILE_END).decode())}",
        "eval_script": _eval_script(bundle),
        # Of the harness's parsers, this one takes any id whole, spaces and all.
        "log_parser": "parse_log_jest_json",
        "eval_type": "pass_and_fail",
    }


def _eval_script(bundle: Bundle) -> str:
    packed = archive((name, 0o100644, content) for name, content in bundle.grading().items())
    lines = [
        "#!/bin/bash",
        "set +x",
        'here="$(mktemp -d)"',
        "base64 -d <<'END-OF-FILES' | tar --no-same-owner -xzC \"$here\"",
        base64.encodebytes(packed).decode().rstrip(),
        "END-OF-FILES",
        f'results="$(bash "$here/grade.sh" {_KEPT_START})"',
        "echo '>>>>> Start Test Output'",
        'echo "$results"',
        "echo '>>>>> End Test Output'",
    ]
    return "\n".join([*lines, ""])
