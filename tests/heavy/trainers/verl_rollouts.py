"""Runs under verl's Python: its own worker drives our loop, and a script stands in for the inference server."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import trl
import verl
from hydra import compose, initialize_config_dir
from transformers import AutoTokenizer, Qwen2Config
from verl.experimental.agent_loop.agent_loop import AgentLoopWorker
from verl.protocol import DataProto
from verl.workers.rollout.replica import TokenOutput

from harnessforge.api.rl.remote import RemoteEnvironment
from harnessforge.api.rl.verl_agent import EnvironmentManager


class Server:
    """Samples each reply in tokens that the tokenizer would not choose, so that encoding it again would show."""

    def __init__(self, tokenizer, replies):
        self.tokenizer, self.replies, self.calls = tokenizer, replies, {}

    async def generate(self, request_id, *, prompt_ids, sampling_params, **_):
        calls = self.calls.setdefault(request_id, [])
        text = self.replies[len(calls)]
        pieces = [*text[:4], text[4:], self.tokenizer.eos_token]
        tokens = [token for piece in pieces for token in self.tokenizer.encode(piece, add_special_tokens=False)]
        tokens = tokens[: sampling_params["max_tokens"]]
        calls.append({"prompt": list(prompt_ids), "sampled": tokens})
        return TokenOutput(token_ids=tokens, log_probs=[-0.5] * len(tokens))


def model_folder(tokenizer_folder):
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_folder)
    tokenizer.chat_template = (Path(trl.__file__).parent / "chat_templates/qwen2_5.jinja").read_text()
    tokenizer.save_pretrained("model")
    Qwen2Config(architectures=["Qwen2ForCausalLM"]).save_pretrained("model")
    return str(Path("model").absolute())


async def roll_out(url, model, replies, protocol, response_length):
    loop = {"name": "harnessforge", "_target_": "harnessforge.api.rl.verl_loop.HarnessForgeLoop", "url": url}
    Path("loop.yaml").write_text(json.dumps([loop | {"protocol": protocol, "model": "policy"}]))
    overrides = [
        f"actor_rollout_ref.model.path={model}",
        "actor_rollout_ref.rollout.name=vllm",
        "actor_rollout_ref.rollout.calculate_log_probs=True",
        "actor_rollout_ref.rollout.multi_turn.format=hermes",
        f"actor_rollout_ref.rollout.agent.agent_loop_config_path={Path('loop.yaml').absolute()}",
        "data.max_prompt_length=2048",
        f"data.max_response_length={response_length}",
    ]
    with initialize_config_dir(str(Path(verl.__file__).parent / "trainer/config"), version_base=None):
        config = compose("ppo_trainer", overrides)
    server = Server(None, replies)
    worker = AgentLoopWorker(config, server)
    server.tokenizer = tokenizer = worker.tokenizer
    row = {
        "agent_name": "harnessforge",
        "raw_prompt": [{"role": "user", "content": "unused"}],
        "extra_info": {"index": 0, "name": "shop", "milestone": "M1"},
    }
    columns = {name: np.fromiter([value] * 2, dtype=object) for name, value in row.items()}
    output = await worker.generate_sequences(DataProto(non_tensor_batch=columns))
    batch, present = output.batch[0], output.batch["attention_mask"][0].bool()
    mask = batch["response_mask"].bool()
    return {
        "calls": next(iter(server.calls.values())),
        "sequence": batch["input_ids"][present].tolist(),
        "trained": batch["responses"][mask].tolist(),
        "untrained": tokenizer.decode(batch["responses"][~mask & present[-response_length:]]),
        "logprobs_fit_mask": batch["rollout_log_probs"].tolist() == (mask * -0.5).tolist(),
        "rewards": output.batch["rm_scores"].sum(dim=1).tolist(),
        "episodes": list(output.non_tensor_batch["episode"]),
    }


def step_batch(url, replies):
    """As verl-agent's collector does: every slot gets an action at every step, done or not."""
    manager = EnvironmentManager(
        RemoteEnvironment(url), batch_size=1, group_size=2, max_steps=7, tasks=["shop/M1"], history_characters=300
    )
    first, _ = manager.reset(kwargs=None)
    steps = [manager.step([reply, "Nothing."]) for reply in [*replies, "<submit/>"]]
    infos = [[step[3][slot] for step in steps] for slot in range(2)]
    return {
        "first": first,
        "texts": [step[0]["text"][0] for step in steps],
        "rewards": np.array([step[1] for step in steps]).T.tolist(),
        "dones": np.array([step[2] for step in steps]).T.tolist(),
        "valid": np.array([info[-1]["is_action_valid"] for info in infos], dtype=bool).tolist(),
        "success": manager.success_evaluator(total_infos=infos, total_batch_list=[])["success_rate"].tolist(),
    }


def main(job):
    with subprocess.Popen(job["serve"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url, model = server.stderr.readline().split()[-1], model_folder(job["tokenizer"])
            answers = {name: asyncio.run(roll_out(url, model, *case)) for name, case in job["loops"].items()}
            answers["batch"] = step_batch(url, job["batch"])
        finally:
            server.terminate()
    Path("answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
