"""A plan, which people edit, and the proofs beside it, which only `plan` and `check` write."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from harnessforge.errors import InputError
from harnessforge.records.documents import fault_in, read_yaml
from harnessforge.records.files import Record, digest, read_json
from harnessforge.records.forge import Forge, checked_name
from harnessforge.settings.environment import EnvironmentSpec

Kind = Literal["feature", "refactor", "fix", "maintenance"]


class HintSources(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Hint material by level. A text may instead be the name of a file in the milestone's `hint_sources/` folder."""

    issue_titles: list[str] = []
    issue_body: str = ""
    pr_title: str = ""
    pr_files: list[str] = []
    pr_diff_key_hunks: str = ""


class Milestone(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    source: str = ""
    feature: str = ""
    kind: Kind | None = None
    description: str
    """The whole task text, with its acceptance criteria and Interface."""
    upstream_commits: list[str] = []
    base_commit: str = ""
    verify_commit: str
    verify_tests: list[str] = []
    source_lines: int = 0
    estimated_difficulty: int | None = None
    estimated_turns: int | None = None
    environment: EnvironmentSpec | None = None
    hint_sources: HintSources = field(default_factory=HintSources)


class Rejected(Struct, kw_only=True):
    commits: list[str]
    title: str
    reason: str
    detail: str = ""


class Funnel(Struct, kw_only=True):
    """How much history went in, and how much of it became milestones."""

    commits: int = 0
    free: dict[str, int] = {}
    """The units that were never candidates, by reason."""
    candidates: int = 0
    tested: int = 0
    """Fewer than the candidates under `--limit` or `--commit`."""
    graded: int = 0
    graded_lines: int = 0
    covered_lines: int = 0


class Plan(Record, kw_only=True, forbid_unknown_fields=True):
    repo: str
    """The source as another machine would name it. Never a local path."""
    language: str = "python"
    license: str | None = None
    base_version: str = ""
    target_version: str = ""
    bundled: bool = True
    """False for a chain of single commits, made with `--no-bundle`."""
    environment: EnvironmentSpec = field(default_factory=EnvironmentSpec)
    funnel: Funnel = field(default_factory=Funnel)
    milestones: list[Milestone]
    rejected: list[Rejected] = []

    def fingerprint(self, milestone: Milestone) -> str:
        """Changes when an edit calls for a new proof."""
        return digest(
            milestone.description,
            milestone.upstream_commits,
            milestone.base_commit,
            milestone.verify_commit,
            milestone.verify_tests,
            milestone.environment,
            self.environment,
        )


class Proof(Record, kw_only=True):
    """What running the tests showed about one milestone."""

    fingerprint: str = ""
    start: str
    end: str
    date: datetime | None = None
    """When upstream finished the work."""
    environment: EnvironmentSpec
    test_files: list[str]
    """The test files to run, which hold every target and guard."""
    targets: list[str]
    """Tests that fail at the start and pass at the end."""
    import_targets: list[str] = []
    """Those of `targets` that are older tests, and fail at the start only because their module cannot be loaded."""
    guards: list[str] = []
    ungraded: dict[str, str] = {}
    """Tests left out, each with its reason: flaky, hanging, failing at the end, or pinning a private detail."""
    intrusions: list[str] = []
    """What upstream's own code does to the test runner, and so is no tampering."""
    seconds: float = 0

    @property
    def key(self) -> str:
        """Names the piece of work. An episode belongs to the milestone that has its key."""
        return digest(self.start, self.end)


class Ledger(Record, kw_only=True):
    """What `plan` and `check` wrote for a chain. A file that differs from it is the user's."""

    request: str = ""
    """Names the range and options of the last `plan` that finished."""
    incomplete: bool = False
    """That `plan` lost candidates to the network or to a timeout, so the same command tries them again."""
    files: dict[str, list[str]] = {}
    """Digests by path in the forge directory. A file that is being replaced has two."""


def read_plan(forge: Forge, name: str) -> Plan:
    if not forge.plan_path(name).exists():
        known = ", ".join(forge.chains()) or "none"
        raise InputError(f"{forge.root} has no plan named {name!r} (plans: {known}). Run `harnessforge plan` first.")
    plan = read_yaml(forge.plan_path(name), Plan)
    for index, milestone in enumerate(plan.milestones):
        try:
            _check_id(milestone.id, [earlier.id for earlier in plan.milestones[:index]])
        except InputError as error:
            raise fault_in(forge.plan_path(name), f"milestones[{index}].id", str(error)) from None
    return plan


def _check_id(milestone: str, earlier: list[str]) -> None:
    checked_name(milestone, "milestone id")
    # An id names a folder, and some file systems ignore case.
    if milestone.casefold() in map(str.casefold, earlier):
        raise InputError(f"an earlier milestone has the id {milestone} too. Give each its own.")


def read_proof(forge: Forge, name: str, plan: Plan, milestone: Milestone) -> Proof:
    """The milestone's proof. Refuses one that the plan's edits have outdated."""
    path = forge.proof_path(name, milestone.id)
    if path.exists() and (proof := read_json(path, Proof)).fingerprint == plan.fingerprint(milestone):
        return proof
    raise InputError(f"{name} {milestone.id} is new or edited, and not proved. Run `harnessforge check {name}`.")
