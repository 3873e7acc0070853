"""The client of `harnessforge serve --http`."""

import os
import urllib.error
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.client import HTTPException
from typing import TypeVar

import msgspec

from harnessforge.api.rl.exchange import TOKEN_VARIABLE, Action, CallProtocol, Observation
from harnessforge.errors import BusyError, ForgeError, InputError

T = TypeVar("T")


class RemoteEnvironment:
    """The `exchange.Episodes` served at `url`. The token, if one is needed, comes from the environment."""

    def __init__(self, url: str, timeout: float = 3600) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError(f"{url!r} is not a URL. Give the one that `harnessforge serve --http` prints.")
        self._url, self._timeout = url.rstrip("/"), timeout

    def tasks(self, *, stuck_points: bool = False, protocol: CallProtocol = "tools") -> list[str]:
        return self._call("tasks", list[str], stuck_points=stuck_points, protocol=protocol)

    def reset(
        self, tasks: Sequence[str], *, protocol: CallProtocol = "tools", model: str | None = None
    ) -> list[Observation]:
        return self._call("reset", list[Observation], tasks=tasks, protocol=protocol, model=model)

    def step(self, actions: Mapping[str, Action]) -> list[Observation]:
        return self._call("step", list[Observation], actions=dict(actions))

    def end(self, episodes: Sequence[str]) -> list[Observation]:
        return self._call("end", list[Observation], episodes=episodes)

    def _call(self, method: str, kind: type[T], **arguments: object) -> T:
        """Never retried: a turn that ran must not run twice."""
        try:
            body = msgspec.json.encode(arguments)
        except (TypeError, UnicodeEncodeError) as error:
            raise InputError(f"The arguments of {method} are not JSON: {error}. Give plain text and dicts.") from None
        request = urllib.request.Request(f"{self._url}/{method}", body)
        request.add_header("Content-Type", "application/json")
        if token := os.environ.get(TOKEN_VARIABLE, "").strip():
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=self._timeout) as r:
                return msgspec.json.decode(r.read(), type=kind)
        except urllib.error.HTTPError as error:
            message = f"{self._url} answered HTTP {error.code}. Check the URL."
            with error, suppress(msgspec.DecodeError, KeyError):
                message = msgspec.json.decode(error.read(), type=dict[str, str])["error"]
            raise {400: InputError, 429: BusyError}.get(error.code, ForgeError)(message) from None
        except (OSError, HTTPException, msgspec.DecodeError) as error:
            raise ForgeError(f"{self._url} gave no answer ({error}). Start `harnessforge serve --http`.") from None
