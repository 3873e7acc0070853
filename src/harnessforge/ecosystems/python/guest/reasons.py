"""Short reasons for failures. The Dev reads them, so none may hold a line of a hidden test."""

from __future__ import annotations

import functools
import re
from pathlib import Path

LONGEST = 200
_SHORTEST_QUOTE = 12
_EXCEPTION_LINE = re.compile(r"^(?:E +)?((?:\w+\.)*\w*(?:Error|Exception|Configured|Warning)\b.*)", re.MULTILINE)


def of_exception(error: BaseException) -> str:
    try:
        text = error.msg if isinstance(error, SyntaxError) else str(error)
    except Exception:
        text = ""
    first = next((line.strip() for line in str(text).splitlines() if line.strip()), "")
    return f"{type(error).__name__}: {first}" if first else type(error).__name__


def in_output(text: str) -> str:
    """The last exception that a runner printed."""
    found = _EXCEPTION_LINE.findall(text)
    return str(found[-1]) if found else ""


def cleaned(reason: str, test_file: str) -> str:
    """The reason, short and the same on every run. If it quotes the test file, only the exception's name."""
    reason = re.sub(r"\x1b\[[\d;]*m", "", reason[: 10 * LONGEST]).encode(errors="replace").decode()
    if any(line in reason for line in _lines(test_file)):
        name = re.match(r"[\w.]+(?=:)", reason)
        return name.group() if name else "failed"
    reason = re.sub(r"\b0x[0-9a-f]{6,}", "0x...", reason)
    reason = re.sub(r"(/var)?/tmp/[^\s'\"/]+(/pytest-\d+)?", "/tmp/...", reason)
    return reason if len(reason) <= LONGEST else reason[: LONGEST - 3] + "..."


@functools.lru_cache(maxsize=4)
def _lines(path: str) -> list[str]:
    try:
        lines = Path(path).read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return []
    # A line that is only a literal is a value, which a comparison may rightly show.
    code = (line.strip() for line in lines)
    return [line for line in code if len(line) >= _SHORTEST_QUOTE and line[0] not in "'\""]
