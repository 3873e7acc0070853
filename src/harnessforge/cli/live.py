"""Shows a run as it goes: a table that updates in a terminal, plain log lines anywhere else."""

import logging
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from harnessforge.cli.words import cost, outcome
from harnessforge.records.episode import EpisodeInfo, Result
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Usage
from harnessforge.records.steps import Step
from harnessforge.records.trajectory import summarise, total_usage
from harnessforge.rollout.supervisor import Person, Watcher

log = logging.getLogger(__name__)
COLUMNS = ("chain", "milestone", "episode", "turn", "hint", "tests", "tokens", "cost")


class LogLines(Watcher):
    """A line for each hint, failed submission and result, and for every tenth turn."""

    def stepped(self, info: EpisodeInfo, steps: Sequence[Step]) -> None:
        step = steps[-1]
        if step.feedback:
            log.info("%s turn %d: %s", info.id, step.turn_id, step.feedback.partition("\n")[0])
        if hint := step.mentor_hint:
            log.info("%s turn %d: hint L%d (%s)", info.id, step.turn_id, hint.level, hint.trigger.replace("_", " "))
        if step.reply and step.turn_id % 10 == 0:
            self.report_progress(info, steps)

    def report_progress(self, info: EpisodeInfo, steps: Sequence[Step]) -> None:
        cells = list(zip(COLUMNS, _cells(info, steps), strict=True))[3:]
        log.info("%s %s", info.id, ", ".join(f"{name} {cell}" for name, cell in cells))

    def ended(self, info: EpisodeInfo, result: Result) -> None:
        log.info("%s: %s", info.id, outcome(result.status, result.total_turns, result.max_hint_level))


class Board(LogLines):
    """One row for each open episode, above a line of totals."""

    def __init__(self) -> None:
        self.open: dict[str, tuple[EpisodeInfo, Sequence[Step]]] = {}
        self.results: list[Result] = []

    def stepped(self, info: EpisodeInfo, steps: Sequence[Step]) -> None:
        self.open[info.id] = info, steps
        super().stepped(info, steps)

    def report_progress(self, info: EpisodeInfo, steps: Sequence[Step]) -> None:
        pass

    def ended(self, info: EpisodeInfo, result: Result) -> None:
        self.open.pop(info.id, None)
        self.results.append(result)
        super().ended(info, result)

    def __rich__(self) -> Table:
        table, usages = Table(*COLUMNS, box=None, caption_justify="left"), [result.usage for result in self.results]
        for info, steps in list(self.open.values()):
            table.add_row(*map(Text, _cells(info, steps)))
            usages += [usage for step in steps for usage in step.usages]
        solved, spent = sum(result.status == "success" for result in self.results), total_usage(usages)
        table.caption = f"{len(self.results)} ended, {solved} solved, {_tokens(spent)} tokens, cost {cost(spent)}"
        return table


def _tokens(usage: Usage) -> str:
    return f"{usage.input + usage.output:,}"


def _cells(info: EpisodeInfo, steps: Sequence[Step]) -> list[str]:
    so_far = summarise(steps, None)
    tests = next((step.test_status for step in reversed(steps) if step.test_status), None)
    return [
        *info.id.split("/"),
        str(so_far.total_turns),
        f"L{so_far.max_hint_level}",
        f"{tests.passed}/{tests.passed + tests.failed}" if tests else "-",
        _tokens(so_far.usage),
        cost(so_far.usage),
    ]


@contextmanager
def watching(*, plain: bool = False) -> Iterator[Watcher]:
    if plain or not sys.stderr.isatty():
        yield LogLines()
        return
    board = Board()
    with Live(board, console=Console(stderr=True), transient=True, refresh_per_second=2):
        yield board


def person_for(forge: Forge) -> Person | None:
    return Terminal() if forge.settings.mentor.policy == "human" and sys.stdin.isatty() else None


class Terminal:
    """The person at the terminal, asked one question at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def __call__(self, question: str) -> str:
        with self._lock:
            # Recorded output must not be able to steer the terminal.
            print("".join(c for c in question if c.isprintable() or c in "\n\t"), end="", file=sys.stderr, flush=True)
            return sys.stdin.readline()
