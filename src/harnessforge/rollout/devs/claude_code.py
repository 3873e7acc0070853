"""Claude Code in the Dev's seat. A whole reply on its event stream is a turn, and MCP carries the results back."""

import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import Future

from msgspec.structs import replace

from harnessforge.errors import InputError, ProviderError
from harnessforge.models import Completion, Model
from harnessforge.records.conversation import tool_result
from harnessforge.records.episode import Seat
from harnessforge.records.files import write_json
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Json, ToolCall
from harnessforge.rollout.devs.claude_process import Claude, running_claude
from harnessforge.rollout.devs.claude_stream import read_events
from harnessforge.rollout.devs.mcp_client import recap
from harnessforge.rollout.devs.mcp_tools import mcp_part
from harnessforge.rollout.devs.protocol import Briefing
from harnessforge.rollout.devs.speaker import Speaker
from harnessforge.rollout.episode import Episode
from harnessforge.rollout.wording import CLAUDE_PREFIX


class ClaudeCodeDev:
    def __init__(self, forge: Forge) -> None:
        forge.trust.require("run.claude_command")
        self._speaker, self._command = Speaker(forge), forge.settings.run.claude_command

    def check(self) -> None:
        if self._speaker.model.address.provider != "anthropic":
            raise InputError("Claude Code speaks only Anthropic's format. Give --model anthropic/NAME.")
        self._program()
        mcp_part("server.lowlevel")
        self._speaker.require_tool_calls("claude-code")
        self._speaker.check()

    def seat(self, briefing: Briefing) -> Seat:
        tools = sorted((replace(t, name=CLAUDE_PREFIX + t.name) for t in briefing.tools), key=lambda tool: tool.name)
        model = self._speaker.model.name
        return Seat(dev="claude-code", model=model, wording="claude-code", prompt=briefing.prompt, tools=tuple(tools))

    def work(self, episode: Episode) -> None:
        seat, model = episode.info.seat, self._speaker.model
        if seat.wording != "claude-code":
            raise InputError(f"Claude Code cannot go on from {episode.info.id}, which another Dev began. Use that Dev.")
        session = _Session(episode, model)
        with running_claude(self._program(), model, seat.prompt[0].content, episode.tools, session.result) as claude:
            session.follow(claude)

    def _program(self) -> str:
        if program := shutil.which(self._command):
            return os.path.abspath(program)  # noqa: PTH100 - a launcher may depend on the name it is called by
        raise InputError(
            f"Claude Code is not installed as {self._command!r}. Run `npm install -g @anthropic-ai/claude-code`, "
            "or give its path as `claude_command` under [run] in harnessforge.toml."
        )


class _Session:
    def __init__(self, episode: Episode, model: Model) -> None:
        self._episode, self._model = episode, model
        self._results: dict[str, Future[str]] = {}
        self._checked = False
        self._owes_notice = False

    def result(self, call: ToolCall) -> Future[str]:
        """The MCP call may come before or after its reply is whole. It runs nothing itself."""
        if not call.id:
            raise ProviderError("This version of Claude Code does not name its tool calls. Upgrade it.")
        return self._results.setdefault(call.id, Future())

    def follow(self, claude: Claude) -> None:
        episode = self._episode
        if episode.steps:
            self._diverged()
        claude.say(episode.info.seat.prompt[1].content + recap(episode))
        for event in read_events(self._lines(claude)):
            if isinstance(event, Completion):
                self._take_turn(event)
                if episode.done:
                    return
            elif event.get("type") == "result":
                if event.get("is_error") or not self._owes_notice:
                    raise self._failure(str(event.get("result") or event.get("errors") or event.get("subtype")))
                claude.say(tool_result(episode.steps[-1]))
                self._owes_notice = False
            elif event.get("subtype") == "init":
                self._check_tools(event)
            elif event.get("subtype") == "compact_boundary" or (event.get("type") == "user" and not self._ours(event)):
                self._diverged()
        raise self._failure(claude.errors.read_text(errors="replace"))

    def _lines(self, claude: Claude) -> Iterator[bytes]:
        """Claude Code's own timeout ends once a reply begins, so the whole reply is timed here."""
        seconds, turn, deadline = self._model.settings.timeout, -1, 0.0
        while True:
            if turn != self._episode.turn:
                turn, deadline = self._episode.turn, time.monotonic() + seconds
            try:
                if not (line := claude.next_line(deadline)):
                    return
            except TimeoutError:
                raise self._failure(f"no whole reply within {seconds:g} s") from None
            yield line

    def _take_turn(self, completion: Completion) -> None:
        if not self._checked:
            raise self._failure("it did not list its tools")
        if self._owes_notice:
            # Claude Code has urged the model on by itself.
            self._diverged()
        self._owes_notice = not completion.reply.calls
        steps = self._episode.take_turn(completion.reply, self._model.pricing.priced(completion.usage))
        # At the end the process is stopped first, so that it spends nothing more.
        for call, step in zip(completion.reply.calls, steps, strict=False) if not self._episode.done else ():
            if (future := self.result(call)).done():
                raise self._failure("the endpoint gave two calls the same id")
            future.set_result(tool_result(step))

    def _check_tools(self, event: Json) -> None:
        listed, ours = set(event.get("tools", ())), {tool.name for tool in self._episode.info.seat.tools}
        if foreign := sorted(listed - ours):
            raise ProviderError(
                f"Claude Code offers tools that act outside the sandbox ({', '.join(foreign)}), so it was stopped. "
                "Remove them from its managed settings, or use another version."
            )
        if listed != ours:
            raise self._failure("it did not connect to the episode's tools")
        self._checked = True

    def _ours(self, event: Json) -> bool:
        """Whether a message to the model holds only results that the Episode gave, unchanged."""
        for block in event["message"]["content"]:
            future = self._results.get(block.get("tool_use_id", "")) if isinstance(block, dict) else None
            if not (future and future.done()):
                return False
            if block.get("content") not in (future.result(), [{"type": "text", "text": future.result()}]):
                return False
        return True

    def _diverged(self) -> None:
        """The model has been shown something that the record does not hold, so the episode is no SFT data."""
        info = self._episode.info
        info.seat = replace(info.seat, fidelity="tool_calls")
        write_json(self._episode.trajectory.info_path, info)

    def _failure(self, cause: str) -> ProviderError:
        cause = " ".join(self._model.address.without_key(cause).split())[-400:] or "no message"
        return ProviderError(f"Claude Code stopped ({cause}). Put that right, then run the same command to go on.")
