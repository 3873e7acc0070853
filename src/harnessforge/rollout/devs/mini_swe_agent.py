"""mini-swe-agent in the Dev's seat: its own loop, prompts, tool and wording, with the Episode as its environment."""

import platform

from jinja2 import StrictUndefined, Template

from harnessforge.records.conversation import tool_result
from harnessforge.records.episode import Seat
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Json, Message, Tool
from harnessforge.records.steps import Step
from harnessforge.rollout.devs.protocol import Briefing
from harnessforge.rollout.devs.speaker import Speaker, Turn
from harnessforge.rollout.episode import Episode
from harnessforge.rollout.wording import mini_config, mini_swe_agent

_COMMANDS = {
    "ask_mentor": 'To ask for a hint when you are stuck, run `ask_mentor "QUESTION"` as a whole command.',
    "plan": 'The plan tool is the command `plan "STEPS"`, run as a whole command.',
}


class MiniSweAgentDev:
    def __init__(self, forge: Forge) -> None:
        self._templates = mini_config()["agent"]
        self._speaker = Speaker(forge)

    def check(self) -> None:
        self._speaker.require_tool_calls("mini-swe-agent")
        self._speaker.check()

    def seat(self, briefing: Briefing) -> Seat:
        commands = [_COMMANDS[tool.name] for tool in briefing.tools if tool.name in _COMMANDS]
        # The sandbox is Linux on any host, and the host's own details do not belong in training data.
        variables = {"system": "Linux", "release": "", "version": "", "machine": platform.machine()}
        variables["task"] = "\n\n".join([briefing.task, briefing.system, *commands])
        system, task = (
            Template(self._templates[name], undefined=StrictUndefined).render(variables)
            for name in ("system_template", "instance_template")
        )
        return Seat(
            dev="mini-swe-agent",
            model=self._speaker.model.name,
            wording="mini-swe-agent",
            prompt=(Message(role="system", content=system), Message(role="user", content=task)),
            tools=(Tool(**mini_swe_agent("models.utils.actions_toolcall").BASH_TOOL["function"]),),
            sampling=self._speaker.model.sampling,
        )

    def work(self, episode: Episode) -> None:
        bridge, (system, task) = _Bridge(episode, self._speaker), episode.info.seat.prompt
        # The limits are the Episode's, so the agent's own are off.
        agent = mini_swe_agent("agents.default").DefaultAgent(
            bridge,
            bridge,
            system_template="{{system}}",
            instance_template="{{task}}",
            cost_limit=0,
            max_consecutive_format_errors=0,
        )
        agent.run(task.content, system=system.content)


class _Bridge:
    """The agent's model and its environment. A turn's calls run together, when the agent executes the first."""

    config = None

    def __init__(self, episode: Episode, speaker: Speaker) -> None:
        self._episode, self._speaker = episode, speaker
        self._turn: Turn | None = None
        self._steps: list[Step] = []

    def query(self, _: list[Json]) -> Json:
        self._turn = self._speaker.next_turn(self._episode)
        actions = [{"tool_call_id": call.id} for call in self._turn.reply.calls]
        if not actions:
            message = {"role": "user", "content": self.execute({})["output"]}
            raise mini_swe_agent("exceptions").FormatError(message)
        return {"role": "assistant", "content": self._turn.reply.text, "extra": {"actions": actions}}

    def execute(self, _: Json) -> Json:
        if self._turn:
            self._steps, self._turn = self._episode.take_turn(*self._turn), None
        if self._episode.done:
            raise mini_swe_agent("exceptions").Submitted({"role": "exit", "content": ""})
        return {"output": tool_result(self._steps.pop(0))}

    def format_observation_messages(self, message: Json, outputs: list[Json], _: Json) -> list[Json]:
        pairs = zip(message["extra"]["actions"], outputs, strict=True)
        return [{"role": "tool", "content": output["output"], **action} for action, output in pairs]

    def format_message(self, **message: object) -> Json:
        return message

    def get_template_vars(self) -> Json:
        return {}

    serialize = get_template_vars
