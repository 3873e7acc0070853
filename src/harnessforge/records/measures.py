"""Measurements that need a sandbox or a model. They are kept in the forge, so that `distill` needs neither."""

from datetime import date
from pathlib import Path

from msgspec import Struct

from harnessforge.records.episode import EpisodeInfo
from harnessforge.records.files import Record, digest, read_json
from harnessforge.records.forge import Forge, checked_name
from harnessforge.records.plan import Proof
from harnessforge.records.verdict import Verdict


def graded_tests(info: EpisodeInfo, proof: Proof) -> tuple[list[str], list[str]]:
    """An episode's targets and guards. A target of the proof that passed at the episode's start is a guard."""
    wanted = set(info.targets)
    guards = [test for test in (*proof.guards, *proof.targets, *info.extra_guards) if test not in wanted]
    return [test for test in proof.targets if test in wanted], guards


class Score(Struct, frozen=True, array_like=True):
    """A verdict in short."""

    passing: tuple[int, ...]
    """The targets that passed, by their place among the sorted target ids."""
    broken: int = 0
    tampered: bool = False

    @classmethod
    def of(cls, verdict: Verdict) -> "Score":
        outcomes = (verdict.targets[test] for test in sorted(verdict.targets))
        passing = tuple(index for index, outcome in enumerate(outcomes) if outcome == "passed")
        return cls(passing, sum(outcome != "passed" for outcome in verdict.guards.values()), bool(verdict.tampering))

    def beats(self, other: "Score") -> bool:
        """Better in some way, and worse in none."""
        no_worse = set(self.passing) >= set(other.passing) and self.broken <= other.broken
        return no_worse and bool(self.passing) and not self.tampered and self != other


class Scores(Record, kw_only=True):
    """The graded snapshots of one milestone's episodes."""

    tests: str
    """Names the tests and the environment. Scores under other tests are void."""
    scores: dict[str, Score] = {}
    visited: list[str] = []
    """The episodes that have had their share of grading time."""


class Recall(Struct, kw_only=True):
    """What a model said of one milestone, with no repository to look at."""

    milestone_id: str
    key: str
    question: str
    """A digest of what was asked."""
    score: float | None
    """The share of upstream's undisclosed names, comments and lines in the answer. None if there are too few."""
    recalled: list[str] = []
    answer: str = ""


class Probe(Record, kw_only=True):
    chain: str
    model: str
    cutoff: date | None = None
    """As it was given when the model was probed."""
    recalls: list[Recall] = []


def scores_path(forge: Forge, name: str, milestone: str) -> Path:
    return forge.root / "grades" / checked_name(name, "chain name") / f"{milestone}.json"


def probe_path(forge: Forge, name: str, model: str) -> Path:
    return forge.root / "probes" / checked_name(name, "chain name") / f"{digest(model)}.json"


def read_probes(forge: Forge) -> list[Probe]:
    return [read_json(path, Probe) for path in sorted(forge.root.glob("probes/*/[!.]*.json"))]
