"""What did not become a milestone, and why."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from harnessforge.errors import BuildError, ForgeError, InputError
from harnessforge.grading.proof import ENVIRONMENT_BROKEN, UnprovedError
from harnessforge.planning.bundling import Arrangement
from harnessforge.planning.cutting import Bundle
from harnessforge.planning.sizes import size, summed
from harnessforge.planning.sources.addresses import without_credentials
from harnessforge.planning.units import Unit
from harnessforge.records.plan import Rejected
from harnessforge.settings.plan import PlanSettings

TOO_SMALL, TOO_LARGE = "too small", "too large"
MAX_DETAIL = 400


class Rejections:
    def __init__(self) -> None:
        self.free: dict[str, int] = {}
        self._failed: dict[Bundle, UnprovedError] = {}
        self._unused: dict[Bundle, UnprovedError] = {}
        self._used: set[Unit] = set()

    def __contains__(self, bundle: Bundle) -> bool:
        return bundle in self._failed

    @property
    def may_pass(self) -> bool:
        """Whether a candidate was lost to a fault that another try might not meet."""
        return any(error.passing for error in self._failed.values())

    def add(self, bundle: Bundle, error: UnprovedError) -> None:
        self._failed[bundle] = error

    def note_free(self, free: Mapping[Unit, str]) -> None:
        """Counts free units, and lists those that a reader might have expected as milestones."""
        self.free = dict(Counter(free.values()).most_common())
        for unit, reason in free.items():
            if reason == TOO_LARGE or (reason == "reverted" and unit.paths("test")):
                self.add((unit,), UnprovedError(reason, f"{unit.source.size} source lines"))

    def note_arrangement(self, arranged: Arrangement, chain: Collection[Bundle]) -> None:
        """Lists the graded bundles that the latest arrangement leaves out."""
        self._used = {unit for bundle in chain for unit in bundle}
        self._unused = {
            bundle: UnprovedError("past the limit" if bundle in arranged.large else TOO_SMALL, _extent(bundle))
            for bundle in arranged.bundles
            if bundle not in chain
        }

    def records(self) -> list[Rejected]:
        dropped = sorted((self._failed | self._unused).items(), key=lambda item: item[0][-1].position)
        return [
            Rejected(
                commits=[commit[:12] for unit in bundle for commit in unit.commits],
                title="; ".join(unit.title for unit in bundle)[:MAX_DETAIL],
                reason=error.reason,
                detail=_portable(error.detail),
            )
            for bundle, error in dropped
            if not self._used.issuperset(bundle)
        ]

    def nothing_usable(self, units: int, settings: PlanSettings) -> ForgeError:
        """The error for a range with no milestone. Its advice follows what came nearest to being one."""
        errors = [*self._failed.values(), *self._unused.values()]
        counts = Counter(self.free) | Counter(error.reason for error in errors)
        tally = ", ".join(f"{reason}: {count}" for reason, count in counts.most_common())
        summary = f"The range has no usable milestone in its {units} commits" + (f" ({tally})." if tally else ".")
        if self._unused:
            largest = max(map(size, self._unused))
            return InputError(
                f"{summary} Widen it with --from, or give a lower --min-lines: the largest has {largest} lines."
            )
        if broken := [error for error in errors if error.reason == ENVIRONMENT_BROKEN]:
            return BuildError(
                f"{summary} Set [environment] in harnessforge.toml. The first to break:\n{broken[0].detail}"
            )
        raise_maximum = f", or raise --max-lines from {settings.max_lines}" if counts[TOO_LARGE] else ""
        return InputError(f"{summary} Choose a range with tested changes, with --from and --to{raise_maximum}.")


def _extent(bundle: Bundle) -> str:
    """Lines alone would not show why a longer change than some milestone is too small."""
    extent = summed(bundle)
    files = f"{extent.files} file{'s' * (extent.files != 1)}"
    return f"{extent.lines} source lines in {files}, at most {extent.turns} estimated turns"


def _portable(detail: str) -> str:
    """A short form of a log that holds no path of this machine and no credential."""
    text = re.sub(r"(?<![\w:/.\]])/(?:[^\s/'\"`]+/)+", "", without_credentials(" ".join(detail.split())))
    return text if len(text) <= MAX_DETAIL else f"{text[: MAX_DETAIL // 2]} ... {text[-MAX_DETAIL // 2 :]}"
