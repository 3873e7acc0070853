"""Asks a model for an episode's next reply. The built-in Dev and the scaffolds that run as libraries share it."""

import logging
from typing import NamedTuple

from harnessforge.errors import ContextFullError, InputError, ProviderError
from harnessforge.models import model_of
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Reply, Usage
from harnessforge.records.steps import Shrink
from harnessforge.rollout.devs.shrinking import halved, nearly_full
from harnessforge.rollout.devs.text_protocol import with_call
from harnessforge.rollout.episode import Episode

log = logging.getLogger(__name__)


class Turn(NamedTuple):
    """The arguments of `Episode.take_turn`."""

    reply: Reply
    usage: Usage
    shrink: Shrink | None


class Speaker:
    def __init__(self, forge: Forge) -> None:
        self.model = model_of(forge)
        self._cost_is_limited = forge.settings.run.max_cost is not None

    def check(self) -> None:
        if self._cost_is_limited:
            self.model.require_price()
        self.model.check(tools=self.model.settings.protocol == "tools")

    def require_tool_calls(self, dev: str) -> None:
        if self.model.settings.protocol != "tools":
            raise InputError(f"{dev} needs an endpoint with tool calls. For the text protocol, use --dev builtin.")

    def next_turn(self, episode: Episode) -> Turn:
        """What the model is sent is always what the record rebuilds, with the returned `shrink`."""
        model, seat, shrink = self.model, episode.info.seat, None
        messages, window = episode.messages(), model.context_window
        if window and nearly_full(messages, episode.steps, window, model.settings.max_tokens):
            shrink = self._halved(episode, None)
            messages = episode.messages(shrink)
        while True:
            try:
                reply, usage = model.complete(messages, seat.tools if seat.protocol == "tools" else ())
                break
            except ContextFullError:
                if not (shrink := self._halved(episode, shrink)):
                    raise
                messages = episode.messages(shrink)
        if self._cost_is_limited and usage.cost is None:
            raise ProviderError(
                f"{model.name} reports no token counts, so a cost limit cannot be kept. Drop --max-cost."
            )
        if seat.protocol == "text":
            reply = with_call(reply, episode.tools, episode.turn + 1)
        return Turn(reply, usage, shrink)

    def _halved(self, episode: Episode, shrink: Shrink | None) -> Shrink | None:
        # Anthropic refuses signed reasoning once anything before it has changed.
        bound = self.model.address.provider == "anthropic"
        if smaller := halved(episode.info.seat, episode.steps, shrink, drop_reasoning=bound):
            log.info("%s: the context is full at turn %d; shrinking the history", episode.info.id, episode.turn + 1)
        return smaller
