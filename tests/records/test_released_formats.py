"""A forge directory that a release wrote opens, whole, in this one."""

import json
import subprocess
from pathlib import Path

import pytest
from support.chains import SOLVE, SUBMIT, play

from harnessforge.api.distill import distill
from harnessforge.api.report import report
from harnessforge.api.status import status
from harnessforge.records.conversation import conversation
from harnessforge.records.datasets import read_dpo, read_manifest
from harnessforge.records.forge import Forge
from harnessforge.records.reviews import read_reviews
from harnessforge.records.trajectory import trajectories


@pytest.fixture
def forge(tmp_path):
    subprocess.run(["tar", "-xzf", Path(__file__).with_name("format-1.tar.gz")], cwd=tmp_path, check=True)
    return Forge(tmp_path / "forge")


def test_format_1_reads_as_it_was_written(forge):
    (chain,) = status(forge)
    assert [episode.status for episode in chain.episodes] == ["success", "success", "stuck", "stuck", None]
    rebuilt = {
        found.id: [message.as_openai() for message in conversation(found.info.seat, found.steps())]
        for found in trajectories(forge)
    }
    assert rebuilt == json.loads((forge.root.parent / "conversations.json").read_text())
    assert read_reviews(forge)["shop/M2/run.1"].note == "Gave up."
    assert len(list(read_dpo(forge))) == read_manifest(forge).dpo.kept > 0


def test_format_1_resumes_distils_and_reports(forge):
    results = play(forge, {"M3": [SOLVE["M3"], SUBMIT]}, origin="scripted")
    assert (results["shop/M3/run.1"].status, results["shop/M3/run.1"].total_turns) == ("success", 2)
    assert distill(forge).episodes.found == 5
    assert "Print receipts" in report(forge).read_text()
