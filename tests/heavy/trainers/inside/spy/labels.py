"""Decodes what a trainer is about to train on."""

import json
import os
from itertools import groupby
from pathlib import Path


def decoded(tokenizer, ids, mask):
    """One sequence: its text, the text before its first label, its length, and each stretch of trained tokens."""
    stretches = groupby(zip(ids.tolist(), mask.tolist(), strict=True), key=lambda token: bool(token[1]))
    trained = [tokenizer.decode([id_ for id_, _ in tokens]) for is_trained, tokens in stretches if is_trained]
    context = tokenizer.decode(ids[: mask.tolist().index(1)])
    return {"text": tokenizer.decode(ids), "context": context, "tokens": len(ids), "trained": trained}


def save(rows):
    Path(os.environ["LABELS_FILE"]).write_text(json.dumps(rows))


def watch_trainer():
    """Makes every Trainer decode each row as its collator gives it, before it trains. A pair gives two sequences."""
    from transformers import Trainer

    train = Trainer.train

    def sequences(trainer, row):
        batch = trainer.data_collator([row])
        masks = batch["labels"] != -100 if "labels" in batch else batch["completion_mask"]
        tokenizer = getattr(trainer, "template", trainer).__dict__.get("processor") or trainer.processing_class
        for ids, mask, seen in zip(batch["input_ids"], masks, batch["attention_mask"].bool(), strict=True):
            yield decoded(tokenizer, ids[seen], mask[seen])

    def watched(self, *arguments, **options):
        rows = [list(sequences(self, self.train_dataset[index])) for index in range(len(self.train_dataset))]
        outcome = train(self, *arguments, **options)
        save({"rows": rows, "steps": outcome.global_step, "loss": outcome.training_loss})
        return outcome

    Trainer.train = watched
