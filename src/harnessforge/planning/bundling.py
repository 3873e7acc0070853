"""Joins graded units into bundles of one theme, the closest pair first, until they are large enough."""

import heapq
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from harnessforge.planning.cutting import Bundle, Cutter, asked_for, in_order
from harnessforge.planning.sizes import Extent, Grain, grains, measure, size, summed
from harnessforge.planning.themes import Bond, Themes
from harnessforge.planning.units import Unit
from harnessforge.settings.plan import PlanSettings

HALVED_FROM = 4


class Arrangement(NamedTuple):
    bundles: list[Bundle]
    """Every graded unit in exactly one, in order."""
    large: list[Bundle]
    """Those that can be milestones."""
    grain: Grain


class Barriers:
    """What may not be joined."""

    def __init__(self, alone: Iterable[Unit] = ()) -> None:
        self.alone = set(alone)
        self._halves: list[tuple[frozenset[Unit], frozenset[Unit]]] = []

    def take_apart(self, bundle: Bundle) -> None:
        """A long bundle is halved, so that one bad unit does not cost all the others."""
        if len(bundle) < HALVED_FROM:
            self.alone.update(bundle)
        else:
            middle = len(bundle) // 2
            self._halves.append((frozenset(bundle[:middle]), frozenset(bundle[middle:])))

    def allow(self, units: Collection[Unit]) -> bool:
        return self.alone.isdisjoint(units) and all(a.isdisjoint(units) or b.isdisjoint(units) for a, b in self._halves)


class Bundler:
    """Every arrangement that it passes through can be cut cleanly, and gives away no bundle's names at its start."""

    def __init__(
        self, history: Sequence[Unit], themes: Themes, cutter: Cutter, settings: PlanSettings, barriers: Barriers
    ) -> None:
        self.history, self.themes, self.cutter, self.settings = history, themes, cutter, settings
        self.barriers = barriers
        self._net: dict[Bundle, Extent | None] = {}

    def arrange(self, graded: Collection[Unit], wanted: int, *, mixed: bool = True, finer: bool = True) -> Arrangement:
        """The coarsest arrangement that has `wanted` large bundles, or else the first that has the most.

        A topic grows past the least size. Looser work is joined only up to it, so it never swallows a
        topic that could stand alone. Unrelated work is joined only if themes give too few, and `mixed` allows it.
        Sizes after the first are tried only if `finer` does.
        """
        tried = []
        for grain in grains(self.settings)[: None if finer else 1]:
            bundles: set[Bundle] = {(unit,) for unit in graded}
            for bonds in ((Bond.TOPIC, Bond.THEME), (Bond.NONE,))[: 1 + mixed]:
                for bond in bonds if self.settings.bundle else ():
                    self._join_all(bundles, bond, grain.grown if bond is Bond.TOPIC else grain)
                ordered = sorted(bundles, key=lambda bundle: bundle[-1].position)
                tried.append(Arrangement(ordered, [b for b in ordered if self._is_large(b, grain)], grain))
                if len(tried[-1].large) >= wanted:
                    return tried[-1]
        return max(tried, key=lambda arrangement: len(arrangement.large))

    def _is_large(self, bundle: Bundle, grain: Grain) -> bool:
        if not grain.admits(summed(asked_for(bundle))):
            return False
        if len(bundle) > 1 and bundle not in self._net:
            # Units that rewrite each other's lines come to less than their sum.
            cut = self.cutter.cut(bundle, ())
            store, ecosystem = self.cutter.store, self.cutter.ecosystem
            self._net[bundle] = cut and measure(store, ecosystem, cut.start, cut.end, len(bundle))
        return (net := self._net.get(bundle)) is None or grain.admits(net)

    def _join_all(self, bundles: set[Bundle], bond: Bond, grain: Grain) -> None:
        queue: list[tuple[float, list[list[int]], Bundle, Bundle]] = []
        large = {bundle for bundle in bundles if self._is_large(bundle, grain)}

        def offer(one: Bundle, other: Bundle) -> None:
            # A bundle that is large enough takes in only its own topic, such as a follow-up fix.
            if (one in large) + (other in large) > (bond is Bond.TOPIC) or not self.barriers.allow(one + other):
                return
            if (closeness := self.themes.closeness(one, other, bond)) is not None:
                tie_break = sorted([unit.position for unit in bundle] for bundle in (one, other))
                heapq.heappush(queue, (-round(closeness, 9), tie_break, one, other))

        for pair in combinations(bundles, 2):
            offer(*pair)
        while queue:
            *_, one, other = heapq.heappop(queue)
            if one in bundles and other in bundles and (joined := self._joined(one + other, bundles - {one, other})):
                bundles -= {one, other}
                if self._is_large(joined, grain):
                    large.add(joined)
                for bundle in bundles:
                    offer(joined, bundle)
                bundles.add(joined)

    def _joined(self, units: Bundle, rest: set[Bundle]) -> Bundle | None:
        """The units as one bundle, with the free units that build on them; None if that cannot be cut.

        Those must leave the start, which they would give away. No test grades them, so none may be work to ask for.
        """
        bundle = in_order(units)
        taken = {unit for other in rest for unit in other}
        while size(bundle) <= self.settings.max_lines and (users := self._users(bundle)):
            if any(unit in taken or unit.branch_merge or (unit.source.size and not unit.only_tidies) for unit in users):
                return None
            bundle = in_order((*bundle, *users))
        if size(bundle) > min(self.settings.max_lines, 2 * size(asked_for(bundle))):
            return None
        oldest, newest = bundle[0].position, bundle[-1].position
        affected = [bundle, *(other for other in rest if oldest < other[-1].position < newest)]
        return bundle if all(self.cutter.is_clean(other, [bundle, *rest]) for other in affected) else None

    def _users(self, bundle: Bundle) -> list[Unit]:
        """The units between the bundle's own that use a name that it has introduced by then."""
        names: set[str] = set()
        users = []
        for unit in self.history[bundle[0].position : bundle[-1].position]:
            if unit in bundle:
                names |= unit.introduced
            elif names and not names.isdisjoint(unit.mentioned):
                users.append(unit)
        return users
