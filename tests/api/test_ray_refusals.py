"""What cannot go to a cluster is refused before any is joined. tests/heavy/ray has the real one."""

import pytest
from support.chains import ScriptedDev, shop_forge

from harnessforge.api.run import run
from harnessforge.errors import InputError
from harnessforge.records.trajectory import trajectories


def test_what_lives_on_this_machine_is_refused(tmp_path):
    forge, replies = shop_forge(tmp_path / "forge"), tmp_path / "replies.yaml"
    replies.write_text("episodes: []\n")
    for given, options, message in (
        (forge, {"dev": ScriptedDev({})}, "A Dev object"),
        (forge.configured(mentor={"policy": "human"}), {"person": input}, "human Mentor stay"),
        (forge.configured(run={"dev": "replay", "replies": str(replies)}), {}, "replay Dev reads"),
    ):
        with pytest.raises(InputError, match=message):
            run(given, ["shop"], ray="127.0.0.1:1", **options)
    assert not trajectories(forge)
