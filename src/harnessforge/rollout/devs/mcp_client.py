"""Any MCP client in the Dev's seat. Only its calls are seen, so each call is a turn, and the episode is no SFT data."""

import queue
import threading
from concurrent.futures import Future

from harnessforge.errors import PausedError
from harnessforge.records.conversation import help_blocks, tool_result
from harnessforge.records.episode import Seat
from harnessforge.records.messages import Reply, Tool, ToolCall
from harnessforge.rollout.devs.mcp_tools import mcp_part
from harnessforge.rollout.devs.protocol import Briefing
from harnessforge.rollout.episode import Episode

TASK = Tool("task", "Read the milestone to build now. Call it first, and after each milestone.", {"type": "object"})
INSTRUCTIONS = (
    "Call task to get a milestone. Build it with this server's tools alone, and go on until task has no more."
)
_RECAP_COMMANDS = 20


def recap(episode: Episode) -> str:
    """For an agent that takes up an episode with no memory of it."""
    if not episode.steps:
        return ""
    commands = [f"$ {step.action.content[:200]}" for step in episode.steps if step.action.tool == "bash"]
    heading = (
        f"\n\n# So far\n\n{episode.turn} turns are used, and your edits are in place. The last commands, and the help:"
    )
    return "\n".join([heading, *commands[-_RECAP_COMMANDS:], *(b for s in episode.steps for b in help_blocks(s))])


class McpClientDev:
    """The server's thread hands calls to `answer`; the episode's thread takes them in `work`, one episode at a time."""

    def __init__(self, model: str | None) -> None:
        self._model = model
        self._calls: queue.SimpleQueue[tuple[ToolCall, Future[str]] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._current: Future[str] | None = None
        self._last_word: str | None = None

    def check(self) -> None:
        mcp_part("server.lowlevel")

    def seat(self, briefing: Briefing) -> Seat:
        return Seat(dev="mcp", model=self._model, fidelity="tool_calls", prompt=briefing.prompt, tools=briefing.tools)

    def work(self, episode: Episode) -> None:
        briefed = False
        while not episode.done:
            if not (waiting := self._calls.get()):
                self.disconnect()
                raise PausedError("The client has gone. Serve the chain again to go on.")
            call, self._current = waiting
            if call.name == TASK.name:
                briefed, text = True, "\n\n".join(m.content for m in episode.info.seat.prompt) + recap(episode)
            elif briefed:
                call = ToolCall(call.id or f"call_{episode.turn + 1}", call.name, call.arguments)
                text = tool_result(episode.take_turn(Reply(calls=(call,)))[0])
            else:
                # Calls meant for the last milestone must not land in this one.
                text = "Nothing was run. Call task first, to read the milestone."
            self._current.set_result(text + "\nThis milestone is over. Call task for the next." * episode.done)

    def answer(self, call: ToolCall) -> Future[str]:
        future: Future[str] = Future()
        with self._lock:
            if self._last_word is None:
                self._calls.put((call, future))
            else:
                future.set_result(self._last_word)
        return future

    def disconnect(self) -> None:
        self._calls.put(None)

    def close(self, last_word: str) -> None:
        """The run is over. Every call, waiting or yet to come, gets this answer."""
        with self._lock:
            self._last_word, unanswered = last_word, [self._current]
            while not self._calls.empty():
                unanswered.append((waiting := self._calls.get()) and waiting[1])
        for future in unanswered:
            if future and not future.done():
                future.set_result(last_word)
