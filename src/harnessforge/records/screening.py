"""`repos/selected-repos.yaml`: how each screened repository rated."""

from typing import Literal

from msgspec import Struct

from harnessforge.records.files import Record

Risk = Literal["low", "medium", "high", "unknown"]


class Check(Struct, kw_only=True):
    passed: bool
    found: str
    """What was measured, in a few words."""
    detail: str = ""


class Rating(Struct, kw_only=True, omit_defaults=True):
    repo: str
    accepted: bool
    """Every check passed. It is advice: any repository can be planned."""
    name: str = ""
    language: str = ""
    license: str | None = None
    commit: str = ""
    checks: dict[str, Check] = {}
    milestones_per_year: int | None = None
    contamination_risk: Risk | None = None
    share_before_cutoff: float | None = None
    """Of the recent changes that could become milestones, those that are older than the model's cutoff."""
    stars: int | None = None
    error: str | None = None
    """Why the source could not be rated."""


class Selection(Record, kw_only=True):
    repos: list[Rating] = []
