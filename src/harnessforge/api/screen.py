"""Rates repositories before any is planned."""

from collections.abc import Iterable, Sequence

from harnessforge.errors import ForgeError, InputError
from harnessforge.planning.github import stars
from harnessforge.planning.screening import Screening
from harnessforge.planning.sources import open_source
from harnessforge.planning.sources.addresses import parse, without_credentials
from harnessforge.records.documents import read_yaml, write_yaml
from harnessforge.records.files import digest
from harnessforge.records.forge import Forge
from harnessforge.records.plan import read_plan
from harnessforge.records.screening import Rating, Selection
from harnessforge.sandbox import Sandboxes


def screen(forge: Forge, sources: Sequence[str]) -> list[Rating]:
    """Rates each source, in the order given, and records the ratings in `repos/selected-repos.yaml`.

    A source that cannot be fetched or read gets a rating with `error` set, and stops no other. Earlier ratings of
    other repositories are kept.
    """
    if not sources:
        raise InputError("There is nothing to screen. Give at least one source.")
    forge.trust.require("sandbox.kind")
    sandboxes, path = Sandboxes(forge.settings.sandbox), forge.selected_repos_path
    with forge.lock("screen"):
        kept = {rating.name: rating for rating in read_yaml(path, Selection).repos} if path.exists() else {}
        ratings: list[Rating] = []
        for source in dict.fromkeys(sources):
            ratings.append(rating := _rate(forge, source, sandboxes, ratings, kept.values()))
            if not rating.error:
                kept[rating.name] = rating
                write_yaml(path, Selection(repos=sorted(kept.values(), key=_best_first)))
    return ratings


def _rate(forge: Forge, text: str, sandboxes: Sandboxes, rated: list[Rating], kept: Iterable[Rating]) -> Rating:
    try:
        address = parse(text)
        # Two repositories may have one name, and neither may take the other's store or rating.
        taken = {rating.name for rating in rated} | {rating.name for rating in kept if rating.repo != address.repo}
        if address.name in forge.chains() and read_plan(forge, address.name).repo != address.repo:
            taken.add(address.name)
        name = f"{address.name}-{digest(without_credentials(address.location))[:6]}" if address.name in taken else None
        source = open_source(forge, text, name)
        popularity = stars(forge, source.github) if source.github else None
        return Screening(source, sandboxes, forge.settings).rating(popularity)
    except ForgeError as error:
        return Rating(repo=without_credentials(text), accepted=False, error=str(error))


def _best_first(rating: Rating) -> tuple[bool, int, str]:
    return not rating.accepted, -(rating.milestones_per_year or 0), rating.repo
