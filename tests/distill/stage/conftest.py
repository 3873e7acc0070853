import pytest

from harnessforge.records.forge import Forge


@pytest.fixture
def forge(tmp_path):
    return Forge(tmp_path / "forge")
