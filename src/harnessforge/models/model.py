"""A model behind an endpoint. Its errors name the cause and the next step, and never hold the key."""

import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import msgspec

from harnessforge.errors import ContextFullError, InputError, ProviderError
from harnessforge.models.address import address_of, endpoint_variable
from harnessforge.models.anthropic_messages import AnthropicMessages
from harnessforge.models.dialect import Completion, Dialect
from harnessforge.models.openai_chat import OpenAIChat
from harnessforge.models.pricing import Pricing
from harnessforge.models.transport import RequestError, Transport
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Json, Message, Tool
from harnessforge.settings.model import ModelSettings

log = logging.getLogger(__name__)
T = TypeVar("T")

_CHECK_SECONDS = 30
_LONGEST_BACKOFF = 60
_LONGEST_WAIT = 3600
_WINDOW_FIELDS = ("max_model_len", "max_input_tokens", "context_length", "context_window", "n_ctx")
_TRIAL_WORDS = 200
_TRIAL_TOOL = Tool("wait", "Do not call it. " * (_TRIAL_WORDS // 4), {"type": "object", "properties": {}})
"""A prompt that holds it has a token for each of its words, at the least."""
_USE_TEXT = 'set `protocol = "text"` under [model] in harnessforge.toml.'


class Model:
    """Safe to use from many threads."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.address = address = address_of(settings)
        self.name = f"{address.provider}/{address.model}"
        self.context_window = settings.context_window
        """In tokens, if known. `check` learns it from endpoints that list it."""
        self.pricing = Pricing(address, settings.prices)
        dialect = OpenAIChat if address.provider == "openai" else AnthropicMessages
        self._dialect: Dialect = dialect(address.model, settings, address.base_url)
        self._transport = Transport(self._dialect, address)
        self._slot: AbstractContextManager[object] = (
            threading.Semaphore(settings.max_calls) if settings.max_calls else nullcontext()
        )

    @property
    def sampling(self) -> Json:
        """What every request holds besides the model, the messages and the tools."""
        return self._dialect.sampling()

    def complete(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> Completion:
        """The next reply. Raises `ContextFullError`, or `ProviderError` once retrying is of no use."""
        body = msgspec.json.encode(self._dialect.request(messages, tools))
        try:
            reply, usage = self._retrying(lambda: self._post(body), self.settings.retries)
        except RequestError as failure:
            raise self._explained(failure) from None
        return Completion(reply, self.pricing.priced(usage))

    def ask(self, system: str, prompt: str) -> Completion:
        return self.complete([Message(role="system", content=system), Message(role="user", content=prompt)])

    def require_price(self) -> None:
        """For a cost limit, which could never be reached at an unknown price."""
        if not self.pricing.known:
            raise InputError(
                f"The price of {self.name} is unknown, so a cost limit cannot be kept. Drop --max-cost, or set "
                "`prices = { input = ..., output = ... }` (dollars a million tokens) under [model] in "
                "harnessforge.toml."
            )

    def check(self, *, tools: bool = False) -> None:
        """Raises `ProviderError` for a wrong key, URL or name, and with `tools` if they would not reach the model.

        Takes a reply only if no models are listed, or to try the tools on llama.cpp.
        """
        # Looking the price up now keeps a crowd of first turns from waiting for it.
        log.debug("The price of %s is %s", self.name, "known" if self.pricing.known else "unknown")
        if not self.settings.check:
            return
        try:
            entry = self._listed()
            # llama.cpp takes tools that the model's chat template has no place for, and drops them.
            if entry is None or (tools and entry.get("owned_by") == "llamacpp"):
                self._greet([_TRIAL_TOOL] if tools else [])
        except RequestError as failure:
            # A rate limit shows that the key and the URL are right.
            if failure.status != 429 or not failure.passing:
                raise self._explained(failure) from None

    def _greet(self, tools: Sequence[Tool]) -> None:
        # Some chat templates write the tools only into a system prompt.
        greeting = [Message(role="system", content="Be brief."), Message(role="user", content="Reply with: ok")]
        usage = self._post(msgspec.json.encode(self._dialect.request(greeting, tools))).usage
        if tools and 0 < usage.input < _TRIAL_WORDS:
            raise ProviderError(
                f"{self.address.place} does not show tools to {self.name}: a request with a tool of {_TRIAL_WORDS} "
                f"words counted as {usage.input} tokens. Serve it with a chat template that has tools, or {_USE_TEXT} "
                "If only the count is wrong, set `check = false` there."
            )

    def _listed(self) -> Json | None:
        """The model's entry, from which the context window is taken. None if the endpoint has no list."""
        seconds = min(self.settings.timeout, _CHECK_SECONDS)
        try:
            listing = self._retrying(
                lambda: self._transport.send(self._dialect.listing_path, None, seconds), min(self.settings.retries, 1)
            )
            entry, served = self._dialect.listed(listing), [str(model["id"]) for model in listing.get("data") or ()]
        except RequestError as failure:
            if failure.status is None:
                raise
            return None
        except (LookupError, TypeError):
            return None
        if entry is None and served:
            raise ProviderError(
                f"{self.address.place} has no model named {self.address.model!r}. It lists {', '.join(served[:12])}"
                f"{' and more' if served[12:] else ''}. Correct --model, or set `check = false` under [model]."
            )
        self.context_window = self.context_window or _window_in(entry)
        return entry

    def _post(self, body: bytes) -> Completion:
        with self._slot:
            answer = self._transport.send(self._dialect.chat_path, body, self.settings.timeout)
        try:
            # A value of the wrong type would be written to the record, which could then not be read.
            return msgspec.convert(msgspec.to_builtins(self._dialect.completion(answer)), Completion, strict=False)
        except (LookupError, TypeError, AttributeError, msgspec.ValidationError):
            raise RequestError(None, "the answer holds no reply") from None

    def _retrying(self, attempt: Callable[[], T], retries: int) -> T:
        for failures in range(retries):
            try:
                return attempt()
            except RequestError as failure:
                backoff = min(2 ** min(failures, 10), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
                wait = backoff if failure.wait is None else max(0.0, failure.wait)
                if not failure.passing or wait > _LONGEST_WAIT:
                    raise
                log.info("%s: %s. Trying again in %.0f s.", self.name, self._cause(failure), wait)
                time.sleep(wait)
        return attempt()

    def _cause(self, failure: RequestError) -> str:
        detail = " ".join(self.address.without_key(failure.detail).split())[:400].rstrip(".")
        return f"HTTP {failure.status}: {detail}".removesuffix(": ") if failure.status else detail

    def _explained(self, failure: RequestError) -> ProviderError:
        address, cause, status = self.address, self._cause(failure), failure.status
        if failure.too_long:
            return ContextFullError(
                f"The conversation is too long for {self.name} ({cause}). Serve the model with a longer context, "
                "or lower `max_tokens` under [model]."
            )
        if status is None:
            advice = "Check --base-url and that the server is up, then run the same command again."
        elif status in (401, 403):
            advice = f"Set {address.key_env} to a key that this endpoint accepts."
        elif status in (200, 404, 405) or 300 <= status < 400:
            advice = "Check --model and --base-url" + (
                ", which often ends in /v1." if address.provider == "openai" else "."
            )
        elif failure.unparsed:
            advice = "The server cannot read the model's reply. Run the same command to ask for another."
        elif failure.passing:
            advice = "Run the same command later to go on."
        elif "tool" in failure.detail.lower():
            advice = f"If the endpoint has no tool calls, {_USE_TEXT}"
        else:
            advice = "Check the account, and the settings under [model] in harnessforge.toml."
        return ProviderError(f"The request for {self.name} to {address.place} failed ({cause}). {advice}")


def _window_in(entry: object) -> int | None:
    if not isinstance(entry, dict):
        return None
    windows = (entry[field] for field in _WINDOW_FIELDS if isinstance(entry.get(field), int))
    return next(windows, None) or _window_in(entry.get("meta"))


def connect(settings: ModelSettings) -> Model:
    """The model that the settings name. No request is made yet. For a forge's settings, use `model_of`."""
    return Model(settings)


def model_of(forge: Forge, settings: ModelSettings | None = None, url_setting: str = "model.base_url") -> Model:
    """The forge's model, or one made of its settings. No key is sent on the word of an untrusted file."""
    settings = settings or forge.settings.model
    if settings.key_env:
        forge.trust.require("model.key_env")
    model = Model(settings)
    if model.address.has_secret and (settings.base_url or "") != endpoint_variable(model.address.provider):
        forge.trust.require(url_setting)
    return model
