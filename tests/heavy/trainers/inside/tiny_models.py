"""Saves a tiny random Qwen3 model under each of the named Qwen chat templates: TOKENIZER FOLDER TEMPLATE..."""

import sys
from importlib.resources import files

from transformers import AutoTokenizer, Qwen3Config, Qwen3ForCausalLM

source, folder, *templates = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(source)
tokenizer.model_max_length = 131072
sizes = {"hidden_size": 8, "intermediate_size": 8, "head_dim": 8, "num_attention_heads": 1, "num_key_value_heads": 1}
config = Qwen3Config(vocab_size=len(tokenizer), num_hidden_layers=1, max_position_embeddings=131072, **sizes)
model = Qwen3ForCausalLM(config)
for name in templates:
    tokenizer.chat_template = files("trl").joinpath(f"chat_templates/{name}.jinja").read_text()
    tokenizer.save_pretrained(f"{folder}/{name}")
    model.save_pretrained(f"{folder}/{name}")
