"""Short phrases that several commands print."""

from harnessforge.records.episode import Status
from harnessforge.records.messages import Usage


def cost(usage: Usage) -> str:
    return "unknown" if usage.cost is None else f"${usage.cost:.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def outcome(status: Status | None, turns: int, hint_level: int) -> str:
    word = {None: "unfinished", "stuck": "STUCK", "already_solved": "already solved"}.get(status, status)
    return f"{word}, {counted(turns, 'turn')}" + (f", hint L{hint_level}" if hint_level else "")
