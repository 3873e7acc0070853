import pytest
from hypothesis import given
from hypothesis import strategies as st

from harnessforge.planning.writing.labels import MAX_TITLE_CHARS, shortened

LONG = "When the value of a parameter is looked up in the environment, its default is tried in the same section"


def test_a_sentence_that_fits_keeps_the_clause_that_makes_it_true():
    sentence = "No longer fall back to trying all union members when the variant selected by `discriminator` fails"
    assert shortened(f"{sentence}. It was slow.") == sentence.replace("`", "")


@pytest.mark.parametrize(
    "rest",
    [
        " as all of the miscellaneous sources",
        ", `a + b + c + d + e + f` for one",
        " (see also all the other sources)",
    ],
)
def test_a_long_title_is_marked_as_cut_and_ends_in_no_small_word_code_span_or_bracket(rest):
    assert shortened(LONG + rest).removesuffix(" as all…").removesuffix("…") == LONG


@given(st.lists(st.sampled_from(["the", "cache", "`a b`", "(c, d)", "(", "`", "缓存" * 70, "entry,"]), max_size=60))
def test_a_title_is_the_whole_sentence_or_a_marked_start_of_it(words):
    whole, title = " ".join(words).replace("`", ""), shortened(" ".join(words))
    assert len(title) <= MAX_TITLE_CHARS
    assert title == whole or (title.endswith("…") and whole.startswith(title[:-1]))
