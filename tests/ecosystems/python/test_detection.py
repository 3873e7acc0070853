from datetime import UTC, datetime

import pytest
from support.projects import PYTHON

from harnessforge.ecosystems import detect_ecosystem, ecosystem_for
from harnessforge.ecosystems.python import discovery, interpreters, layout, manifests, poetry
from harnessforge.ecosystems.python.requirements import needs
from harnessforge.ecosystems.trees import Tree
from harnessforge.errors import InputError

ROLES = {
    "source": "django/test/client.py src/click/testing.py six.py pkg/py.typed pkg/data/words.txt src/jinja2/tests.py "
    "django/conf/locale/de/django.po pkg/docs.py pkg/setup.py pkg/scripts/run.py docker/client.py",
    "test": "tests/test_a.py tests/data/x.json test/helper.py pkg/tests/util.py pkg/a_test.py conftest.py "
    "pkg/conftest.py testing/python/x.py docs_src/app/main.py tests/requirements/py3.txt runtests.py",
    "config": "pyproject.toml setup.py setup.cfg tox.ini uv.lock requirements-dev.txt requirements/tests.in noxfile.py",
    "docs": "README.md CHANGES.rst docs/conf.py docs/releases/5.0.txt changelog.d/1.feature pkg/README.md",
    "other": "PKG-INFO src/pkg.egg-info/SOURCES.txt examples/a/a.py benchmarks/b.py scripts/s.py .github/x.yml "
    "LICENSE x-1.dist-info/entry_points.txt pkg/a.pyc docker/Dockerfile",
}


@pytest.mark.parametrize("role", ROLES)
def test_roles(role):
    assert {path: PYTHON.role(path) for path in ROLES[role].split()} == dict.fromkeys(ROLES[role].split(), role)


def test_import_paths():
    paths = ("src/click/core.py", "pkg/sub/__init__.py", "six.py", "libs/a/src/a/b.pyi")
    assert [PYTHON.import_path(path) for path in paths] == ["click.core", "pkg.sub", "six", "a.b"]


def test_an_unknown_language_is_refused(bench):
    assert detect_ecosystem(bench.store, bench.tree({"a.py": ""})).language == "python"
    with pytest.raises(InputError, match="supported language"):
        detect_ecosystem(bench.store, bench.tree({"a.cob": "", "docs/conf.py": ""}))
    with pytest.raises(InputError, match="python"):
        ecosystem_for("cobol")


FORMATS = {
    "extras": {
        "pyproject.toml": """
            [project]
            name = "calc"
            dependencies = ["a>=1"]
            optional-dependencies = { test = ["calc[fast]", "ruff"], fast = ["b"], docs = ["sphinx", "c"] }
        """
    },
    "groups": {
        "pyproject.toml": """
            project = { name = "calc", dependencies = ["a>=1"] }
            dependency-groups = { tests = [{ include-group = "x" }], x = ["b", { include-group = "tests" }] }
        """
    },
    "poetry": {
        "pyproject.toml": """
            [tool.poetry]
            name = "calc"
            dependencies = { python = "^3.8", a = ">=1", c = { version = "*", optional = true } }
            group.test.dependencies = { b = "*" }
        """
    },
    "setup.cfg": {
        "setup.cfg": "[metadata]\nname = calc\n[options]\ninstall_requires =\n  a>=1\n"
        "[options.extras_require]\ntesting = b\n"
    },
    "setup.py": {
        "setup.py": """
            raise SystemExit("never run")
            TESTS = ["b"]
            extras = dict(docs=["c"])
            extras["test"] = TESTS + computed()
            setuptools.setup(name="calc", version=find(), install_requires=["a>=1"], extras_require=extras)
        """
    },
    "tox": {
        "requirements.txt": "a>=1 \\\n  --hash=sha256:00\n",
        "tox.ini": "[testenv]\ndeps =\n  py{38,39}: -r{toxinidir}/reqs/x.txt\n  mysql: c\n[testenv:docs]\ndeps = c\n",
        "reqs/x.txt": "--index-url https://elsewhere.invalid\n-e .\nb @ git+https://elsewhere.invalid/b  # why\n",
    },
    "saved on Windows": {
        "requirements.txt": "a>=1\r\n".encode("utf-16"),
        "requirements/test.txt": "-r ../requirements/test.txt\r\nb\r\n".encode("utf-8-sig"),
    },
    "imported by a test": {
        "pyproject.toml": 'project = { dependencies = ["a>=1"], optional-dependencies = { x = ["b"], y = ["c"] } }',
        "tests/test_b.py": "b = pytest.importorskip('b')\n",
    },
}


