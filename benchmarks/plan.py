"""The cost of `plan` from an empty cache, and of the same command again, beside the plain way to find graded commits.

The plain way builds a fresh environment for each candidate commit, and runs the whole suite before and after it, once.
It is measured on a sample of the candidates and scaled up. It proves no milestone, which `plan` also does. Both sides
run as many jobs at once, and share uv's cache of downloads. CPU time counts every process, and holds on a busy machine.
"""

import argparse
import os

from measure import faster, share, spent
from msgspec.structs import replace
from support.repos import command_line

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

NAME = "bench"


def plain_way(forge: Forge, options: argparse.Namespace) -> tuple[float, str]:
    source = open_source(forge, str(options.small), NAME, from_ref=options.first, to_ref=options.last)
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

    began = sum(os.times()[:4])
    side_by_side(test, sample, jobs(forge.settings))
    cpu = sum(os.times()[:4]) - began
    return cpu * len(candidates) / len(sample), f"the plain way, from {len(sample)} of {len(candidates)} candidates"


def rows(options, folder):
    (folder / "forge").mkdir()
    (folder / "forge" / "harnessforge.toml").write_text("[github]\nenabled = false\n")
    span = ("--from", options.first, "--to", options.last)
    command = command_line("plan", options.small, "--name", NAME, *span, "--dir", folder / "forge")
    cold, again = (spent(command, HARNESSFORGE_CACHE=folder / "plan-cache").cpu for _ in range(2))
    plain, peer = plain_way(Forge(folder / "forge"), options)
    yield faster(f"`plan` of {options.first}..{options.last}, cold (CPU)", cold, peer, plain, 3)
    yield share("The same `plan` again (CPU)", again, cold, 0.05)
