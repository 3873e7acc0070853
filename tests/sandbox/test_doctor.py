import os

from support.endpoint import Endpoint
from support.repos import cli

from harnessforge.api.doctor import doctor
from harnessforge.records.forge import Forge


def failed(forge):
    return {check.name: check.detail for check in doctor(forge) if check.level == "failed"}


def test_a_working_machine_passes_and_no_forge_is_made(tmp_path):
    done = cli("doctor", "--dir", tmp_path / "forge")
    assert done.returncode == 0, done
    assert "bubblewrap starts, is offline" in done.stdout
    assert not (tmp_path / "forge").exists()


def test_a_bare_machine_fails_with_everything_to_install(tmp_path):
    done = cli("doctor", "--dir", tmp_path, env={**os.environ, "PATH": str(tmp_path)})
    assert (done.returncode, done.stderr) == (1, "")
    assert "apt install git" in done.stdout and "apt install bubblewrap" in done.stdout


def test_the_endpoint_is_asked_about_the_model(tmp_path):
    with Endpoint() as endpoint:
        forge = Forge(tmp_path, model=endpoint.settings())
        assert failed(forge) == {}
        assert "no model named" in failed(forge.configured(model={"name": "openai/other"}))["model"]


def test_a_cache_that_cannot_be_written_fails(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HARNESSFORGE_CACHE", str(tmp_path / "file" / "cache"))
    assert set(failed(Forge(tmp_path))) == {"cache", "sandbox"}


def test_no_sandbox_is_a_warning(tmp_path):
    levels = {check.name: check.level for check in doctor(Forge(tmp_path, sandbox={"kind": "none"}))}
    assert levels["sandbox"] == "warning"
