"""The cost of `plan` from an empty cache, and of the same command again, beside the plain way to find graded commits.

    python benchmarks/plan.py REPOSITORY --from REF --to REF [--every 8] [--dir DIR]

The plain way builds a fresh environment for each candidate commit, and runs the whole suite before and after it, once.
It is measured on every eighth candidate and scaled up. It proves no milestone, which `plan` also does. Both sides run
as many jobs at once, and share uv's cache of downloads. CPU time counts every process, and holds on a busy machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from harnessforge.ecosystems import detect_ecosystem
from harnessforge.grading import Grader
from harnessforge.jobs import side_by_side
from harnessforge.planning.candidates import jobs
from harnessforge.planning.free import free_units
from harnessforge.planning.history import read_units
from harnessforge.planning.scope import resolve_scope
from harnessforge.planning.sources import open_source
from harnessforge.planning.units import Unit
from harnessforge.records.forge import Forge


def measured(work: Callable[[], object]) -> tuple[float, float]:
    """CPU seconds and wall seconds."""
    cpu, wall = sum(os.times()[:4]), time.perf_counter()
    work()
    return sum(os.times()[:4]) - cpu, time.perf_counter() - wall


def plain_way(forge: Forge, options: argparse.Namespace) -> tuple[float, float]:
    source = open_source(forge, options.repository, options.name, from_ref=options.first, to_ref=options.last)
    scope = resolve_scope(source, options.first, options.last, (), None)
    store, ecosystem = source.store, detect_ecosystem(source.store, scope.last)
    units = read_units(store, ecosystem, scope.first, scope.last, forge.settings.plan.years)
    free = free_units(units, forge.settings.plan.max_lines)
    candidates = [unit for unit in units if unit not in free]
    sample = candidates[options.every // 2 :: options.every]
    grader = Grader.for_chain(forge, source.name, ecosystem.language)

    def test(unit: Unit) -> None:
        environment = ecosystem.resolve(store, unit.after, unit.date, forge.settings.environment)
        # A setup command of its own keeps the environment from being shared with another commit's.
        fresh = replace(environment, setup=(*environment.setup, f"true {unit.after}"))
        for tree in (ecosystem.combine(store, unit.before, unit.after), unit.after):
            grader.run(tree, fresh, ecosystem.test_files(store, unit.after))

    cpu, wall = measured(lambda: side_by_side(test, sample, jobs(forge.settings)))
    print(f"The plain way was measured on {len(sample)} of {len(candidates)} candidates.")
    return cpu * len(candidates) / len(sample), wall * len(candidates) / len(sample)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository")
    parser.add_argument("--from", dest="first", required=True)
    parser.add_argument("--to", dest="last", required=True)
    parser.add_argument("--every", type=int, default=8)
    parser.add_argument("--name", default="bench")
    parser.add_argument("--dir", type=Path, help="Keep the forge and both caches here. It must not exist yet.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = options.dir or Path(scratch)
        (root / "forge").mkdir(parents=True)
        (root / "forge" / "harnessforge.toml").write_text("[github]\nenabled = false\n")
        command = [sys.executable, "-m", "harnessforge", "plan", options.repository, "--name", options.name]
        command += ["--from", options.first, "--to", options.last, "--dir", str(root / "forge")]
        os.environ["HARNESSFORGE_CACHE"] = str(root / "cache")
        cold, again = (measured(lambda: subprocess.run(command, check=True)) for _ in range(2))
        os.environ["HARNESSFORGE_CACHE"] = str(root / "plain-cache")
        plain = plain_way(Forge(root / "forge"), options)
    for clock, name in enumerate(("CPU", "wall")):
        print(
            f"plan, {name}: cold {cold[clock]:.0f} s, the plain way {plain[clock]:.0f} s, "
            f"{plain[clock] / cold[clock]:.1f}x faster (goal 3x); "
            f"again {again[clock]:.1f} s, {again[clock] / cold[clock]:.1%} of the first (goal under 5%)"
        )


if __name__ == "__main__":
    main()
