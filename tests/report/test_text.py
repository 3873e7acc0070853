import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.repos import tree

from harnessforge.records.store import Store
from harnessforge.report.diffs import MAX_FILES, patch_diff, tree_diff
from harnessforge.report.text import displayed, fold
from harnessforge.report.words import compact, money, percent

KEY = "sk-" + "a1B2c3D4" * 4


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store.git", create=True)


@given(st.lists(st.text("ab 中\t", min_size=1, max_size=30), min_size=1, max_size=60), st.sampled_from([1, 40]))
def test_folding_loses_no_text(lines, width):
    text = "\n".join(line * width for line in lines)
    assert text in ("".join(fold(text)), "\n".join(fold(text)))


def test_a_secret_is_removed_wherever_the_text_is_cut_or_coloured():
    for place in range(960, 1010, 7):
        assert "a1B2" not in "".join(fold("x" * place + f" {KEY} " + "y" * 20_000))
    assert "a1B2" not in displayed(f"\x1b[01;31m\x1b[Ksk-\x1b[m\x1b[K{KEY[3:]}")


def test_a_hunk_from_the_inside_of_a_private_key_shows_none_of_it(store):
    body = [f"MIIEvQIBADANBgkqhkiG9w0BAQEFAASC{line:032d}" for line in range(20)]
    key = "\n".join(["-----BEGIN PRIVATE KEY-----", *body, "-----END PRIVATE KEY-----\n"])
    old = tree(store, {"key.pem": key})
    for files in ({"key.pem": key.replace(body[10], body[11])}, {"key.pem": None}):
        assert "MIIE" not in str(tree_diff(store, old, tree(store, files, old)))


def test_every_kind_of_change_is_shown_or_named(store):
    old = tree(store, {"a.py": "one\n-- two\n", "gone.py": "x\n"})
    files = {"a.py": "one\n++ 二\n", "gone.py": None, "p.png": b"\x89\0", "big": "x" * 2**21, "latin": b"caf\xe9\r\n"}
    shown = tree_diff(store, old, tree(store, files, old)).files
    assert shown["a.py"][1:4] == (
        1,
        1,
        (("i", "@@ -1,2 +1,2 @@"), ("span", " one"), ("del", "--- two"), ("ins", "+++ 二")),
    )
    assert [shown[path].note for path in ("gone.py", "p.png", "big")] == ["deleted", "binary", "too large to show"]
    assert shown["latin"].runs[1] == ("ins", "+caf\ufffd")


def test_a_patch_reads_like_the_trees_that_it_came_from_and_both_are_bounded(store, tmp_path):
    old = tree(store, {"a b.py": "one\n"})
    new = tree(store, {"a b.py": "two\n", **{f"made/{n:03}": "line\n" * (1 if n else 20_000) for n in range(99)}}, old)
    (tmp_path / "final.patch").write_bytes(store.patch(old, new))
    from_patch, from_trees = patch_diff(tmp_path / "final.patch"), tree_diff(store, old, new)
    assert [file[:4] for file in from_patch.files.values()] == [file[:4] for file in from_trees.files.values()]
    assert from_patch.left_out == from_trees.left_out == 100 - MAX_FILES
    assert from_trees.files["made/000"].runs[-1][1].endswith("more characters left out")


def test_rounding_never_turns_little_into_nothing_or_nearly_into_all():
    assert [money(cost) for cost in (None, 0, 0.00004, 0.004, 12)] == [
        "unknown",
        "$0.00",
        "<$0.0001",
        "$0.0040",
        "$12.00",
    ]
    assert [percent(part, 1000) for part in (0, 1, 999, 1000)] == ["0%", "<1%", ">99%", "100%"]
    assert [compact(value) for value in (950, 12_340, 999_999)] == ["950", "12.3k", "1M"]
