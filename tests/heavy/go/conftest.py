import pytest
from support.go_proxy import served


@pytest.fixture(scope="session", autouse=True)
def _proxy(tmp_path_factory):
    with served(tmp_path_factory.mktemp("proxy")) as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("GOPROXY", address)
        patch.setenv("GOSUMDB", "off")
        yield
