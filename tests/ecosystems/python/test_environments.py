import json
import subprocess
import sys
from datetime import UTC, datetime
from functools import partial

import pytest
from support.projects import PYTHON

from harnessforge.ecosystems.python.running import guest_source
from harnessforge.ecosystems.python.tools import confined_with_uv
from harnessforge.ecosystems.tools import built_once
from harnessforge.errors import BuildError, InputError, RefusedError
from harnessforge.settings.base import cache_dir
from harnessforge.settings.environment import EnvironmentSpec

UNITTEST = {"calc/__init__.py": "", "tests/test_a.py": "import unittest\n"}


def needing(bench, *dependencies, **files):
    pyproject = f'[project]\nname = "calc"\ndependencies = {json.dumps(dependencies)}\n'
    return bench.tree({**UNITTEST, "pyproject.toml": pyproject, **files})


def test_versions_are_those_of_the_commits_date(bench):
    root = needing(bench, "six")
    assert bench.resolve(root, datetime(2021, 1, 1, tzinfo=UTC), toolchain="3.11").packages == ("six==1.15.0",)
    assert bench.resolve(root).packages == ("six==1.17.0",)


def test_a_pin_that_was_published_just_after_the_commit_is_found(bench):
    root = needing(bench, "six==1.17.0")
    assert bench.resolve(root, datetime(2024, 12, 3, tzinfo=UTC)).packages == ("six==1.17.0",)


def test_a_lock_file_wins_over_the_date_and_the_settings_over_both(bench):
    root = needing(bench, "six>=1.15", **{"uv.lock": '[[package]]\nname = "six"\nversion = "1.16.0"\n'})
    resolved = bench.resolve(root)
    assert resolved.packages == ("six==1.16.0",)
    assert bench.resolve(root, packages=("six==1.14.0",)).packages == ("six==1.14.0",)
    assert PYTHON.resolve(bench.store, root, datetime(2030, 1, 1, tzinfo=UTC), resolved) == resolved


def test_a_test_dependency_that_cannot_be_had_is_relaxed_and_costs_no_other(bench):
    root = needing(bench, **{"requirements-test.txt": "six==0.0.404\niniconfig\n"})
    assert bench.resolve(root, toolchain="3.11").packages == ("iniconfig==2.0.0", "six==1.17.0")


def test_a_dependency_that_cannot_be_had_shows_the_log_and_the_setting(bench):
    with pytest.raises(BuildError, match=r"(?s)six==0\.0\.404.*environment\.packages"):
        bench.resolve(needing(bench, "six==0.0.404"), toolchain="3.11")


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"toolchain": "2.7"}, "toolchain"),
        ({"runner": "nose"}, "runner"),
        ({"packages": ("--index-url=x",)}, "packages"),
        ({"packages": ("x @ http://127.0.0.1:9/${HOME}/x-1-py3-none-any.whl",)}, "packages"),
        ({"packages": ("x-1-py3-none-any.whl",)}, "packages"),
        ({"test_cmd": "make && pytest"}, "test_cmd"),
    ],
)
def test_a_bad_setting_is_named(bench, given, named):
    with pytest.raises(InputError, match=f"environment.{named}"):
        bench.resolve(needing(bench), **given)


def test_a_pin_from_a_proof_cannot_make_the_host_ask_a_url(bench):
    proved = EnvironmentSpec(toolchain="3.11", packages=("x @ http://127.0.0.1:9/${HOME}/x-1-py3-none-any.whl",))
    with pytest.raises(InputError, match=r"environment\.setup"):
        bench.open(needing(bench), proved)


def test_a_dependency_cannot_bring_in_a_release_of_the_project(bench):
    files = {"setup.py": "setup(name='six', tests_require=['python-dateutil'])", "six.py": "MINE = 1\n"}
    root = bench.tree(files | {"test_six.py": "import unittest\n"})
    environment = bench.resolve(root)
    assert [pin.partition("==")[0] for pin in environment.packages] == ["python-dateutil"]
    forced = EnvironmentSpec(toolchain=environment.toolchain, packages=("six==1.17.0",), project=environment.project)
    with bench.open(root, forced) as sandbox:
        assert sandbox.run("cd / && python -c 'import six; print(six.__file__)'", 60).output == "/workspace/six.py\n"
        assert sandbox.run("find /opt /usr/lib/python* -name 'six[.-]*' -not -path '/opt/project/*'", 60).output == ""


def test_a_vendored_copy_still_works_but_has_no_source(tmp_path):
    copy = tmp_path / "tool" / "_vendor" / "calc"
    copy.mkdir(parents=True)
    (copy / "__init__.py").write_text('"""The secret."""\n# The secret.\nVALUE = 7\n')
    subprocess.run([sys.executable, "-c", guest_source("copies"), tmp_path, "calc"], check=True)
    assert not any(b"secret" in path.read_bytes() for path in copy.iterdir())
    script = "from tool._vendor import calc; assert calc.VALUE == 7"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 0


