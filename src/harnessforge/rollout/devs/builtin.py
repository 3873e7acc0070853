"""The built-in Dev: a model, the Episode's tools, and nothing else."""

from harnessforge.records.episode import Seat
from harnessforge.records.forge import Forge
from harnessforge.rollout.devs.protocol import Briefing
from harnessforge.rollout.devs.speaker import Speaker
from harnessforge.rollout.devs.text_protocol import offered
from harnessforge.rollout.episode import Episode


class BuiltinDev:
    def __init__(self, forge: Forge) -> None:
        self._speaker = Speaker(forge)

    def check(self) -> None:
        self._speaker.check()

    def seat(self, briefing: Briefing) -> Seat:
        model = self._speaker.model
        briefing = offered(briefing, model.settings.protocol)
        return Seat(
            dev="builtin",
            model=model.name,
            protocol=model.settings.protocol,
            prompt=briefing.prompt,
            tools=briefing.tools,
            sampling=model.sampling,
        )

    def work(self, episode: Episode) -> None:
        while not episode.done:
            episode.take_turn(*self._speaker.next_turn(episode))
