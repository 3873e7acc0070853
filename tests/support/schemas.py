"""Checks a forge directory against the published schemas."""

import json
from pathlib import Path

import yaml
from jsonschema import Draft202012Validator

ROOT = Path(__file__).parents[2]
FILES = {
    "milestones/*.yaml": "plan",
    "milestones/*/*.proof.json": "proof",
    "trajectories/*/*/*/episode.json": "episode-info",
    "trajectories/*/*/*/trajectory.jsonl": "step",
    "trajectories/*/*/*/mentor_log.json": "mentor-log",
    "trajectories/*/*/*/result.json": "result",
    "tasks/*.yaml": "card",
    "datasets/sft.jsonl": "sft-row",
    "datasets/segments.jsonl": "sft-row",
    "datasets/dpo.jsonl": "dpo-row",
    "datasets/manifest.json": "manifest",
}


def records_in(path):
    text = path.read_text()
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in text.split("\n") if line]
    return [yaml.safe_load(text) if path.suffix == ".yaml" else json.loads(text)]


def check_forge(forge):
    for pattern, name in FILES.items():
        validator = Draft202012Validator(json.loads((ROOT / f"docs/schemas/{name}.json").read_text()))
        records = [record for path in forge.root.glob(pattern) for record in records_in(path)]
        assert records, pattern
        for record in records:
            validator.validate(record)
            assert record["format"] >= 1
