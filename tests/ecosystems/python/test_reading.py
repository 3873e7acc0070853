"""Reading code, commands and runners' output."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.projects import PYTHON

CODE = '''\
from .base import Base as _Base
try:
    LIMIT: int = 3
except ImportError:
    pass

@register
class Cache(_Base):
    """Keeps things.

    For a while."""

    def __init__(
        self,
        size: int = 1,  # how many
        *, ttl=None,
    ) -> None:
        self._data = {}
        local = 1

    async def get(self, key, **options):
        # Look it up.
        raise KeyError("no\\t" f"such {key!r}", hint=self.other)
'''


def test_symbols():
    found = {symbol.name: symbol for symbol in PYTHON.symbols("src/pkg/cache.py", CODE)}
    assert [(symbol.name, symbol.kind, symbol.public) for symbol in found.values()] == [
        ("_Base", "import", False),
        ("LIMIT", "variable", True),
        ("Cache", "class", True),
        ("Cache.__init__", "function", True),
        ("Cache._data", "variable", False),
        ("Cache.get", "function", True),
    ]
    assert found["Cache"][2:] == ("class Cache(_Base)", ("size", "ttl"), 7, 23, True, "Keeps things.\n\nFor a while.")
    assert found["Cache.__init__"].signature == "def __init__(self, size: int = 1, *, ttl=None) -> None"
    assert found["Cache.get"].parameters == ("key", "options")


def test_uses():
    assert {
        ("pkg.base.Base", "import", 1),
        ("Look it up.", "comment", 22),
        ("Keeps things.\n\n    For a while.", "comment", 9),
        ("no\tsuch {key!r}", "string", 23),
        ("hint", "keyword", 23),
        ("other", "attribute", 23),
        ("KeyError", "name", 23),
    } < set(PYTHON.uses("src/pkg/cache.py", CODE))


@given(st.integers(0, len(CODE)), st.integers(0, len(CODE)), st.text(max_size=8))
def test_broken_code_is_read_as_far_as_it_goes(cut, resume, noise):
    text = CODE[:cut] + noise + CODE[resume:]
    lines = text.count("\n") + 1
    assert all(1 <= symbol.first_line <= symbol.last_line <= lines for symbol in PYTHON.symbols("a.py", text))
    assert all(use.text and 1 <= use.line <= lines for use in PYTHON.uses("a.py", text))


def test_commands_that_run_tests():
    running = [
        "pytest",
        "cd x && A=1 timeout 60 python3.11 -W error -m pytest -k a | tail",
        "python tests/runtests.py basic",
        "./runtests.py",
        "uv run python -m unittest discover",
    ]
    others = ["grep pytest tox.ini", "cat pytest.ini", "pytest --version", "python a.py", "sed -n 1p tests/runtests.py"]
    assert [command for command in running + others if PYTHON.runs_tests(command)] == running


@pytest.mark.parametrize(
    ("output", "counts"),
    [
        ("=== \x1b[31m2 failed\x1b[0m, 5 passed, 1 skipped, 1 error in 0.31s ===", (5, 3)),
        ("..\n7 passed in 61.02s (0:01:01)\n", (7, 0)),
        ("Ran 9 tests in 0.1s\n\nFAILED (failures=1, errors=2, skipped=1, expected failures=1)\n", (4, 3)),
        ("Ran 1 test in 0.000s\n\nOK\n", (1, 0)),
        ("copied 3 files in 2s", None),
    ],
)
def test_counts(output, counts):
    status = PYTHON.test_counts(output)
    assert (status and (status.passed, status.failed)) == counts


def test_failure_lines():
    output = (
        'Traceback (most recent call last):\n  File "a.py", line 1\n    raise Odd\npkg.Odd: no\nfine\n'
        "E       assert 1 == 2\nE        +  where 1 = f()\nFAILED tests/test_a.py::test_x - assert 1 == 2\n"
    )
    expected = ["pkg.Odd: no", "assert 1 == 2", "FAILED tests/test_a.py::test_x - assert 1 == 2"]
    assert PYTHON.failure_lines(output) == expected
