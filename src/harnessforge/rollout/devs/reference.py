"""The Dev that applies upstream's change, to check a chain for free."""

import base64
import json

from harnessforge.records.episode import Seat
from harnessforge.records.messages import Reply, ToolCall
from harnessforge.records.store import Store
from harnessforge.rollout.devs.protocol import Briefing
from harnessforge.rollout.episode import Episode


class ReferenceDev:
    def check(self) -> None:
        pass

    def seat(self, briefing: Briefing) -> Seat:
        return Seat(dev="reference", origin="reference", prompt=briefing.prompt, tools=briefing.tools)

    def work(self, episode: Episode) -> None:
        store, info = episode.chain.grader.store, episode.info
        solved = episode.chain.grader.ecosystem.combine(store, info.witness_tree, info.start_tree)
        changes = store.changes(info.start_tree, solved)
        calls = [("bash", {"command": applying(store, info.start_tree, solved)}), ("submit", {})]
        if info.harness != "v0":
            calls.insert(0, ("plan", {"steps": "Change " + ", ".join(change.path for change in changes)}))
        for tool, arguments in calls[episode.turn :]:
            if not episode.done:
                episode.take_turn(Reply(calls=(ToolCall(f"call_{episode.turn + 1}", tool, json.dumps(arguments)),)))


def applying(store: Store, old: str, new: str) -> str:
    """A command that turns a workspace from `old` into `new`: a readable patch, if a command can carry it."""
    patch = store.patch(old, new)
    text = patch.decode(errors="replace")
    if text.encode() == patch and "\0" not in text and "\r" not in text:
        return f"git apply --whitespace=nowarn <<'END_OF_PATCH'\n{text}END_OF_PATCH"
    return (
        f"base64 -d <<'END_OF_PATCH' | git apply --whitespace=nowarn\n{base64.encodebytes(patch).decode()}END_OF_PATCH"
    )
