"""Rates repositories before any is planned."""

from collections.abc import Sequence

from harnessforge.errors import ForgeError, InputError
from harnessforge.planning.github import stars
from harnessforge.planning.screening import Screening
from harnessforge.planning.sources import open_source
from harnessforge.planning.sources.addresses import without_credentials
from harnessforge.records.documents import read_yaml, write_yaml
from harnessforge.records.forge import Forge
from harnessforge.records.screening import Rating, Selection
from harnessforge.sandbox import Sandboxes


def screen(forge: Forge, sources: Sequence[str]) -> list[Rating]:
    """Rates each source, in the order given, and records the ratings in `repos/selected-repos.yaml`.

    A source that cannot be fetched or read gets a rating with `error` set, and stops no other. Earlier ratings of
    other repositories are kept.
    """
    if not sources:
        raise InputError("There is nothing to screen. Give at least one source.")
    sandboxes, path = Sandboxes(forge.settings.sandbox), forge.selected_repos_path
    with forge.lock("screen"):
        kept = {rating.repo: rating for rating in read_yaml(path, Selection).repos} if path.exists() else {}
        ratings = []
        for source in dict.fromkeys(sources):
            ratings.append(rating := _rate(forge, source, sandboxes))
            if not rating.error:
                kept[rating.repo] = rating
                write_yaml(path, Selection(repos=sorted(kept.values(), key=_best_first)))
    return ratings


def _rate(forge: Forge, address: str, sandboxes: Sandboxes) -> Rating:
    try:
        source = open_source(forge, address)
        return Screening(source, sandboxes, forge.settings).rating(
            stars(forge, source.github) if source.github else None
        )
    except ForgeError as error:
        return Rating(repo=without_credentials(address), accepted=False, error=str(error))


def _best_first(rating: Rating) -> tuple[bool, int, str]:
    return not rating.accepted, -(rating.milestones_per_year or 0), rating.repo
