"""Stage 1 on one page: from a range of history to a chain of proved milestones.

1. Read the main line as units (`history`), and set the free ones aside (`free`). The rest are candidates.
2. Rank the candidates without running anything (`Unit.rank`), so that a limit tests only the best.
3. Grade them: a unit is graded if some test fails before it and passes after it (`candidates`).
4. Bundle the graded units by theme, as coarsely as the range allows (`themes`, `sizes`, `bundling`). A bundle that
   stays too small is left free.
5. Cut each bundle's start and end out of history by reverts (`cutting`), and refuse a start that leaks (`leaks`).
6. Prove each cut by running the tests (`grading.proof`, `guards`), and have its task written (`writing`).

`publishing` then writes the result to the forge directory. Test runs are cached, so a second pass costs little.
"""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harnessforge.errors import BuildError, InputError
from harnessforge.grading import Grader
from harnessforge.grading.proof import ENVIRONMENT_BROKEN, FLAKY, NO_FAILING_TEST, START_BROKEN, UnprovedError, without
from harnessforge.jobs import side_by_side
from harnessforge.planning.bundling import Arrangement, Barriers, Bundler
from harnessforge.planning.candidates import fails_among_older_tests, grade_units, jobs, refuse_thin_tests
from harnessforge.planning.cutting import Bundle, Cut, Cutter, in_order, postponed
from harnessforge.planning.free import free_units
from harnessforge.planning.history import read_units
from harnessforge.planning.milestones import Descriptions, Proved, prove_bundle
from harnessforge.planning.rejections import Rejections
from harnessforge.planning.scope import Scope, pinned_units
from harnessforge.planning.sizes import grains, size
from harnessforge.planning.themes import Themes
from harnessforge.planning.units import Unit
from harnessforge.planning.writing import Writer
from harnessforge.records.plan import Funnel, Proof
from harnessforge.settings import Settings

log = logging.getLogger(__name__)

MIXED_AFTER, FINER_AFTER = 4, 10
"""Under a limit, the candidates that are tested for each milestone before mixed ones will do, and smaller ones."""


class Mined(NamedTuple):
    chain: list[Proved]
    rejections: Rejections
    funnel: Funnel
    base: str
    """The commit that the range starts from."""


class Tried(NamedTuple):
    cut: Cut
    proof: Proof
    repeats: int


