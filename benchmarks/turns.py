"""The cost of a turn on a real tree, beside mini-swe-agent with Docker and with no sandbox.

    python benchmarks/turns.py REPOSITORY [--ref REF] [--repeats 5]

All three get the same 100 commands, one in five an edit, from the same instant endpoint, and record their runs. The
clock is the endpoint's, from the first request to the one after the last command. For HarnessForge that includes the
start of the sandbox and every snapshot. Needs root, and the setup.sh of tests/heavy/docker and tests/heavy/agents.
"""

import itertools
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

from peers import IMAGE, Bench, medians, options, prepared, print_row
from support.endpoint import Endpoint, bash
from support.engine import TOOLS
from support.repos import command_line

TURNS = 100
COMMANDS = ("sed -n 1,40p {}", "grep -n -m 20 import {}", "wc -l {}", "ls $(dirname {})", "echo '# {edit}' >> {}")
MINI = """
import subprocess, sys
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.docker import DockerEnvironment
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

url, turns, record, folder, image = sys.argv[1:]
model = LitellmModel(model_name="openai/scripted", model_kwargs={"api_base": url}, cost_tracking="ignore_errors")
shell = DockerEnvironment(image=image, cwd="/workspace") if image else LocalEnvironment(cwd=folder)
prompts = {"system_template": "You are a programmer.", "instance_template": "{{task}}"}
DefaultAgent(model, shell, step_limit=int(turns), output_path=record, **prompts).run("Add discounts.")
if image:
    subprocess.run(["docker", "rm", "-f", shell.container_id], check=True)
    shell.container_id = None
"""


def per_turn(bench: Bench, command: Callable[[Endpoint], list[str]]) -> float:
    asked = []

    def script(request):
        asked.append(time.perf_counter())
        path = shlex.quote(bench.sources[request.turn % len(bench.sources)])
        return bash(COMMANDS[request.turn % len(COMMANDS)].format(path, edit=time.time_ns()))

    quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "MSWEA_GLOBAL_CONFIG_DIR": str(bench.checkout.parent / "mini")}
    with Endpoint(script) as endpoint:
        env = {**bench.env, **quiet, "OPENAI_API_KEY": "made-up"}
        done = subprocess.run(command(endpoint), env=env, capture_output=True, text=True, check=False)
        # Each command's output must have come back: a turn that fails at once would look fast.
        worked = len(asked) == TURNS + 1 and "No such file" not in endpoint.requests[-1].text
    if done.returncode or not worked:
        sys.exit(f"A run failed after {len(asked)} requests:\n{done.stdout}{done.stderr}")
    return (asked[-1] - asked[0]) / TURNS


def main() -> None:
    given, labels = options(__doc__, repeats=5), itertools.count()
    with prepared(given.repository, given.ref) as bench:

        def ours(endpoint: Endpoint) -> list[str]:
            run = ["run", "shop", "--dir", bench.forge.root, "--label", next(labels), "--max-turns", TURNS + 1]
            return command_line(*run, *endpoint.options())

        def mini(image: str, endpoint: Endpoint) -> list[str]:
            arguments = [endpoint.url, TURNS + 1, bench.checkout.parent / "record.json", bench.checkout, image]
            return [str(TOOLS / "agents/venv/bin/python"), "-c", MINI, *map(str, arguments)]

        commands = {"ours": ours, "docker": partial(mini, IMAGE), "local": partial(mini, "")}
        times = medians({name: partial(per_turn, bench, command) for name, command in commands.items()}, given.repeats)
    print_row("a turn", times["ours"], "mini-swe-agent with Docker", times["docker"], 8)
    print_row("a turn", times["ours"], "mini-swe-agent with no sandbox", times["local"], 2)


if __name__ == "__main__":
    main()
