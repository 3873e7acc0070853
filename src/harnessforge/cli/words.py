"""Short phrases that several commands print."""

from harnessforge.records.episode import Status
from harnessforge.records.messages import Usage
from harnessforge.report.words import counted, money


def cost(usage: Usage) -> str:
    return money(usage.cost)


def outcome(status: Status | None, turns: int, hint_level: int) -> str:
    word = {None: "unfinished", "stuck": "STUCK", "already_solved": "already solved"}.get(status, status)
    return f"{word}, {counted(turns, 'turn')}" + (f", hint L{hint_level}" if hint_level else "")