@pytest.fixture(scope="module")
def installed(bench):
    pyproject = """
        [project]
        name = "My-Calc"
        dynamic = ["version"]
        scripts = { calc = "calc.cli:main" }
        entry-points."calc.plugins" = { add = "calc.cli:main" }
        [tool.setuptools_scm]
        write_to = "src/calc/_version.py"
    """
    files = {
        "pyproject.toml": pyproject,
        "PKG-INFO": "Name: My-Calc\nVersion: 3.1.4\n",
        "src/calc/__init__.py": "from ._version import __version__\n",
        "src/calc/cli.py": "def main(): print('one')\n",
        "tests/test_a.py": "import unittest\n",
    }
    root = bench.tree(files)
    with bench.open(root, bench.resolve(root)) as sandbox:
        yield lambda command: sandbox.run(command, 60).output.strip()


def test_the_project_looks_installed(installed):
    script = "import calc, importlib.metadata as m; print(m.version('my_calc'), calc.__version__, calc.__file__)"
    assert installed(f'env -i /opt/env/bin/python -c "{script}"') == "3.1.4 3.1.4 /workspace/src/calc/__init__.py"
    points = "import importlib.metadata as m; print(*sorted(p.name for p in m.distribution('my_calc').entry_points))"
    assert installed(f'python -c "{points}"') == "add calc"


def test_an_edit_that_keeps_size_and_time_is_not_missed(installed):
    edit = "touch -r src/calc/cli.py /tmp/time; sed -i s/one/two/ src/calc/cli.py; touch -r /tmp/time src/calc/cli.py"
    assert installed(f"calc; {edit}; calc").split() == ["one", "two"]


def test_the_interpreters_own_packages_and_place_are_hidden(installed):
    assert installed("find /opt/python /usr/lib/python* -path '*-packages/*' 2>/dev/null | head -n 3") == ""
    assert str(cache_dir()) not in installed("python -m site; env; ls -l /opt/*/bin")


def test_setup_commands_change_the_environment_and_cannot_see_the_host(bench, tmp_path):
    (tmp_path / "secret").touch()
    setup = ("pip install six", f"test ! -e {tmp_path}/secret", 'echo "$WORD" > /opt/env/word')
    root = needing(bench)
    with bench.open(root, bench.resolve(root, setup=setup, variables={"WORD": "a $b"})) as sandbox:
        shown = sandbox.run("cat /opt/env/word; python -c 'import six; print(six.__version__)'", 60)
    assert shown.output == "a $b\n1.17.0\n"
    with pytest.raises(BuildError, match=r"(?s)it broke.*environment\.setup"):
        PYTHON.runtime(bench.resolve(root, setup=("echo it broke; false",))).mounts()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("https_proxy", "http://me:hunter2@127.0.0.1:9"),
        ("ALL_PROXY", "me:hunter2@127.0.0.1:9"),
        ("UV_INDEX", "a=http://127.0.0.1:9/simple b=http://hunter2@127.0.0.1:9/simple"),
    ],
)
def test_a_build_sees_a_login_only_if_that_is_allowed(monkeypatch, name, value):
    show = partial(confined_with_uv, ["printenv", name], {}, {})
    monkeypatch.setenv(name, value)
    monkeypatch.delenv("HARNESSFORGE_SHARE_LOGINS", raising=False)
    with pytest.raises(RefusedError, match=f"{name} holds a login.*HARNESSFORGE_SHARE_LOGINS=1") as refusal:
        show()
    assert "hunter2" not in str(refusal.value)
    assert show(network=False).output == ""
    monkeypatch.setenv("HARNESSFORGE_SHARE_LOGINS", "1")
    assert show().output == f"{value}\n"


def test_an_at_sign_in_a_path_is_no_login(monkeypatch):
    monkeypatch.setenv("UV_INDEX", "http://127.0.0.1:9/@team/simple")
    assert confined_with_uv(["printenv", "UV_INDEX"], {}, {}).output == "http://127.0.0.1:9/@team/simple\n"


def test_commits_with_the_same_pins_share_an_environment(bench):
    root = needing(bench, "six")
    early, late = (bench.resolve(root, datetime(2025, 3, day, tzinfo=UTC)) for day in (1, 9))
    assert PYTHON.runtime(early).mounts() == PYTHON.runtime(late).mounts()


def test_a_build_that_was_cut_off_is_done_again(tmp_path):
    def cut_off(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    key = str(tmp_path).replace("/", "-")
    with pytest.raises(KeyboardInterrupt):
        built_once("tried", key, cut_off)
    built = built_once("tried", key, lambda folder: (folder / "whole").touch())
    assert [path.name for path in built.iterdir()] == ["whole"]


def test_the_dockerfile_needs_no_context_and_keeps_values_as_values():
    odd = "$(x) \"a\" 'b' \\ 数据"
    spec = EnvironmentSpec(toolchain="3.11", packages=("six==1.17.0",), setup=("a\nFROM b",), variables={"ODD": odd})
    lines = PYTHON.runtime(spec).dockerfile("bare:1").splitlines()
    assert lines[0] == "FROM bare:1"
    assert {line.split()[0] for line in lines[1:]} == {"RUN", "ENV", "WORKDIR"}
    assert 'ENV ODD="\\$(x) \\"a\\" \'b\' \\\\ 数据"' in lines
    steps = [json.loads(line[4:]) for line in lines if line.startswith("RUN")]
    assert {"six==1.17.0", "a\nFROM b"} < {step[-1] for step in steps}
    assert all(subprocess.run(["bash", "-nc", step[2]], check=False).returncode == 0 for step in steps)
    with pytest.raises(InputError, match="not the name of an image"):
        PYTHON.runtime(spec).dockerfile("bare\nRUN x")
