import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.looks import LookFormat

FORMAT = LookFormat("tonemap", 1, 3)
LOOK = FORMAT.encode([1, -2, 0.5])


@given(st.tuples(*[st.floats(-9999, 9999, width=32)] * 3))
def test_a_look_is_url_safe_and_comes_back_exactly(values):
    look = FORMAT.encode(values)
    assert re.fullmatch(r"[\w-]+", look, re.ASCII) and FORMAT.decode(look) == values


@given(st.integers(3, len(LOOK) - 1), st.characters() | st.just(""))
def test_any_changed_character_is_noticed(place, character):
    if character != LOOK[place]:
        with pytest.raises(ValueError, match="damaged"):
            FORMAT.decode(LOOK[:place] + character + LOOK[place + 1 :])


@pytest.mark.parametrize(
    ("look", "words"),
    [
        (LookFormat("inverse-tonemap", 1, 3).encode([0, 0, 0]), "inverse-tonemap job"),
        (LookFormat("tonemap", 2, 5).encode([0] * 5), "another version"),
        (FORMAT.encode([0, float("inf"), 0]), "damaged"),
        ("", "damaged"),
    ],
)
def test_a_look_that_does_not_fit_says_why(look, words):
    with pytest.raises(ValueError, match=words):
        FORMAT.decode(look)
