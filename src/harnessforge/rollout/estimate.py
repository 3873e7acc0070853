"""What a run would take, before anything is spent."""

from collections.abc import Sequence
from typing import NamedTuple

from harnessforge.records.messages import Usage
from harnessforge.records.plan import Milestone

DEFAULT_TURNS = 30
PROMPT_TOKENS = 700
OUTPUT_TOKENS_A_TURN = 700
RESULT_TOKENS_A_TURN = 2100


class Estimate(NamedTuple):
    chain: str
    episodes: int
    turns: int
    usage: Usage
    """With a provider that caches the unchanged prefix."""
    cost_uncached: float | None


def expected_turns(milestone: Milestone, max_turns: int) -> int:
    return min(milestone.estimated_turns or DEFAULT_TURNS, max_turns)


def expected_usage(milestones: Sequence[Milestone], max_turns: int) -> Usage:
    """Each turn sends the whole history again, so input grows with the square of the turns."""
    sent = fresh = written = 0
    for milestone in milestones:
        turns, prompt = expected_turns(milestone, max_turns), PROMPT_TOKENS + len(milestone.description) // 4
        growth = OUTPUT_TOKENS_A_TURN + RESULT_TOKENS_A_TURN
        sent += turns * prompt + growth * turns * (turns - 1) // 2
        fresh += prompt + growth * (turns - 1)
        written += OUTPUT_TOKENS_A_TURN * turns
    return Usage(input=sent, output=written, cached=sent - fresh, cache_write=fresh)
