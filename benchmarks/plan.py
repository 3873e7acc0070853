"""The cost of `plan` from an empty cache, and of the same command again, beside the plain way to find graded commits.

The plain way builds a fresh environment for each candidate commit, and runs the project's own test command once before
it and once after it, each time in a fresh sandbox. It is timed on an even sample of the candidates and scaled up, as if
it kept every job busy to the end. It proves no milestone and writes no task, which `plan` also does. Both sides run as
many jobs at once, and share uv's cache of downloads. CPU time counts every process, and holds on a busy machine.
"""

import argparse
import os
import sys
import time

from measure import Spent, faster, share, spent
from msgspec.structs import replace
from support.repos import command_line

from harnessforge.ecosystems import detect_ecosystem
from harnessforge.jobs import side_by_side
from harnessforge.planning.candidates import jobs
from harnessforge.planning.free import free_units
from harnessforge.planning.history import read_units
from harnessforge.planning.scope import resolve_scope
from harnessforge.planning.sources import open_source
from harnessforge.planning.units import Unit
from harnessforge.records.forge import Forge
from harnessforge.sandbox import Sandboxes
from harnessforge.sandbox.protocol import Snapshot

NAME = "bench"
_LONGEST_RUN = 240


def plain_way(forge: Forge, options: argparse.Namespace) -> tuple[Spent, str]:
    source = open_source(forge, str(options.small), NAME, from_ref=options.first, to_ref=options.last)
    scope, settings = resolve_scope(source, options.first, options.last, (), None), forge.settings
    store, ecosystem = source.store, detect_ecosystem(source.store, scope.last)
    units = read_units(store, ecosystem, scope.first, scope.last, settings.plan.years)
    free = free_units(units, settings.plan.max_lines)
    candidates = [unit for unit in units if unit not in free]
    sample = candidates[min(options.every, len(candidates)) // 2 :: options.every]
    sandboxes = Sandboxes(settings.sandbox)

    def test(unit: Unit) -> float:
        began, environment = time.monotonic(), ecosystem.resolve(store, unit.after, unit.date, settings.environment)
        # A setup command of its own keeps the environment from being shared with another commit's.
        runtime = ecosystem.runtime(replace(environment, setup=(*environment.setup, f"true {unit.after}")))
        for tree in (ecosystem.combine(store, unit.before, unit.after), unit.after):
            with sandboxes.open(store, runtime, Snapshot(tree), artifacts=ecosystem.artifacts) as sandbox:
                result = sandbox.run(ecosystem.test_command(environment), _LONGEST_RUN)
            if result.timed_out:  # Scaled up, one hang would flatter `plan`, which waits for every one.
                sys.exit(f"The tests hang at or before {unit.after}. Take another sample with --every.")
        if not ecosystem.test_counts(result.output):
            sys.exit(f"The plain way ran no tests at {unit.after}:\n{result.output[-2000:]}")
        return time.monotonic() - began

    began, scale = sum(os.times()[:4]), len(candidates) / len(sample)
    wall = sum(side_by_side(test, sample, jobs(settings))) / jobs(settings)
    cpu = sum(os.times()[:4]) - began
    return Spent(cpu * scale, wall * scale, 0), f"the plain way, from {len(sample)} of {len(candidates)} candidates"


def rows(options, folder):
    (folder / "forge").mkdir()
    (folder / "forge" / "harnessforge.toml").write_text("[github]\nenabled = false\n")
    span = ("--from", options.first, "--to", options.last)
    command = command_line("plan", options.small, "--name", NAME, *span, "--dir", folder / "forge")
    cold, again = (spent(command, HARNESSFORGE_CACHE=folder / "plan-cache") for _ in range(2))
    plain, peer = plain_way(Forge(folder / "forge"), options)
    yield faster(f"`plan` of {options.first}..{options.last}, cold (CPU)", cold.cpu, peer, plain.cpu, 3)
    yield faster("The same, by the clock", cold.wall, peer, plain.wall, 3)
    yield share("The same `plan` again (CPU)", again.cpu, cold.cpu, 0.05)
