"""Rules of thumb for how much work a milestone is. `distill` later measures the real thing."""

from bisect import bisect_right


def estimated_turns(source_lines: int, source_files: int) -> int:
    """15 turns for 80 lines in one file and 49 for 600, with one more for each further file."""
    return max(3, round(1.05 * float(source_lines**0.6)) + min(source_files - 1, 20))


def estimated_difficulty(turns: int) -> int:
    """From 1 to 5."""
    return 1 + bisect_right((12, 20, 30, 45), turns)
