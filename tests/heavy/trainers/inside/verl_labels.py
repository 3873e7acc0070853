"""Stands where `torchrun` does in sft.sh, since verl trains only on accelerators.

It gives the script's overrides to verl's own configuration, dataset factory and collator.
"""

import sys
from pathlib import Path

import verl
from hydra import compose, initialize_config_dir
from labels import decoded, save
from verl.trainer.sft_trainer import create_sft_dataset
from verl.utils import hf_tokenizer
from verl.utils.dataset.dataset_utils import SFTTensorCollator

with initialize_config_dir(str(Path(verl.__file__).parent / "trainer/config"), version_base=None):
    config = compose("sft_trainer_engine", sys.argv[sys.argv.index("verl.trainer.sft_trainer") + 1 :])
tokenizer = hf_tokenizer(config.model.path)
dataset = create_sft_dataset(config.data.train_files, config.data, tokenizer, None)
batch = SFTTensorCollator(config.data.pad_mode)([dataset[index] for index in range(len(dataset))])
save(
    {
        "rows": [
            [decoded(tokenizer, *row)]
            for row in zip(batch["input_ids"].unbind(), batch["loss_mask"].unbind(), strict=True)
        ]
    }
)
