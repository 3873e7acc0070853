"""Stage 2: run chains, fork episodes, grade again, and look inside a turn."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from typing import NamedTuple

from harnessforge.errors import ForgeError, InputError, PausedError
from harnessforge.jobs import allow_open_files, side_by_side
from harnessforge.models import pricing_for
from harnessforge.records.episode import EpisodeInfo, Result
from harnessforge.records.files import digest
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Usage
from harnessforge.records.store import Store
from harnessforge.records.trajectory import Trajectory, find_trajectory, trajectories
from harnessforge.rollout.chain import Chain
from harnessforge.rollout.devs import make_dev
from harnessforge.rollout.devs.protocol import Dev
from harnessforge.rollout.endpoints import check_one_provider, continuing, remember_endpoint
from harnessforge.rollout.estimate import Estimate, expected_turns, expected_usage
from harnessforge.rollout.fork import forks_of, has_forks
from harnessforge.rollout.guidance import mentor_model
from harnessforge.rollout.navigator import Navigator, finished
from harnessforge.rollout.regrade import Regraded, regrade_episode
from harnessforge.rollout.runner import Runner, run_label
from harnessforge.rollout.supervisor import Person, Supervisor, Watcher
from harnessforge.rollout.workbench import Workbench, snapshot_after

log = logging.getLogger(__name__)


class Ran(NamedTuple):
    label: str | None
    results: dict[str, Result]
    """By episode id, with those that an earlier call finished."""
    errors: dict[str, ForgeError]
    """Why a chain stopped before its end, by its name. The same call goes on from there."""

    def raise_errors(self) -> None:
        """Raises one error that tells of every chain that stopped, if any did."""
        errors = list(self.errors.values())
        if len({str(error) for error in errors}) == 1:
            raise errors[0]
        if errors:
            raise ForgeError("\n".join(f"{name}: {error}" for name, error in self.errors.items()))


def run(
    forge: Forge,
    names: Sequence[str],
    *,
    milestones: Sequence[str] = (),
    dev: Dev | None = None,
    watcher: Watcher | None = None,
    person: Person | None = None,
    ray: str | None = None,
) -> Ran:
    """Runs the named chains, or only `milestones`, each alone from its planned start. Goes on where it stopped.

    A chain that fails or pauses does not stop the others; see `Ran.errors`. `dev` takes the place of the one in the
    settings, and `person` plays the `human` Mentor. With `ray`, a cluster's address, the jobs run on its nodes.
    """
    settings, label = forge.settings, run_label(forge.settings)
    if ray is not None and (dev or settings.mentor.policy == "human"):
        raise InputError("A Dev object and the human Mentor stay on this machine. Run without them, or without --ray.")
    if settings.mentor.policy == "human" and person is None:
        raise InputError("The human Mentor needs a terminal. Run it in one, or choose another --mentor.")
    chains = load_chains(forge, names, milestones)
    dev, from_settings = dev or make_dev(forge), not dev
    dev.check()
    if model := mentor_model(forge):
        model.check()

    def own() -> list[Trajectory]:
        return [found for chain in chains for found in trajectories(forge, chain.name) if found.info.label == label]

    def work(chain: Chain) -> None:
        if from_settings:
            remember_endpoint(forge, chain.name, label)
        navigator, rollouts = Navigator(chain, dev, label), range(1, settings.run.rollouts + 1)
        if milestones:
            runner.episodes(
                chain, dev, [navigator.alone(m, rollout) for m in dict.fromkeys(milestones) for rollout in rollouts]
            )
        else:
            runner.chain(navigator)

    with ExitStack() as held:
        allow_open_files()
        for chain in chains:
            held.enter_context(forge.lock(f"run {chain.name} {label}"))
        supervisor = _supervisor(forge, own(), watcher, person)
        runner = held.enter_context(_runner(forge, supervisor, ray))
        errors = _each(work, chains, supervisor)
    return Ran(label, _results([found for found in own() if not found.info.parent]), errors)


def fork(
    forge: Forge,
    names: Sequence[str] = (),
    *,
    milestones: Sequence[str] = (),
    watcher: Watcher | None = None,
    ray: str | None = None,
) -> Ran:
    """Branches finished episodes at their stuck points, hints and failed submissions, with and without the next hint.

    Takes the named chains or else all, and the run of `run.label` or else every run. An episode is continued by the
    model of the settings, or else by its own, at the endpoint that this user gave its run; another model also gets a
    fork at turn 0, which is the only fork of a run with no Mentor. The cost limit covers the forked runs with their
    forks.
    """
    settings = forge.settings
    chains = load_chains(forge, names or forge.chains(), milestones)
    recorded = {
        chain: [
            found
            for found in trajectories(forge, chain.name)
            if settings.run.label in (None, found.info.label) and found.info.seat.dev == settings.run.dev
        ]
        for chain in chains
    }
    if settings.run.label and not any(recorded.values()):
        raise InputError(f"The {settings.run.dev} Dev has no run {settings.run.label!r} here. `status` lists the runs.")
    parents = [
        one
        for chain, found in recorded.items()
        for one in found
        if (not milestones or one.info.milestone_id in milestones) and has_forks(chain, one)
    ]
    seated = _continuations(forge, [parent.info for parent in parents])
    supervisor = _supervisor(forge, [one for found in recorded.values() for one in found], watcher, None)
    made = {parent.id: list[Trajectory]() for parent in parents}

    def branch(parent: Trajectory) -> None:
        chain, dev = seated[parent.id]
        made[parent.id] = list(forks_of(chain, dev, parent))
        runner.episodes(chain, dev, made[parent.id])

    def work(chain: Chain) -> None:
        side_by_side(branch, [one for one in parents if one.info.repo == chain.name], runner.jobs, supervisor.stop)

    allow_open_files()
    with forge.lock("fork"), _runner(forge, supervisor, ray) as runner:
        errors = _each(work, chains, supervisor)
    return Ran(settings.run.label, _results([one for forks in made.values() for one in forks]), errors)


def _continuations(forge: Forge, parents: Sequence[EpisodeInfo]) -> dict[str, tuple[Chain, Dev]]:
    """Who goes on from each episode, by its id. No endpoint is asked anything until all are known."""
    check_one_provider(forge, parents)

    def run_of(info: EpisodeInfo) -> tuple[str, str, str | None]:
        return info.repo, info.label, info.seat.model

    runs = {run_of(info): info for info in parents}
    chains = {key: Chain(continuing(forge, info), info.repo) for key, info in runs.items()}
    devs: dict[str, Dev] = {}
    seated = {}
    for key, chain in chains.items():
        if (model := digest(chain.forge.settings.model)) not in devs:
            devs[model] = make_dev(chain.forge)
            devs[model].check()
        seated[key] = chain, devs[model]
    return {info.id: seated[run_of(info)] for info in parents}


def estimate(forge: Forge, names: Sequence[str], *, milestones: Sequence[str] = ()) -> list[Estimate]:
    """The turns, tokens and cost that `run` would take from the beginning. Calls no model and writes nothing."""
    settings, estimates = forge.settings, []
    price = pricing_for(settings.model).priced if settings.model.name else (lambda usage: usage)
    for chain in load_chains(forge, names, milestones):
        chosen = ([chain.milestone(m) for m in milestones] or chain.plan.milestones) * settings.run.rollouts
        usage = expected_usage(chosen, settings.run.max_turns)
        turns = sum(expected_turns(milestone, settings.run.max_turns) for milestone in chosen)
        uncached = price(Usage(input=usage.input, output=usage.output)).cost
        estimates.append(Estimate(chain.name, len(chosen), turns, price(usage), uncached))
    return estimates


def regrade(forge: Forge, name: str) -> list[Regraded]:
    """Grades the last tree of every finished episode of a chain again, with the plan's tests as `check` proved them."""
    (chain,) = load_chains(forge, [name], ())
    with forge.lock(f"regrade {name}"):
        done = filter(None, map(finished, trajectories(forge, name)))
        return side_by_side(partial(regrade_episode, chain), done, forge.settings.run.jobs)


