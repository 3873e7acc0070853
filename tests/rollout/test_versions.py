import pytest
from support.repos import tree

from harnessforge.records.store import Store
from harnessforge.rollout.versions import with_versions


@pytest.mark.parametrize(
    ("own", "upstream", "taken"),
    [
        ('__version__ = "1.0"', '__version__ = "1.1"', True),
        ("VERSION = (1, 0)", "VERSION = (1, 1)", True),
        ('export const version = "1.0";', 'export const version = "1.1";', True),
        ("MIN_VERSION = (3, 8)", "MIN_VERSION = (3, 9)", False),
        ('    version = "1"', '    version = "2"', False),
    ],
)
def test_only_the_projects_own_version_is_taken_from_upstream(tmp_path, own, upstream, taken):
    store = Store(tmp_path / "store", create=True)
    left, end = (tree(store, {"app.py": text}) for text in (f"{own}\r\nmine\r\n", f"{upstream}\r\ntheirs\r\n"))
    assert store.text(with_versions(store, left, end), "app.py") == f"{upstream if taken else own}\r\nmine\r\n"
