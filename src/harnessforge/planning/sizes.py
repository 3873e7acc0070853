"""How much work a change is, and how much of it makes a milestone."""

from bisect import bisect_right
from typing import NamedTuple

from harnessforge.ecosystems.protocol import Ecosystem
from harnessforge.planning.lines import code_in, code_lines
from harnessforge.records.store import Store
from harnessforge.settings.plan import PlanSettings

LEAST_TURNS = 3
"""Any task takes a look, an edit and a submission."""
LINES_A_TURN = 70
FILES_A_TURN = 2.5
FINER_BY = 1.4


class Extent(NamedTuple):
    """Added plus removed lines of source code, and the files that they are in."""

    lines: int
    files: int

    @property
    def work(self) -> float:
        """The turns that a capable model needs beyond the least. `docs/trials.md` has the runs behind the rates."""
        return self.lines / LINES_A_TURN + max(self.files - 1, 0) / FILES_A_TURN

    @property
    def turns(self) -> int:
        return LEAST_TURNS + round(self.work)

    @property
    def difficulty(self) -> int:
        """From 1 to 5."""
        return 1 + bisect_right((6, 10, 15, 25), self.turns)


class Grain(NamedTuple):
    """The least that a milestone may be, in lines or else in work."""

    lines: int = 0
    work: float = 0

    def share(self, extent: Extent) -> float:
        return extent.lines / self.lines if self.lines else extent.work / self.work

    def admits(self, extent: Extent) -> bool:
        return self.share(extent) >= 1


def grains(settings: PlanSettings) -> list[Grain]:
    """The sizes to try, coarsest first. A size that the user gave in lines is the only one."""
    if settings.min_lines:
        return [Grain(lines=settings.min_lines)]
    # Bundles need room to grow past the least size without passing the greatest.
    work = min(settings.turns - LEAST_TURNS, Extent(settings.max_lines, 1).work * 2 / 3)
    found = [Grain(work=work)]
    while (work := work / FINER_BY) >= 1 / 4:
        found.append(Grain(work=work))
    return found


def measure(store: Store, ecosystem: Ecosystem, start: str, end: str) -> Extent:
    is_source = code_in(ecosystem, "source")
    changes = [change for change in store.changes(start, end) if is_source(change.path)]
    return Extent(code_lines(store, ecosystem, changes, "source").size, len(changes))
