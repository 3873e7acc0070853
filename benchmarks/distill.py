"""`distill` beside `json.loads` on every line of the same made-up trajectories, by CPU time.

No snapshot is graded, since that time is the tests'.
"""

import shutil
import statistics
import sys

from madeup import made_up
from measure import Row, duration, memory, share, spent, under
from support.repos import command_line

LOADS = """import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).glob("trajectories/*/*/*/trajectory.jsonl"):
    for line in path.open("rb"):
        json.loads(line)
"""


def rows(options, folder):
    (chain, size), cache, rounds = made_up(folder / "forge", options.megabytes), folder / "distill-cache", []
    forge = chain.forge
    distill = command_line("distill", "--dir", forge.root, "--grading-seconds", 0)
    for repeat in range(options.long_repeats):
        for stale in (cache, forge.datasets_dir, forge.tasks_dir):
            shutil.rmtree(stale, ignore_errors=True)
        loads, cold = spent([sys.executable, "-c", LOADS, forge.root]), spent(distill, HARNESSFORGE_CACHE=cache)
        chain.add_episode(f"new.{repeat}")
        rounds.append((loads.cpu, cold.cpu, cold.megabytes, spent(distill, HARNESSFORGE_CACHE=cache).cpu))
    loads, cold, peak, again = map(statistics.median, zip(*rounds, strict=True))
    work, beside = f"`distill` of {size / 1e6:,.0f} MB (CPU)", f"`json.loads`: {duration(loads)}"
    yield Row(work, duration(cold), beside, f"{cold / loads:.1f}x", "within 5x", cold <= 5 * loads)
    yield under("Its peak memory", peak, 300, memory)
    yield share("`distill` after one new episode (CPU)", again, cold, 0.1)
