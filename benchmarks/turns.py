"""A turn on the large tree, beside mini-swe-agent with Docker and with no sandbox.

All three get the same 100 commands from the same instant endpoint, and record their runs. The clock is the endpoint's,
from the first request to the one after the last command. For HarnessForge that includes the start of the sandbox and
every snapshot.
"""

import subprocess
import sys
import time
from functools import partial

from measure import faster, medians
from support.endpoint import Endpoint
from support.engine import TOOLS
from trees import IMAGE, chain_on, peers

TURNS = 100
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


def per_turn(bench, command, env):
    asked = []

    def script(request):
        asked.append(time.perf_counter())
        return bench.reply(request)

    with Endpoint(script) as endpoint:
        done = subprocess.run(command(endpoint), env=env, capture_output=True, text=True, check=False)
        # Each command's output must have come back: a turn that fails at once would look fast.
        worked = len(asked) == TURNS + 1 and "No such file" not in endpoint.requests[-1].text
    if done.returncode or not worked:
        sys.exit(f"A run failed after {len(asked)} requests:\n{done.stdout}{done.stderr}")
    return (asked[-1] - asked[0]) / TURNS


def rows(options, folder):
    bench, checkout = chain_on(options.large, folder), folder / "checkout"

    def mini(image, endpoint):
        arguments = [endpoint.url, TURNS + 1, folder / "record.json", checkout, image]
        return [str(TOOLS / "agents/venv/bin/python"), "-c", MINI, *map(str, arguments)]

    commands = {"ours": partial(bench.run, turns=TURNS + 1), "docker": partial(mini, IMAGE), "local": partial(mini, "")}
    quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "MSWEA_GLOBAL_CONFIG_DIR": str(folder / "mini")}
    with peers(bench, checkout) as docker:
        env = {**docker, **quiet, "OPENAI_API_KEY": "made-up"}
        times = medians({name: partial(per_turn, bench, one, env) for name, one in commands.items()}, options.repeats)
    work = f"A turn, on {bench.files:,} files"
    yield faster(work, times["ours"], "mini-swe-agent with Docker", times["docker"], 8)
    yield faster(work, times["ours"], "mini-swe-agent with no sandbox", times["local"], 2)
