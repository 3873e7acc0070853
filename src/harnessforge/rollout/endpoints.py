"""Where each run's model was served, so that a fork can go on there.

This is kept in the user's cache, never in the forge directory: that may come from someone else, and must not decide
where a key goes. An endpoint is found again only with the key that it was given.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from harnessforge.errors import InputError
from harnessforge.models.address import address_of, endpoint_variable
from harnessforge.records.episode import EpisodeInfo
from harnessforge.records.files import digest, write_bytes
from harnessforge.records.forge import Forge
from harnessforge.settings.base import cache_dir

_NO_ENDPOINT = ("reference", "replay")


def remember_endpoint(forge: Forge, chain: str, label: str) -> None:
    if forge.settings.run.dev not in _NO_ENDPOINT:
        write_bytes(_note(forge, chain, label), (address_of(forge.settings.model).base_url or "").encode())


def check_one_provider(forge: Forge, parents: Sequence[EpisodeInfo]) -> None:
    """Refuses one URL or key for the models of several providers."""
    model, runs = forge.settings.model, {_provider(info.seat.model): info.label for info in parents}
    if len(runs) > 1 and not model.name and (model.base_url or model.key_env):
        raise InputError(
            f"The runs {' and '.join(runs.values())} used models of different providers, which one base URL or key "
            "cannot serve. Fork one run at a time, with --label."
        )


def continuing(forge: Forge, parent: EpisodeInfo) -> Forge:
    """`forge`, with the model and the endpoint that go on from an episode. What the settings name wins."""
    given = forge.settings.model
    forge = forge.configured(model={"name": given.name or parent.seat.model})
    if parent.seat.protocol == "text":
        forge = forge.configured(model={"protocol": "text"})
    name = forge.settings.model.name
    if given.base_url is not None or not name or forge.settings.run.dev in _NO_ENDPOINT:
        return forge
    if (note := _note(forge, parent.repo, parent.label)).exists():
        return forge.configured(model={"base_url": note.read_text(encoding="utf-8")})
    if given.name or endpoint_variable(_provider(name)):
        return forge
    raise InputError(
        f"It is not known where {name} was served for the run {parent.label}: an endpoint is remembered only for "
        "the same machine, directory and key. Give --base-url, with '' for the provider's own service."
    )


def _provider(model: str | None) -> str:
    return (model or "").partition("/")[0]


def _note(forge: Forge, chain: str, label: str) -> Path:
    address = address_of(forge.settings.model, needs_key=False)
    place = os.fsencode(forge.root.resolve())
    return cache_dir() / "endpoints" / digest(place, chain, label, address.provider, address.model, address.key)
