"""Tells, without running a test, which units are free: given to the Dev, and never graded."""

import re
from collections.abc import Sequence

from harnessforge.planning.units import Unit

FORMATTING = re.compile(r"(?i)\b(re)?format(ted|ter)?\b|lint|style|ruff|black|prettier|fmt|pre-commit|dependenc")
CHORE = re.compile(
    r"(?i)^(style|chore|ci)(\(.*\))?:|\b(use|using|with|to|apply|run|bump) "
    r"(ruff|black|flake8|isort|pyupgrade|prettier|eslint|gofmt|rustfmt|clippy|pre-commit)\b"
)
VERSION_LINE = re.compile(rb"(?i)\s*[\w .:\[\]]*version\w*\b[^=]*=\s*[\"'(]v?\d.*\s*|\s*")


def free_units(units: Sequence[Unit], max_lines: int) -> dict[Unit, str]:
    """The free units, each with its reason. The others are candidates."""
    changing = [unit for unit in units if unit.source.size]
    undone = _reverted(changing)
    reasons = {unit: "reverted" if unit in undone else _reason(unit, max_lines) for unit in units}
    return {unit: reason for unit, reason in reasons.items() if reason}


def _reason(unit: Unit, max_lines: int) -> str | None:
    source = unit.source
    if not source.size:
        return "no source change"
    if unit.branch_merge:
        return "branch merge"
    if all(VERSION_LINE.fullmatch(line) for line in source.added + source.removed):
        return "version bump"
    # Indentation and brackets can change what code does, so the title must agree.
    if FORMATTING.search(unit.title) and _bare(source.added) == _bare(source.removed):
        return "formatting"
    if not unit.paths("test"):
        return "no test change"
    # Such a commit may rename something that a test imports, but its lines are no work to set anyone.
    if CHORE.search(unit.title):
        return "chore"
    return "too large" if source.size > max_lines else None


def _bare(lines: list[bytes]) -> bytes:
    """Code without what a formatter changes."""
    return re.sub(rb"[\s,()]", b"", b"".join(lines)).replace(b"'", b'"')


def _reverted(units: Sequence[Unit]) -> set[Unit]:
    """Each revert, and the unit that it undoes. Work that lands again later is a candidate there."""
    standing: dict[object, Unit] = {}
    undone: set[Unit] = set()
    for unit in units:
        added, removed = (tuple(sorted(lines)) for lines in unit.source)
        claims: list[object] = [(removed, added), *re.findall(r"This reverts commit ([0-9a-f]{40})", unit.message)]
        claims += re.findall(r'^\W*Revert "(.+)"', unit.title)
        if originals := {standing[claim] for claim in claims if claim in standing} - undone:
            undone |= {unit, *originals}
        else:
            names = [(added, removed), *unit.commits, unit.title, re.sub(r" \(#\d+\)$", "", unit.title)]
            standing |= dict.fromkeys(names, unit)
    return undone
