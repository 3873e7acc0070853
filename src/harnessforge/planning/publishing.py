"""Writes a mined chain to the forge directory, without harm to the user's edits or to recorded episodes."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from harnessforge.ecosystems.protocol import Ecosystem
from harnessforge.errors import InputError
from harnessforge.planning.files import ChainFiles
from harnessforge.planning.milestones import Proved
from harnessforge.records.documents import as_yaml
from harnessforge.records.files import write_json
from harnessforge.records.plan import Plan, Proof, read_plan


def refuse_to_overwrite(files: ChainFiles) -> None:
    path = files.forge.plan_path(files.name)
    if files.is_users(path):
        raise InputError(
            f"{path} was written or edited by hand, and this command would replace it. "
            "Choose another --name, or add --force to replace it and keep a copy."
        )


def publish(files: ChainFiles, ecosystem: Ecosystem, heading: Plan, chain: Sequence[Proved], *, force: bool) -> Plan:
    """Writes `heading` with these milestones as the chain's plan, with their proofs, hints and Dockerfiles."""
    forge, name, path = files.forge, files.name, files.forge.plan_path(files.name)
    old, recorded = files.proofs(), files.recorded()
    if not force:
        refuse_to_overwrite(files)
        _refuse_to_orphan(files, recorded, {proved.proof.key for proved in chain})
    elif files.is_users(path):
        files.set_aside(path)

    tended = {id: proof.key for id, proof in old.items() if any(map(files.is_users, files.hint_files(id)))}
    reserved = tended | recorded
    ids = _ids([proved.proof.key for proved in chain], reserved)
    plan = replace(
        heading, milestones=[replace(proved.milestone, id=id) for id, proved in zip(ids, chain, strict=True)]
    )

    # The old plan goes first and the new one comes last, so no plan ever stands beside another plan's hints.
    files.ledger.request = ""
    files.write({}, [path])
    proofs, hints = {}, dict[Path, bytes]()
    for milestone, proved in zip(plan.milestones, chain, strict=True):
        proofs[milestone.id] = replace(proved.proof, fingerprint=plan.fingerprint(milestone))
        write_json(forge.proof_path(name, milestone.id), proofs[milestone.id])
        hints |= hint_contents(files, milestone.id, proved.hint_files)
    replaced = [id for id in old if id in ids or id not in reserved]
    files.write(hints, [hint for id in replaced for hint in files.hint_files(id)])
    for id in set(replaced) - set(ids):
        forge.proof_path(name, id).unlink()
    write_dockerfiles(files, ecosystem, proofs)
    files.write({path: as_yaml(plan)})
    return plan


def hint_contents(files: ChainFiles, milestone: str, texts: Mapping[str, str]) -> dict[Path, bytes]:
    folder = files.forge.hints_dir(files.name, milestone)
    return {folder / name: text.encode(errors="replace") for name, text in texts.items()}


def write_dockerfiles(files: ChainFiles, ecosystem: Ecosystem, proofs: Mapping[str, Proof]) -> None:
    """`Dockerfile` builds the last milestone's environment. A milestone with another has `ID.Dockerfile`."""
    main = files.forge.dockerfile_path(files.name)
    texts = {id: ecosystem.runtime(proof.environment).dockerfile().encode() for id, proof in proofs.items()}
    newest = list(texts.values())[-1]
    others = {main.with_name(f"{id}.Dockerfile"): text for id, text in texts.items() if text != newest}
    files.write({main: newest} | others, main.parent.glob("*.Dockerfile"))


def _refuse_to_orphan(files: ChainFiles, recorded: Mapping[str, str], keys: set[str]) -> None:
    # An id that an earlier forced plan dropped has no hold on this one.
    held = read_plan(files.forge, files.name).milestones if files.forge.plan_path(files.name).exists() else []
    if lost := [milestone.id for milestone in held if recorded.get(milestone.id) not in (None, *keys)]:
        raise InputError(
            f"{files.name} has episodes of {', '.join(lost)}, which the new plan would no longer hold. "
            "Choose another --name, or add --force: the episodes stay on disk, and their ids are not used again."
        )


def _ids(keys: Sequence[str], reserved: Mapping[str, str]) -> list[str]:
    """M1, M2 and so on. An id with episodes, or with the user's hints, only ever names the same work."""
    by_key = {key: id for id, key in reserved.items()}
    unused = (id for number in count(1) if (id := f"M{number}") not in reserved)
    return [by_key.get(key) or next(unused) for key in keys]