@pytest.mark.parametrize("name", FORMATS)
def test_requirements_are_read_from_each_format(bench, name):
    tree = Tree(bench.store, bench.tree(FORMATS[name]))
    found = needs(tree, [manifests.declared(tree)], "pytest")
    assert (found.required, found.wanted) == (("a>=1", "pytest"), ("b",))


def test_broken_manifests_declare_nothing(bench):
    files = {"pyproject.toml": "[project", "setup.cfg": "=", "setup.py": "print 1", "uv.lock": "package = 3"}
    tree = Tree(bench.store, bench.tree(files))
    assert needs(tree, [manifests.declared(tree)], "unittest") == ((), (), ())


def test_a_django_apps_test_settings_are_found(bench):
    script = "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'tests.conf')"
    tree = Tree(bench.store, bench.tree({"runtests.py": script, "tests/conf.py": "", "tests/test_a.py": ""}))
    assert (discovery.detect_runner(tree), discovery.django_settings(tree)) == ("pytest", "tests.conf")
    assert needs(tree, [manifests.declared(tree)], "pytest").wanted == ("pytest-django", "django")
    assert discovery.django_settings(Tree(bench.store, bench.tree({"tests/settings.py": "DEBUG = 1"}))) is None


def test_poetrys_ranges():
    written = ("^1.2.3", "^0.2", "~1.2", "1.*", ">=1, <3", "~2.7 || ^3.6", "*")
    standard = [">=1.2.3,<2", ">=0.2,<0.3", ">=1.2,<1.3", "==1.*", ">=1,<3", ">=3.6,<4", ""]
    assert list(map(poetry.specifier, written)) == standard


def test_the_interpreter_is_one_that_the_commit_supported():
    def best(year, **declared):
        return interpreters.candidates(manifests.Declared(**declared), datetime(year, 6, 1, tzinfo=UTC))[0]

    assert best(2021) == ["3.9", "3.8", "3.7", "3.10"]
    assert best(2025, requires_python=">=3.10,<3.12") == ["3.11", "3.10"]
    assert best(2025, classifiers=["Programming Language :: Python :: 3.9"])[0] == "3.9"
    assert best(2020, requires_python=">=3.10") == ["3.10"]


def test_layout_of_namespaces_and_workspace_members(bench):
    files = {
        "pyproject.toml": '[project]\nname = "zope.calc"\n[tool.uv.workspace]\nmembers = ["libs/*"]\n',
        "src/zope/calc/__init__.py": '__version__ = "2.0"\n',
        "libs/pure/pyproject.toml": "",
        "libs/pure/pure/__init__.py": "",
        "libs/rust/pyproject.toml": "",
        "libs/rust/Cargo.toml": "",
    }
    tree = Tree(bench.store, bench.tree(files))
    project = layout.project(tree, manifests.declared(tree), layout.member_folders(tree))
    assert (project.version, project.roots, project.modules) == ("2.0", ("src", "libs/pure"), ("pure", "zope.calc"))


SUITE = {
    "pyproject.toml": '[tool.pytest.ini_options]\ntestpaths = "tests"\naddopts = "--ignore=tests/slow"\n',
    "pkg/core.py": "",
    "pkg/test_elsewhere.py": "",
    "docs_src/app/main.py": "",
    "docs_src/app/test_main.py": "",
    "tests/base.py": "",
    "tests/helpers.py": "from .base import thing\n",
    "tests/data/prices.json": "",
    "tests/slow/test_slow.py": "",
    "tests/test_app.py": "from docs_src.app import main\n",
    "tests/test_data.py": "load('prices.json')\n",
    "tests/test_helped.py": "from tests.helpers import (\n    one,\n)\n",
    "tests/web/conftest.py": "",
    "tests/web/test_web.py": "",
}


@pytest.mark.parametrize(
    ("changed", "affected"),
    [
        ("tests/test_app.py", ["tests/test_app.py"]),
        ("docs_src/app/main.py", ["tests/test_app.py"]),
        ("tests/base.py", ["tests/test_helped.py"]),
        ("tests/data/prices.json", ["tests/test_data.py"]),
        ("tests/web/conftest.py", ["tests/web/test_web.py"]),
        ("tests/slow/test_slow.py", []),
        ("tests/slow/tests.py", []),
        ("tests/requirements/prices.txt", []),
        ("tests/test_deleted.py", []),
        ("pkg/core.py", []),
    ],
)
def test_affected_tests(bench, changed, affected):
    assert PYTHON.tests_affected(bench.store, bench.tree(SUITE), [changed]) == affected
