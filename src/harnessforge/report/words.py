"""Numbers and outcomes as people read them, the same on a page, in Markdown and in the terminal."""

from datetime import UTC, datetime

UNKNOWN = "unknown"
NOTHING = "\N{EN DASH}"

OUTCOMES = {
    "solved": "Solved",
    **{f"l{level}": f"Solved with L{level}" for level in range(1, 6)},
    "stuck": "Stuck",
    "tampered": "Tampered",
    "already_solved": "Already solved",
    "error": "Error",
    "unfinished": "Unfinished",
    "unknown": "No label",
    "planned": "Not run",
}
MARKS = {
    **{outcome: outcome.upper() for outcome in OUTCOMES},
    **dict.fromkeys(("solved", "already_solved"), "\N{CHECK MARK}"),
    **dict.fromkeys(("stuck", "tampered"), "\N{MULTIPLICATION X}"),
    **dict.fromkeys(("planned", "unknown"), NOTHING),
    "error": "!",
    "unfinished": "\N{HORIZONTAL ELLIPSIS}",
}
"""Outcomes where there is no room for words. Colour is never the only sign."""
ACTIONS = {
    "search": "Search",
    "read_file": "Read",
    "edit_file": "Edit",
    "run_test": "Test",
    "submit": "Submit",
    "ask_mentor": "Ask",
    "other": "Other",
}
SPANS = {"stuck": ("stuck", "Stuck"), "dead_end": ("warn", "Dead end")}
"""The tone and the name of each."""
TURN_MARKS = {
    "moment": "Key moments",
    "changed": "Changed files",
    "failed": "Failed",
    "help": "Got help",
    "stuck": "Stuck",
    "dead_end": "Dead end",
    "direction": "Change of direction",
    "fork": "Forked",
}
FLAGS = {
    "attempt": "Whole attempts",
    "fork": "Forks",
    "stuck_point": "With a stuck point",
    "suspected": "Suspected memory",
    "high": "Graded high",
    "medium": "Graded medium",
    "low": "Graded low",
    "sft": "Gave an SFT row",
    "kept": "Kept in review",
    "dropped": "Dropped in review",
}
PAIR_KINDS = {
    "fork": "Two sides of a fork",
    "rollout": "Best against worst",
    "cross_model": "Model against model",
    "correction": "Fix against failed edit",
}
GRADES = {"high": "long, or a real recovery", "medium": "neither high nor low", "low": "easy, or suspected memory"}
MET = {True: "Met", False: "Not met", None: "Open"}
LEVELS = {0: "shown from the start", 1: "direction", 2: "module", 3: "files", 4: "code", 5: "written guidance"}
ORIGINS = {
    "scripted": "the replies were written in advance, not by a model at work",
    "replayed": "recorded replies were played again, with real commands and grading",
    "reference": "upstream's own change was applied, to check the chain",
    "imported": "another tool recorded the run",
}


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def number(value: float | None) -> str:
    return NOTHING if value is None else f"{value:,.1f}".removesuffix(".0")


def compact(value: float) -> str:
    """950, 12.3k, 4.1M."""
    for size, mark in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size * 0.99995:
            return number(value / size) + mark
    return f"{value:.0f}"


def percent(part: float | None, whole: float = 1) -> str:
    """Only none is 0%, and only all is 100%."""
    if part is None or not whole:
        return NOTHING
    share = part / whole
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def points(difference: float) -> str:
    """A difference between two rates."""
    return f"{round(100 * difference):+d} pts"


def score(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.2f}"


def money(cost: float | None) -> str:
    """An unknown price is never shown as zero, nor is a small one."""
    if cost is None:
        return UNKNOWN
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:,.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M}"


def spoken(name: str) -> str:
    """`turn_limit` as `turn limit`."""
    return name.replace("_", " ")
