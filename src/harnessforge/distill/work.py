"""The plans of a forge, and the piece of work that each episode was run on."""

import re
from dataclasses import dataclass
from functools import cached_property

from harnessforge.ecosystems import Ecosystem, ecosystem_for
from harnessforge.errors import InputError
from harnessforge.records.files import digest
from harnessforge.records.forge import Forge
from harnessforge.records.plan import Milestone, Plan, Proof, read_plan, read_proof
from harnessforge.records.store import Store
from harnessforge.signals import redact


@dataclass(eq=False)
class Chain:
    forge: Forge
    name: str
    plan: Plan

    @cached_property
    def store(self) -> Store:
        return Store(self.forge.store_path(self.name))

    def close(self) -> None:
        """An open store keeps its packs mapped and its trees cached. It opens again when it is next used."""
        vars(self).pop("store", None)

    @cached_property
    def ecosystem(self) -> Ecosystem:
        return ecosystem_for(self.plan.language)


@dataclass(eq=False)
class Work:
    """A proved milestone."""

    chain: Chain
    milestone: Milestone
    proof: Proof

    @property
    def name(self) -> str:
        return f"{self.chain.name}/{self.milestone.id}"

    @cached_property
    def task_id(self) -> str:
        title = redact(self.milestone.feature or self.milestone.description).lower()
        slug = "-".join(re.findall(r"[a-z0-9]+", title)[:6])[:40].rstrip("-")
        return f"{self.chain.name}-{self.milestone.id}-{slug or 'task'}"

    @cached_property
    def key(self) -> str:
        return self.proof.key

    @cached_property
    def tests(self) -> str:
        return digest(self.proof.end, self.proof.targets, self.proof.guards, self.proof.environment)


class Plans:
    def __init__(self, forge: Forge) -> None:
        self.chains = {name: Chain(forge, name, read_plan(forge, name)) for name in forge.chains()}
        self.works: dict[tuple[str, str], Work] = {}
        self.unproved: list[str] = []
        for name, chain in self.chains.items():
            for milestone in chain.plan.milestones:
                try:
                    self.works[name, milestone.id] = Work(
                        chain, milestone, read_proof(forge, name, chain.plan, milestone)
                    )
                except InputError:
                    self.unproved.append(
                        f"{name} {milestone.id} is not proved, so it has no card. Run `harnessforge check {name}`."
                    )

    def work(self, chain: str, milestone: str, key: str) -> Work | None:
        """None if the episode was imported, or if its milestone's id now stands for other work."""
        work = self.works.get((chain, milestone))
        return work if work and work.key == key else None


def repo_name(repo: str) -> str:
    """One spelling for `pypi:Django`, `django/django`, `django__django` and a URL."""
    last = repo.lower().rstrip("/").removesuffix(".git").replace("__", "/").replace(":", "/").rpartition("/")[2]
    return last.replace("_", "-")
