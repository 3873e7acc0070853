import os
import shutil

import pytest

from harnessforge.api.pipeline import demo
from harnessforge.records.forge import Forge


@pytest.fixture(scope="session")
def demo_forge(tmp_path_factory):
    """The demo's forge. HARNESSFORGE_TEST_DEMO may name a finished one to copy."""
    folder = tmp_path_factory.mktemp("demo") / "forge"
    if finished := os.environ.get("HARNESSFORGE_TEST_DEMO"):
        shutil.copytree(finished, folder)
    else:
        demo(Forge(folder))
    return Forge(folder)
