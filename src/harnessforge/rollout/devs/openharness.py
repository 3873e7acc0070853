"""OpenHarness in the Dev's seat: its query engine and system prompt, with a registry of the Episode's tools alone.

Its command line is not used, because that always runs its own shell on the host.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from types import SimpleNamespace
from typing import Any

from harnessforge.records.conversation import tool_result
from harnessforge.records.episode import Seat
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Tool
from harnessforge.records.steps import Step
from harnessforge.rollout.devs.protocol import Briefing
from harnessforge.rollout.devs.speaker import Speaker, Turn
from harnessforge.rollout.episode import Episode
from harnessforge.rollout.extras import load_extra
from harnessforge.sandbox.protocol import WORKSPACE


def _part(module: str) -> Any:
    return load_extra(f"openharness.{module}", "openharness")


class OpenHarnessDev:
    def __init__(self, forge: Forge) -> None:
        _part("engine.query_engine")
        # Past this size it would write a result to a file in the user's home. The sandbox already bounds output.
        os.environ["OPENHARNESS_TOOL_OUTPUT_INLINE_CHARS"] = str(sys.maxsize)
        self._speaker = Speaker(forge)

    def check(self) -> None:
        self._speaker.require_tool_calls("openharness")
        self._speaker.check()

    def seat(self, briefing: Briefing) -> Seat:
        names = ", ".join(tool.name for tool in briefing.tools)
        own = _part("prompts.system_prompt").get_base_system_prompt()
        system = f"{own}\n\n# This task\n\nThe only tools provided here are {names}.\n\n{briefing.system}"
        model, prompt = self._speaker.model, briefing._replace(system=system).prompt
        return Seat(dev="openharness", model=model.name, prompt=prompt, tools=briefing.tools, sampling=model.sampling)

    def work(self, episode: Episode) -> None:
        asyncio.run(_Bridge(episode, self._speaker).run())


class _Bridge:
    """The engine's API client, and what stands behind its tools."""

    def __init__(self, episode: Episode, speaker: Speaker) -> None:
        self._episode, self._speaker = episode, speaker
        self._turn: Turn | None = None
        self._steps: list[Step] = []
        self._error: Exception | None = None

    async def run(self) -> None:
        episode, engine = self._episode, self._engine()
        # The engine stops at a reply with no call, and goes on with the Episode's answer to that reply.
        while not episode.done:
            turn = episode.turn
            async for event in engine.submit_message(episode.messages()[-1].content):
                if self._turn and isinstance(event, _part("engine.stream_events").AssistantTurnComplete):
                    self._steps, self._turn = episode.take_turn(*self._turn), None
                    if episode.done:
                        return
            if self._error or episode.turn == turn:
                raise self._error or RuntimeError("OpenHarness stopped without asking the model")

    def _engine(self) -> Any:
        seat, registry = self._episode.info.seat, _part("tools.base").ToolRegistry()
        for tool in seat.tools:
            registry.register(self._tool(tool))
        permissions = _part("config.settings").PermissionSettings(allowed_tools=[tool.name for tool in seat.tools])
        return _part("engine.query_engine").QueryEngine(
            api_client=self,
            tool_registry=registry,
            permission_checker=_part("permissions.checker").PermissionChecker(permissions),
            cwd=WORKSPACE,
            model=seat.model,
            system_prompt=seat.prompt[0].content,
            # The limits and the shrinking are the Episode's, so that the record shows what the model saw.
            max_turns=None,
            auto_compact_threshold_tokens=sys.maxsize,
        )

    def _tool(self, tool: Tool) -> object:
        async def execute(*_: object) -> object:
            step = next(step for step in self._steps if step.action.tool == tool.name)
            self._steps.remove(step)
            return _part("tools.base").ToolResult(tool_result(step), is_error=step.malformed)

        schema = {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
        return SimpleNamespace(
            name=tool.name,
            # The Episode checks the arguments.
            input_model=SimpleNamespace(model_validate=dict),
            execute=execute,
            is_read_only=lambda _: False,
            to_api_schema=lambda: schema,
        )

    async def stream_message(self, _: object) -> AsyncIterator[object]:
        try:
            self._turn = reply, usage, _ = self._speaker.next_turn(self._episode)
        except Exception as error:
            # The engine turns an error into an event, and reacts to its words.
            self._error = error
            raise RuntimeError("stopped") from None
        messages = _part("engine.messages")
        calls = [messages.ToolUseBlock(id=call.id, name=call.name, input=call.parsed() or {}) for call in reply.calls]
        # It would drop an empty reply, which is still a turn.
        content = [messages.TextBlock(text=reply.text.strip() or "..."), *calls]
        yield _part("api.client").ApiMessageCompleteEvent(
            message=messages.ConversationMessage(role="assistant", content=content),
            usage=_part("api.usage").UsageSnapshot(input_tokens=usage.input, output_tokens=usage.output),
        )
