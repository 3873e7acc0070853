"""Writes what the Dev is told about one milestone, and checks that it is fair."""

from collections.abc import Sequence
from typing import NamedTuple

from harnessforge.ecosystems.protocol import Ecosystem
from harnessforge.planning.github import GitHub, Material, settings_in_use
from harnessforge.planning.writing import labels
from harnessforge.planning.writing.hints import hint_files
from harnessforge.planning.writing.markup import Passage, passages
from harnessforge.planning.writing.model import ModelWriter
from harnessforge.planning.writing.notes import Account, cleaned, read_accounts
from harnessforge.planning.writing.prose import plain
from harnessforge.planning.writing.task import Draft, Finding, Task
from harnessforge.records.forge import Forge
from harnessforge.records.plan import HintSources, Kind
from harnessforge.records.store import Store


class Written(NamedTuple):
    feature: str
    kind: Kind
    source: str
    description: str
    hint_sources: HintSources
    hint_files: dict[str, str]
    """By name, for the milestone's `hint_sources/` folder."""
    ungraded: dict[str, str]
    """The targets and guards that the description cannot make fair, each with its reason. Perhaps all of them."""


class Writer:
    """One for each chain. Safe to use from many threads. `github` is `owner/repo`, if the project is there."""

    def __init__(self, forge: Forge, store: Store, ecosystem: Ecosystem, github: str | None = None) -> None:
        self._store, self._ecosystem = store, ecosystem
        settings = forge.settings
        self._github = GitHub(github, access) if github and (access := settings_in_use(forge)) else None
        self._model = ModelWriter(settings.model) if settings.model.name else None

    def write(self, draft: Draft) -> Written:
        accounts = read_accounts(self._store, self._ecosystem, draft.commits)
        found = [self._github.about(a.commit, a.message) if self._github else Material() for a in accounts]
        borrowed = [self._borrow_notes(account, material) for account, material in zip(accounts, found, strict=True)]
        task = Task(self._store, self._ecosystem, draft, accounts)
        rewritten = self._model.describe(task) if self._model else None
        text = rewritten.description if rewritten else task.description
        return Written(
            labels.shortened(rewritten.title if rewritten else task.headline),
            labels.kind_of(accounts, task.needs, task.headline),
            labels.source_of(accounts, any(borrowed), self._model.name if self._model and rewritten else None),
            text,
            *hint_files(task, text, Material.joined(found)),
            task.ungraded,
        )

    def check(self, draft: Draft, description: str) -> list[Finding]:
        """What is unfair about a description that a person wrote or edited, for the targets of `draft.proof`."""
        accounts = read_accounts(self._store, self._ecosystem, draft.commits)
        return Task(self._store, self._ecosystem, draft, accounts).findings(description)

    def suggest_bundles(self, commits: Sequence[str]) -> list[list[str]]:
        """Groups of these commits that the model takes for one piece of work. None without a model."""
        return self._model.bundles(read_accounts(self._store, self._ecosystem, commits)) if self._model else []

    def _borrow_notes(self, account: Account, material: Material) -> bool:
        """Gives a commit that wrote no notes the lines of a GitHub release about it, or its pull request's title."""
        if account.notes or not material.pulls:
            return False
        account.notes = cleaned([p for line in material.release_lines for p in passages(line)])
        account.notes = account.notes or ([] if account.title else [Passage(plain(material.pulls[0].title))])
        return bool(account.notes)
