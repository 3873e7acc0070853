"""The real trainers, as `tests/heavy/trainers/setup.sh` installs them, run with no network but loopback."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
TOOLS = Path(os.environ.get("HARNESSFORGE_TEST_TOOLS") or Path.home() / ".cache/harnessforge-test-tools") / "trainers"
OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HARBOR_TELEMETRY": "0",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "RAY_USAGE_STATS_ENABLED": "0",
    "WANDB_MODE": "disabled",
    "TOKENIZERS_PARALLELISM": "false",
    "OMP_NUM_THREADS": "1",
}


@cache
def installed():
    """The tools' folder. Installs them on first use."""
    environment = {**os.environ, "VENV": sys.prefix}
    subprocess.run(["sh", "tests/heavy/trainers/setup.sh"], cwd=CHECKOUT, env=environment, check=True)
    return TOOLS


def run_offline(*command, home, tool="main", cwd=None, **variables):
    """The output of a command that must succeed. `tool` is `swift` for ms-swift, else `main`; its `python` is first."""
    home.mkdir(parents=True, exist_ok=True)
    path = os.pathsep.join([str(installed() / tool / "bin"), "/usr/local/bin", os.defpath])
    isolated = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", *map(str, command)]
    environment = {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", **OFFLINE, **variables}
    done = subprocess.run(isolated, env=environment, cwd=cwd or home, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{done.stdout[-3000:]}\n{done.stderr[-6000:]}"
    return done.stdout
