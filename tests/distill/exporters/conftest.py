import pytest
from support.chains import BREAK, SOLVE, SUBMIT, TEST, play, shop_forge

from harnessforge.api.distill import distill

KEY = "ghp_" + "Zx81Qm4TbV7cLp20RfYw5HdKs93NgEa6UjXo"
FREE = {"M2": {"shop/__init__.py": "NAME = 'shop'\n", "README.md": "A shop.\n"}}


@pytest.fixture(scope="package")
def recorded(tmp_path_factory):
    """The shop, distilled. M1's Dev saw a key, got stuck and recovered. M3 was never run."""
    forge = shop_forge(tmp_path_factory.mktemp("recorded") / "forge", free=FREE, distill={"held_out": 0})
    show_key = f"echo {KEY[:6]}''{KEY[6:]} | tee /tmp/key; echo 'print(1)' > /tmp/repro.py"
    turns = {"M1": [show_key, *[BREAK, TEST] * 4, SOLVE["M1"], TEST, SUBMIT], "M2": [[SOLVE["M2"], "ls"], SUBMIT]}
    play(forge, turns, milestones=["M1", "M2"])
    distill(forge)
    return forge


@pytest.fixture
def key():
    return KEY
