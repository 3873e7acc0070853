import json

from harnessforge.api.distill import distill
from harnessforge.api.export import export
from harnessforge.api.imports import import_runs
from harnessforge.records.conversation import conversation
from harnessforge.records.datasets import read_sft
from harnessforge.records.forge import Forge
from harnessforge.records.trajectory import trajectories
from harnessforge.signals import redact_all


def told(forge):
    return [
        (found.result().status, [message.as_openai() for message in conversation(found.info.seat, found.steps())])
        for found in trajectories(forge)
    ]


def test_importing_the_export_gives_back_each_conversation_and_outcome(recorded, tmp_path):
    assert export(recorded, "atif").sources["episodes"].kept == 2
    import_runs(Forge(tmp_path), [recorded.exports_dir / "atif"])
    assert [list(episode) for episode in told(Forge(tmp_path))] == redact_all(told(recorded))


def test_steps_say_whether_the_sft_dataset_trains_them(recorded):
    export(recorded, "atif")
    row = next(read_sft(recorded))
    document = json.loads((recorded.exports_dir / f"atif/episodes/{row.episode}.json").read_text())
    marks = [step["extra"]["trained"] for step in document["steps"] if step["source"] == "agent"]
    assert marks == [bool(message["weight"]) for message in row.messages if message["role"] == "assistant"]
    assert set(marks) == {True, False}


def test_an_episode_that_was_left_out_is_not_trained_once_imported(recorded, tmp_path):
    export(recorded, "atif")
    path = recorded.exports_dir / f"atif/episodes/{next(read_sft(recorded)).episode}.json"
    (tmp_path / "left-out.json").write_text(path.read_text().replace('"trained": true', '"trained": false'))
    forge = Forge(tmp_path / "forge")
    assert import_runs(forge, [tmp_path / "left-out.json"]).added == {"success": 1}
    assert distill(forge).sft.kept == 0


def test_a_helped_episode_does_not_pass_for_unaided_once_imported(recorded, tmp_path):
    export(recorded, "atif")
    row = next(row for row in read_sft(recorded) if "<hf:mentor" in json.dumps(row.messages))
    forge = Forge(tmp_path / "forge")
    import_runs(forge, [recorded.exports_dir / f"atif/episodes/{row.episode}.json"])
    assert distill(forge).sft.kept == 0
