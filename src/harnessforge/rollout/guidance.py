"""What the Mentor can say in one episode: the prepared hints, and a model's guidance once they are used up."""

from collections.abc import Sequence

from harnessforge.disclosure import diff_hints
from harnessforge.errors import ProviderError
from harnessforge.models import Model, model_of
from harnessforge.records.conversation import tool_result
from harnessforge.records.episode import EpisodeInfo
from harnessforge.records.forge import Forge
from harnessforge.records.hints import HintText, read_hints
from harnessforge.records.messages import Usage
from harnessforge.records.steps import Step
from harnessforge.rollout.chain import Chain
from harnessforge.settings.model import ModelSettings

DIFF_CHARACTERS = 30_000
RECENT_STEPS = 8
INSTRUCTIONS = (
    "You mentor an engineer who is stuck on a task. You can see a reference solution, which they cannot. In at most "
    "150 words, tell them what they have misunderstood and what to do next. Do not paste the reference, and do not "
    "mention that you have one."
)


def hint_material(chain: Chain, info: EpisodeInfo) -> list[HintText]:
    """The milestone's hints. On carried code, the files and hunks are cut anew from that code's own witness."""
    store, ecosystem = chain.grader.store, chain.grader.ecosystem
    prepared = read_hints(chain.forge, chain.name, chain.milestone(info.milestone_id))
    fresh = diff_hints(store, ecosystem, info.start_tree, info.witness_tree)
    if info.start_tree != store.tree_of(chain.proof(info.milestone_id).start):
        outdated = {(hint.level, source) for hint in fresh for source in (hint.source, "plan")}
        return [*(hint for hint in prepared if (hint.level, hint.source) not in outdated), *fresh]
    levels = {hint.level for hint in prepared}
    return [*prepared, *(hint for hint in fresh if hint.level not in levels)]


def mentor_model(forge: Forge) -> Model | None:
    """The Mentor's model. It shares the Dev's endpoint settings if it is the same model, and else its URL and key."""
    name, url, dev = forge.settings.mentor.model, forge.settings.mentor.base_url, forge.settings.model
    if name is None:
        return None
    if name == dev.name and url is None:
        return model_of(forge)
    if url is None and (dev.name or "").split("/")[0] == name.split("/")[0]:
        return model_of(forge, ModelSettings(name=name, base_url=dev.base_url, key_env=dev.key_env))
    return model_of(forge, ModelSettings(name=name, base_url=url), "mentor.base_url")


def write_guidance(model: Model, chain: Chain, info: EpisodeInfo, steps: Sequence[Step]) -> tuple[str, Usage]:
    store, ecosystem = chain.grader.store, chain.grader.ecosystem

    def source_diff(tree: str) -> str:
        patch = store.patch(info.start_tree, ecosystem.combine(store, tree, info.start_tree))
        return patch.decode(errors="replace")[:DIFF_CHARACTERS]

    recent = "\n\n".join(
        f"$ {s.action.content or s.action.tool}\n{tool_result(s)[-1500:]}" for s in steps[-RECENT_STEPS:]
    )
    prompt = (
        f"{info.task}\n\n# Reference solution\n\n{source_diff(info.witness_tree)}\n\n"
        f"# Their changes so far\n\n{source_diff(steps[-1].snapshot or info.start_tree)}\n\n"
        f"# Their last actions\n\n{recent}"
    )
    answer = model.ask(INSTRUCTIONS, prompt)
    if not answer.reply.text.strip():
        raise ProviderError(f"The Mentor's model {model.name} answered with no text. Check --mentor-model.")
    return answer.reply.text.strip(), answer.usage
