"""An agent loop for verl. Sampled tokens are kept as they came and never encoded again, so the mask is exact."""

import asyncio
import re
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopMetrics, AgentLoopOutput
from verl.experimental.agent_loop.tool_parser import ToolParser
from verl.tools.schemas import OpenAIFunctionToolSchema

from harnessforge.api.rl.exchange import CallProtocol, Observation
from harnessforge.api.rl.remote import RemoteEnvironment
from harnessforge.errors import InputError
from harnessforge.records.messages import Json, ToolCall


@dataclass
class _Rollout:
    messages: list[Json]
    tools: list[Json]
    tokens: list[int]
    """The prompt and all that follows it. `mask` and `logprobs` cover what follows."""
    mask: list[int] = field(default_factory=list)
    logprobs: list[float] | None = None
    turns: int = 0
    request_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    extra_fields: Json = field(default_factory=dict)
    routed_experts: Any = None
    generating: float = 0


class HarnessForgeLoop(AgentLoopBase):  # type: ignore[misc]
    """One episode on the server at `url`. Give `model`, a name, to let the episodes become SFT data."""

    def __init__(
        self, *args: Any, url: str, protocol: CallProtocol = "tools", model: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._environment = RemoteEnvironment(url)
        self._reset = partial(self._environment.reset, protocol=protocol, model=model)
        self._parser = ToolParser.get_tool_parser(self.rollout_config.multi_turn.format, self.tokenizer)

    async def run(self, sampling_params: Json, **row: Any) -> Any:
        began, info = time.monotonic(), row["extra_info"]
        seen = await _ask(self._reset, [str(info.get("task") or f"{info['name']}/{info['milestone']}")])
        rollout = await self._begin(seen)
        while not seen.done:
            reply = await self._generate(rollout, sampling_params)
            seen = await _ask(self._environment.step, {seen.episode: reply})
            if not seen.done and not await self._append(rollout, reply, seen.messages):
                seen = await _ask(self._environment.end, [seen.episode])
        prompt_length = len(rollout.tokens) - len(rollout.mask)
        scores = {"won": float(seen.won), "hint_level": seen.hint_level}
        return AgentLoopOutput(
            prompt_ids=rollout.tokens[:prompt_length],
            response_ids=rollout.tokens[prompt_length:],
            response_mask=rollout.mask,
            response_logprobs=rollout.logprobs,
            routed_experts=rollout.routed_experts,
            reward_score=seen.reward,
            num_turns=2 * rollout.turns,
            metrics=AgentLoopMetrics(
                generate_sequences=rollout.generating, tool_calls=time.monotonic() - began - rollout.generating
            ),
            extra_fields=rollout.extra_fields | {"episode": seen.episode, "reward_extra_info": scores},
        )

    async def _begin(self, seen: Observation) -> _Rollout:
        messages = [_for_template(self._inert(message)) for message in seen.messages]
        # verl's own helper would cut a long prompt from the left, and the task with it.
        build = self.continuous_token_builder.build_initial_tokens
        tokens = await asyncio.to_thread(build, messages, tools=seen.tools or None)
        if len(tokens) > self.rollout_config.prompt_length:
            raise InputError(f"The prompt of {seen.episode} has {len(tokens)} tokens. Raise data.max_prompt_length.")
        return _Rollout(messages, seen.tools, tokens)

    async def _generate(self, rollout: _Rollout, sampling_params: Json) -> Json:
        began, room = time.monotonic(), self.rollout_config.response_length - len(rollout.mask)
        sampling = sampling_params | {"max_tokens": min(room, sampling_params.get("max_tokens") or room)}
        if stops := self._parser.stop_token_ids if rollout.tools else None:
            sampling["stop_token_ids"] = [*(sampling.get("stop_token_ids") or ()), *stops]
        output = await self.server_manager.generate(
            request_id=rollout.request_id, prompt_ids=rollout.tokens, sampling_params=sampling
        )
        # The reward must come only from tokens that are trained on.
        sampled, logprobs = list(output.token_ids[:room]), output.log_probs and output.log_probs[:room]
        merged, rollout.mask, rollout.logprobs = await self.ct_merge_assistant_token(
            rollout.tokens,
            sampled,
            rollout.mask,
            (rollout.logprobs or []) if logprobs else rollout.logprobs,
            logprobs or None,
        )
        rollout.tokens, rollout.routed_experts = merged.token_ids, output.routed_experts
        newest = {name: value for name, value in output.extra_fields.items() if name == "max_global_steps"}
        rollout.extra_fields = output.extra_fields | rollout.extra_fields | newest
        rollout.turns += 1
        rollout.generating += time.monotonic() - began
        return await self._reply(sampled, rollout)

    async def _reply(self, sampled: list[int], rollout: _Rollout) -> Json:
        text, calls = self.tokenizer.decode(sampled), []
        if rollout.tools:
            schemas = [OpenAIFunctionToolSchema.model_validate(tool) for tool in rollout.tools]
            text, calls = await self._parser.extract_tool_calls(sampled, schemas)
        ending = "|".join(map(re.escape, self.tokenizer.all_special_tokens))
        return {
            "role": "assistant",
            "content": re.sub(f"(?:{ending})$", "", (text or "").strip()).strip(),
            "tool_calls": [
                {
                    "id": call.tool_call_id or f"call_{rollout.request_id[:8]}_{rollout.turns}_{index}",
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for index, call in enumerate(calls)
            ],
        }

    async def _append(self, rollout: _Rollout, reply: Json, results: list[Json]) -> bool:
        """Adds the results, masked out. False if they would leave no room for another reply."""
        before = [*rollout.messages, _for_template(reply)]
        results = [self._inert(result) for result in results]
        merged, mask, logprobs = await self.ct_merge_context_msg(
            before, [*before, *results], rollout.tokens, rollout.mask, rollout.logprobs, tools=rollout.tools or None
        )
        most_turns = self.rollout_config.multi_turn.max_assistant_turns
        if len(mask) >= self.rollout_config.response_length or rollout.turns == most_turns:
            return False
        rollout.messages, rollout.tokens = [*before, *results], merged.token_ids
        rollout.mask, rollout.logprobs = mask, logprobs
        return True

    def _inert(self, message: Json) -> Json:
        """A task or an output that spells a control token, such as the end of a turn, must stay text."""
        text = message["content"]
        for token in self.tokenizer.all_special_tokens:
            text = text.replace(token, f"{token[:1]} {token[1:]}")
        return message | {"content": text}


def _for_template(message: Json) -> Json:
    """Chat templates take arguments as an object."""
    calls = [
        call | {"function": call["function"] | {"arguments": ToolCall(id="", **call["function"]).parsed() or {}}}
        for call in message.get("tool_calls", ())
    ]
    return {name: value for name, value in (message | {"tool_calls": calls}).items() if value != []}


async def _ask(method: Callable[[Any], list[Observation]], argument: object) -> Observation:
    # Slow commands must not fill the event loop's shared pool, which verl needs for tokenising.
    thread = ThreadPoolExecutor(1)
    try:
        (seen,) = await asyncio.get_running_loop().run_in_executor(thread, method, argument)
    finally:
        thread.shutdown(wait=False)
    return seen.checked()
