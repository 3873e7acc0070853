"""One request to an endpoint, within a deadline, through the provider's SDK.

Bodies go in and come out as bytes. The SDKs' typed methods walk the whole history on every call, which at a hundred
turns costs more than the rest of the turn.
"""

import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Any

import msgspec

from harnessforge.models.address import Address
from harnessforge.models.dialect import Dialect
from harnessforge.records.messages import Json

_CONNECT_SECONDS = 15
_LARGEST_BODY = 64 << 20
_TOO_LONG = re.compile(
    r"context[ _-]?(length|window|size|limit)|(prompt|input|request)( is| was)? too (long|large)|max_model_len"
    r"|maximum (model|prompt) length|exceeds the maximum (number of tokens|allowed length)|model token limit"
    r"|reduce the length|range of input length|`inputs` tokens",
    re.IGNORECASE,
)
_LASTING = re.compile(r"insufficient_quota|requires --jinja")
"""Refusals that come with the status of a passing fault."""


class RequestError(Exception):
    """A request that gave no usable answer. `status` is None if no whole answer came."""

    def __init__(self, status: int | None, detail: str, wait: float | None = None) -> None:
        super().__init__(detail)
        self.status, self.detail, self.wait = status, detail, wait

    @property
    def unparsed(self) -> bool:
        """The server could not read its own model's reply. The detail then quotes it, so its words mean nothing."""
        return self.status == 500 and self.detail.startswith("Failed to parse input at pos")

    @property
    def too_long(self) -> bool:
        worded = self.status in (400, 422, 500) and not self.unparsed and _TOO_LONG.search(self.detail)
        return self.status == 413 or bool(worded)

    @property
    def passing(self) -> bool:
        """Whether the same request may succeed later."""
        if self.too_long or (_LASTING.search(self.detail) and not self.unparsed):
            return False
        return self.status is None or self.status in (408, 409, 425, 429) or self.status >= 500


class Transport:
    def __init__(self, dialect: Dialect, address: Address) -> None:
        self._dialect, self._address = dialect, address
        self._lock = threading.Lock()
        self._client: Any = None

    def send(self, path: str, body: bytes | None, seconds: float) -> Json:
        """The answer to a POST of `body`, or to a GET. Raises `RequestError`."""
        import httpx2

        sdk, client = self._connected()
        deadline = time.monotonic() + seconds
        options = {"timeout": httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))}
        verb, content = (client.get, {}) if body is None else (client.post, {"content": body})
        try:
            response = verb(path, cast_to=httpx2.Response, options=options, stream=True, **content)
            return _answer(_read(response, deadline))
        except sdk.APIStatusError as error:
            raise RequestError(error.status_code, _detail(error.body), _wait(error.response.headers)) from None
        except (sdk.APITimeoutError, httpx2.TimeoutException, TimeoutError):
            raise RequestError(None, f"no whole answer within {seconds:g} s") from None
        except (sdk.APIConnectionError, httpx2.HTTPError) as error:
            raise RequestError(None, str(error.__cause__ or error)) from None

    def _connected(self) -> tuple[Any, Any]:
        import httpx2

        address = self._address
        with self._lock:
            sdk = import_module(address.provider)
            if self._client is None:
                # A proxy cannot reach this machine's loopback, and a redirect would take the key elsewhere.
                direct = {"trust_env": False, "transport": httpx2.HTTPTransport(limits=_limits())}
                http = sdk.DefaultHttpxClient(
                    follow_redirects=False, limits=_limits(), **direct if address.local else {}
                )
                self._client = self._dialect.client(
                    api_key=address.key, base_url=address.url, max_retries=0, http_client=http
                )
        return sdk, self._client


def _limits() -> Any:
    import httpx2

    return httpx2.Limits(max_connections=None, max_keepalive_connections=32)


def _read(response: Any, deadline: float) -> bytearray:
    """The socket's timeout starts again with every byte, so a trickle is timed here."""
    data = bytearray()
    try:
        for chunk in response.iter_bytes():
            data += chunk
            if time.monotonic() > deadline:
                raise TimeoutError
            if len(data) > _LARGEST_BODY:
                raise RequestError(200, f"the answer is larger than {_LARGEST_BODY >> 20} MB")
    finally:
        response.close()
    return data


def _answer(data: bytearray) -> Json:
    try:
        answer = msgspec.json.decode(data, type=Json)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        cut_off = bytes(data.lstrip()[:1]) in (b"", b"{")
        raise RequestError(None if cut_off else 200, "the answer is not a whole JSON object") from None
    if error := answer.get("error"):
        # Gateways that have already sent their status line report a failure in the body.
        code = error.get("code") if isinstance(error, dict) else None
        raise RequestError(code if isinstance(code, int) else 500, _detail(error))
    return answer


def _detail(body: object) -> str:
    if isinstance(body, dict):
        if body.get("error"):
            return _detail(body["error"])
        if message := body.get("message") or body.get("detail"):
            return f"{message} ({body['code']})" if isinstance(body.get("code"), str) else str(message)
    return str(body or "")


def _wait(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