def shell(forge: Forge, episode: str, turn: int | None = None) -> int:
    """Opens a terminal in a sandbox with the files as they were after `turn`, by default the last. Records nothing."""
    trajectory = find_trajectory(forge, episode)
    info, steps = trajectory.info, trajectory.steps()
    if not info.start_tree:
        raise InputError(f"{info.id} was imported, so its files are not known.")
    last = steps[-1].turn_id if steps else 0
    if turn is not None and not 0 <= turn <= last:
        raise InputError(f"{info.id} has no turn {turn}. Give --turn from 0 (the start) to {last}.")
    snapshot = snapshot_after(info, [step for step in steps if turn is None or step.turn_id <= turn])
    return Workbench(Chain(forge, info.repo), info, snapshot).shell()


def load_chains(forge: Forge, names: Sequence[str], milestones: Sequence[str]) -> list[Chain]:
    """The chains, with every name and proof checked before any work starts."""
    if not names:
        raise InputError(f"{forge.root} has no chain to run. Run `harnessforge plan` first.")
    chains = [Chain(forge, name) for name in dict.fromkeys(names)]
    for chain in chains:
        for milestone_id in milestones or [milestone.id for milestone in chain.plan.milestones]:
            chain.proof(milestone_id)
    return chains


def _supervisor(
    forge: Forge, earlier: Sequence[Trajectory], watcher: Watcher | None, person: Person | None
) -> Supervisor:
    supervisor = Supervisor(forge.settings.run.max_cost, watcher, person)
    for trajectory in earlier if supervisor.max_cost is not None else ():
        supervisor.charge(usage for step in trajectory.steps() for usage in step.usages)
    return supervisor


def _runner(forge: Forge, supervisor: Supervisor, ray: str | None) -> AbstractContextManager[Runner]:
    if ray is None:
        return nullcontext(Runner(supervisor, 1 if supervisor.person else forge.settings.run.jobs))
    if forge.settings.run.dev == "replay":
        raise InputError("The replay Dev reads its replies from this machine. Run it without --ray.")
    # The nodes have keys of their own, and take these as the user's word.
    for key in ("model.base_url", "model.key_env", "mentor.base_url", "sandbox.kind"):
        forge.trust.require(key)
    from harnessforge.rollout.cluster.driver import ray_runner

    return ray_runner(ray, supervisor, forge.settings)


def _each(work: Callable[[Chain], None], chains: Sequence[Chain], supervisor: Supervisor) -> dict[str, ForgeError]:
    """Runs every chain's work at once; the Runner bounds how many episodes are open."""
    errors = {}

    def guarded(chain: Chain) -> None:
        try:
            work(chain)
            Store(chain.forge.store_path(chain.name)).compact()
        except ForgeError as error:
            errors[chain.name] = error
            if len(chains) > 1 and not isinstance(error, PausedError):
                log.warning("%s has stopped; the other chains go on", chain.name)

    side_by_side(guarded, chains, len(chains), supervisor.stop)
    return errors


def _results(found: Sequence[Trajectory]) -> dict[str, Result]:
    return {trajectory.id: result for trajectory in found if (result := trajectory.result())}