class Planner:
    def __init__(self, grader: Grader, writer: Writer, settings: Settings, scope: Scope) -> None:
        self.grader, self.writer, self.settings, self.scope = grader, writer, settings, scope
        self.history = read_units(grader.store, grader.ecosystem, scope.first, scope.last, settings.plan.years)
        self.pinned = pinned_units(self.history, scope.pins)
        self.cutter = Cutter(grader.store, grader.ecosystem)
        self.rejections = Rejections()
        self.targets: dict[Unit, list[str]] = {}
        """The graded units."""
        self.barriers = Barriers(self.pinned)
        self.proved: dict[Bundle, Tried] = {}
        self.written = Descriptions(writer, grader)

    def mine(self) -> Mined:
        """Raises `InputError` if the range holds no milestone, or a pinned commit cannot be one."""
        free = {} if self.scope.only_pins else free_units(self.history, self.settings.plan.max_lines)
        free = {unit: reason for unit, reason in free.items() if unit not in self.pinned}
        self.rejections.note_free(free)
        others = [] if self.scope.only_pins else [u for u in self.history if u not in free and u not in self.pinned]
        candidates = self.pinned + sorted(others, key=lambda unit: -unit.rank)
        log.info("%d units of history, %d candidates", len(self.history), len(candidates))

        limit = max(self.scope.limit or 0, len(self.pinned)) or len(candidates)
        chain: dict[Bundle, Proved] = {}
        tested = 0
        while len(chain) < limit and tested < len(candidates):
            batch = candidates[tested : tested + max(2 * (limit - len(chain)), tested // 2)]
            tested += len(batch)
            self._grade(batch)
            mixed, finer = (tested >= min(len(candidates), each * limit) for each in (MIXED_AFTER, FINER_AFTER))
            chain = self._chain(limit, mixed=mixed, finer=finer)
        if not chain:
            raise self.rejections.nothing_usable(len(self.history), self.settings.plan)

        funnel = Funnel(
            commits=sum(len(unit.commits) for unit in self.history),
            free=self.rejections.free,
            candidates=len(candidates),
            tested=tested,
            graded=len(self.targets),
            graded_lines=size(self.targets),
            covered_lines=size(unit for bundle in chain for unit in bundle if unit in self.targets),
        )
        return Mined(list(chain.values()), self.rejections, funnel, self.history[0].before)

    def _grade(self, units: Sequence[Unit]) -> None:
        log.info("Testing %d candidates", len(units))
        for unit, found in grade_units(self.grader, units, self.pinned, self.settings).items():
            if isinstance(found, UnprovedError):
                self._reject((unit,), found)
            else:
                self.targets[unit] = found

    def _chain(self, limit: int, *, mixed: bool, finer: bool) -> dict[Bundle, Proved]:
        """The best bundles of the units graded so far. A bundle that fails is taken apart, and the rest cut anew.

        Unless `finer`, it gives nothing but a full chain of the coarsest size.
        """
        themes = Themes(self.targets, self._suggested())
        bundler = Bundler(self.history, themes, self.cutter, self.settings.plan, self.barriers)
        while True:
            graded = [unit for unit in self.targets if (unit,) not in self.rejections]
            arranged = bundler.arrange(graded, min(limit, self.settings.plan.chain), mixed=mixed, finer=finer)
            chosen = self._best(arranged, limit)
            if len(chosen) < limit and not finer:
                return {}
            # One bundle that fails can change the others' cuts, so no run is repeated until all have held once.
            for repeats in sorted({1, self.settings.plan.repeats}):
                proofs = self._prove(chosen, arranged.bundles, repeats)
                chain = self._describe(proofs, themes) if len(proofs) == len(chosen) else {}
                if len(chain) < len(chosen):
                    break
            else:
                self.rejections.note_arrangement(arranged, chain)
                if not self.scope.only_pins and arranged.grain != grains(self.settings.plan)[0]:
                    log.info("This range has too few large milestones, so they are cut finer. A wider one may not.")
                return chain

    def _suggested(self) -> list[list[Unit]]:
        units = {unit.after: unit for unit in in_order(self.targets)}
        groups = self.writer.suggest_bundles(list(units)) if self.settings.plan.bundle and len(units) > 1 else []
        return [[units[commit] for commit in group] for group in groups]

    def _best(self, arranged: Arrangement, limit: int) -> list[Bundle]:
        large = [bundle for bundle in arranged.bundles if bundle[0] in self.pinned or bundle in arranged.large]
        best = sorted(large, key=lambda bundle: (bundle[0] not in self.pinned, -max(unit.rank for unit in bundle)))
        return [bundle for bundle in large if bundle in best[:limit]]

    def _prove(self, chosen: Sequence[Bundle], bundles: Sequence[Bundle], repeats: int) -> dict[Bundle, Proof]:
        """The proofs of those that have one. A proof from an earlier arrangement stands if its cut still suits."""
        self.proved = {bundle: tried for bundle, tried in self.proved.items() if tried.cut.suits(bundle, chosen)}

        def prove(bundle: Bundle) -> UnprovedError | None:
            earlier = self.proved.pop(bundle, None)
            log.info(
                "%s %.70s (%d source lines)", "Repeating" if earlier else "Proving", bundle[-1].title, size(bundle)
            )
            # Bundling made sure of a clean cut among all the bundles. One among the chosen alone reverts less.
            cut = earlier.cut if earlier else self.cutter.cut(bundle, chosen) or self.cutter.cut(bundle, bundles)
            try:
                if cut is None:
                    raise UnprovedError("cannot be cut", "a revert conflicts with later work")
                self.proved[bundle] = Tried(
                    cut, prove_bundle(self.grader, bundle, cut, self.settings, repeats), repeats
                )
            except UnprovedError as error:
                log.info("  Not proved: %.70s: %.200s", bundle[-1].title, error)
                return error
            return None

        waiting = [bundle for bundle in chosen if bundle not in self.proved or self.proved[bundle].repeats < repeats]
        for bundle, error in zip(waiting, side_by_side(prove, waiting, jobs(self.settings)), strict=True):
            if error and not self._blame_the_cut(bundle, error, chosen):
                self._reject(bundle, error)
        return {bundle: self.proved[bundle].proof for bundle in chosen if bundle in self.proved}

    def _blame_the_cut(self, bundle: Bundle, error: UnprovedError, chosen: Sequence[Bundle]) -> bool:
        """A lone unit was graded where it stands, so if it now breaks, it needs some work that the cut put off."""
        if len(bundle) > 1 or error.passing or error.reason not in (ENVIRONMENT_BROKEN, NO_FAILING_TEST, START_BROKEN):
            return False
        files = {*bundle[0].paths("source"), *bundle[0].paths("test")}
        put_off = [
            unit for unit in postponed(bundle, chosen) if unit in self.targets and unit not in self.barriers.alone
        ]
        suspects = {unit for unit in put_off if any(change.path in files for change in unit.changes)}
        self.barriers.alone |= suspects
        return bool(suspects)

    def _describe(self, proofs: dict[Bundle, Proof], themes: Themes) -> dict[Bundle, Proved]:
        # A few runs can miss a rare flake, so one that showed in any proof is graded in none.
        flaky = {test: why for proof in proofs.values() for test, why in proof.ungraded.items() if why == FLAKY}
        chain = {}
        for bundle, proof in proofs.items():
            try:
                steady, one_topic = without(proof, flaky), themes.on_one_topic(bundle)
                described = self.written.describe(bundle, steady, one_topic=one_topic)
                kept = described.proof.targets
                if len(bundle) > 1 and (unchecked := self._unchecked(bundle, proof, kept, flaky)):
                    self.barriers.alone |= unchecked
                    continue
                if bundle[0] not in self.pinned:
                    new = len(kept) - len(described.proof.import_targets)
                    refuse_thin_tests(described.milestone.source_lines or 0, new)
                chain[bundle] = described
            except UnprovedError as error:
                self._reject(bundle, error)
        return chain

    def _unchecked(self, bundle: Bundle, proof: Proof, kept: Sequence[str], flaky: Iterable[str]) -> set[Unit]:
        """The units whose own targets proved flaky, unfair or none. A Dev would be asked for work, and pass without."""
        lost = {*proof.targets, *flaky}
        own = {unit: set(self.targets.get(unit, ())) for unit in bundle}
        bare = {unit: tests for unit, tests in own.items() if tests.isdisjoint(kept)}
        # The test of a fix for the bundle's own fault is a guard too, but it did fail before that fix.
        doubted = [unit for unit, tests in bare.items() if tests.intersection(proof.guards)]
        unfounded = {unit for unit in doubted if not fails_among_older_tests(self.grader, unit, self.settings)}
        return unfounded | {unit for unit, tests in bare.items() if tests & lost}

    def _reject(self, bundle: Bundle, error: UnprovedError) -> None:
        if bundle[0] in self.pinned:
            refusal = f"--commit {bundle[0].after[:10]} cannot be a milestone: {error}"
            if error.reason == ENVIRONMENT_BROKEN:
                raise BuildError(f"{refusal}\nSet [environment] in harnessforge.toml.")
            raise InputError(f"{refusal}. Pin another commit.")
        self.rejections.add(bundle, error)
        self.barriers.take_apart(bundle)
