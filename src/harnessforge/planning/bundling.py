"""Joins graded units into bundles of one theme, the closest pair first."""

import heapq
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

from harnessforge.planning.cutting import Bundle, Cutter, in_order
from harnessforge.planning.themes import ONE_TOPIC, RELATED, Themes
from harnessforge.planning.units import Unit
from harnessforge.settings.plan import PlanSettings


def size(units: Iterable[Unit]) -> int:
    return sum(unit.source.size for unit in units)


class Bundler:
    """Every arrangement that it passes through can be cut cleanly, and gives away no bundle's names at its start."""

    def __init__(self, history: Sequence[Unit], themes: Themes, cutter: Cutter, settings: PlanSettings) -> None:
        self.history, self.themes, self.cutter, self.settings = history, themes, cutter, settings

    def arrange(self, graded: Iterable[Unit], apart: Collection[Unit] = ()) -> list[Bundle]:
        """Every graded unit in exactly one bundle, large enough or not, in order. Those in `apart` stay alone."""
        bundles: set[Bundle] = {(unit,) for unit in graded}
        if self.settings.bundle:
            for threshold in (ONE_TOPIC, RELATED):
                self._join_all(bundles, threshold, apart)
        return sorted(bundles, key=lambda bundle: bundle[-1].position)

    def _join_all(self, bundles: set[Bundle], threshold: float, apart: Collection[Unit]) -> None:
        queue: list[tuple[float, list[list[int]], Bundle, Bundle]] = []

        def offer(one: Bundle, other: Bundle) -> None:
            large = sum(size(bundle) >= self.settings.min_lines for bundle in (one, other))
            # A bundle that is large enough takes in only its own topic, such as a follow-up fix.
            if large > (threshold == ONE_TOPIC) or one[0] in apart or other[0] in apart:
                return
            if (closeness := self.themes.closeness(one, other)) >= threshold:
                tie_break = sorted([unit.position for unit in bundle] for bundle in (one, other))
                heapq.heappush(queue, (-round(closeness, 9), tie_break, one, other))

        for pair in combinations(bundles, 2):
            offer(*pair)
        while queue:
            *_, one, other = heapq.heappop(queue)
            rest = bundles - {one, other}
            if len(rest) == len(bundles) - 2 and (joined := self._joined(one + other, rest)):
                bundles -= {one, other}
                bundles.add(joined)
                for bundle in rest:
                    offer(joined, bundle)

    def _joined(self, units: Bundle, rest: set[Bundle]) -> Bundle | None:
        """The units as one bundle, with the free units that build on them; None if that cannot be cut."""
        bundle = in_order(units)
        taken = {unit for other in rest for unit in other}
        while size(bundle) <= self.settings.max_lines and (users := self._users(bundle)):
            if any(unit in taken or unit.branch_merge for unit in users):
                return None
            bundle = in_order((*bundle, *users))
        if size(bundle) > self.settings.max_lines:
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
