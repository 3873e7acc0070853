"""Chooses what is held out: whole repositories if there are enough, else the latest milestones of each."""

from collections import defaultdict
from collections.abc import Iterable

from harnessforge.distill.work import Plans, Work, repo_name
from harnessforge.errors import InputError
from harnessforge.records.cards import Split
from harnessforge.records.files import digest
from harnessforge.settings.distill import DistillSettings


class Splits:
    def __init__(self, plans: Plans, chains_run: Iterable[str], settings: DistillSettings) -> None:
        self._repo_of = {chain: repo_name(chain) for chain in chains_run}
        # An imported set follows the choice made among the user's own repositories, if there are any.
        own = {name: repo_name(chain.plan.repo) for name, chain in plans.chains.items()}
        candidates = {repo for chain, repo in own.items() if chain in self._repo_of} or set(self._repo_of.values())
        self._repo_of |= own
        if unknown := [name for name in settings.held_out_repos if name not in self._repo_of]:
            known = ", ".join(sorted(self._repo_of))
            raise InputError(f"held_out_repos names {unknown[0]!r}, which is no chain here. Use some of: {known}.")
        chosen = sorted(candidates, key=digest)[: _share_of(len(candidates), settings.held_out)]
        self._repos = {self._repo_of[name] for name in settings.held_out_repos} or set(chosen)
        self._works = set() if self._repos else set(_latest(plans, settings.held_out))

    def of(self, chain: str, work: Work | None) -> Split:
        return "held_out" if self._repo_of[chain] in self._repos or work in self._works else "train"

    def cuts_through(self, chain: str) -> bool:
        """Whether only some of the chain's milestones are held out."""
        return any(work.chain.name == chain for work in self._works)

    @property
    def held_out(self) -> list[str]:
        chains = [chain for chain, repo in self._repo_of.items() if repo in self._repos]
        return sorted([*chains, *(work.name for work in self._works)])


def _share_of(count: int, share: float) -> int:
    """To the nearest whole number, and never all."""
    return max(0, min(count - 1, int(count * share + 0.5)))


def _latest(plans: Plans, share: float) -> Iterable[Work]:
    """Later work builds on earlier work, so only the latest can be kept from a model."""
    by_repo = defaultdict(list)
    for work in plans.works.values():
        by_repo[repo_name(work.chain.plan.repo)].append(work)
    for works in by_repo.values():
        if all(work.proof.date for work in works):
            works.sort(key=lambda work: work.proof.date.timestamp() if work.proof.date else 0)
        latest = works[len(works) - _share_of(len(works), share) :]
        commits = {commit for work in latest for commit in work.milestone.upstream_commits}
        # A second chain of the same repository may hold the same commits under other milestones.
        yield from (work for work in works if work in latest or commits.intersection(work.milestone.upstream_commits))
