import pytest
from support.projects import Bench


@pytest.fixture(scope="package")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("ecosystems"))
