import shutil

import pytest
from support.shop import SETTINGS, build_shop

from harnessforge.api.plan import plan
from harnessforge.records.forge import Forge


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return build_shop(tmp_path_factory.mktemp("source") / "shop")


@pytest.fixture(scope="session")
def mined(shop, tmp_path_factory):
    """The forge and the result of one `plan` of the shop. Tests only read it."""
    directory = tmp_path_factory.mktemp("mined")
    (directory / "harnessforge.toml").write_text(SETTINGS)
    forge = Forge(directory)
    return forge, plan(forge, str(shop.path), from_ref="v1.0", to_ref="v1.1")


@pytest.fixture
def forge(tmp_path):
    (tmp_path / "forge").mkdir()
    (tmp_path / "forge" / "harnessforge.toml").write_text(SETTINGS)
    return Forge(tmp_path / "forge")


@pytest.fixture
def copied(mined, tmp_path):
    """A copy of the mined forge, to edit and to plan again."""
    return Forge(shutil.copytree(mined[0].root, tmp_path / "copy"))
