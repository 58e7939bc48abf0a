import pytest
from hypothesis import given
from hypothesis import strategies as st

import dreamland
from dreamland.vqa import parse_answer
from dreamland.vqa.records import inline_options, with_options

FAR = {"A": "very close", "B": "close", "C": "medium (10-30 m)", "D": "far"}
KINDS = {"A": "bus", "B": "car", "C": "traffic cone"}
MARKS = {"A": "<1>", "B": "<12>", "C": "<3>"}
LISTS = {"A": "<1>, <2>, <3>", "B": "<2>, <1>, <3>", "C": "<1>, <2>"}
YES = {"A": "no", "B": "yes"}
CASES = {
    "A": [
        ("(A) very close", FAR),
        ("Very close.", FAR),
        ("a", FAR),
        ("It is very close to us", FAR),
        ("A.", FAR),
        ("A is right.", FAR),
        ("It's a bus, not a car.", KINDS),
        ("<1>", MARKS),
        ("1", MARKS),
        ("1, 2, 3", LISTS),
        ("No, they do not collide.", YES),
        ("**A**", FAR),
        ("Answer: a", FAR),
        ("A bus.", KINDS),
    ],
    "B": [
        ("B) 5 m", FAR),
        ("close", FAR),
        ("A car.", KINDS),
        ("I think it is a car", KINDS),
        ("The object <12>.", MARKS),
        ("<2>, <1>, <3>", LISTS),
        ("Yes", YES),
        ("Yes, there is no room to pass.", YES),
        ("Option B", FAR),
        ("Ｂ", FAR),
        ("B\n\nThe image shows a bus. A street is far.", KINDS),
        ('{"answer": "B"}', FAR),
        ("Not A. It is B.", FAR),
        ("<think>Perhaps A, or C.</think>B", FAR),
        ("The answer is not A. The answer is B.", FAR),
        ("b. close", FAR),
    ],
    "C": [
        ("Answer: C. Because B is too near.", FAR),
        ("medium", FAR),
        ("Medium (10-30 m)", FAR),
        ("\\boxed{C}", FAR),
        ("The answer is A. Wait, no. Final answer: C", FAR),
        ("A is wrong, so I would choose (C).", FAR),
        ("<1>, <2>", LISTS),
        ("The correct option is **(C) medium**.", FAR),
        ("<answer>C</answer>", FAR),
        ("A. is too near\nB. is too\nAnswer: C", FAR),
        ("Answer:\nC", FAR),
        ("It is 12 m away, so <3>.", MARKS),
    ],
    None: [
        ("", FAR),
        ("E", FAR),
        ("A or B", FAR),
        ("close or far", FAR),
        ("I cannot tell from this image.", FAR),
        ("(A) far", FAR),
        ("Answer: A or C", FAR),
        ("It is not far.", FAR),
        ("A vehicle is ahead.", KINDS),
        ("<2>", MARKS),
        ("<3>, <1>, <2>", LISTS),
        ("carpet", KINDS),
        ("I don't know, maybe close", FAR),
        ("There is no image.", YES),
        ("A. very close\nB. close\nC. medium\nD. far", FAR),
        (None, FAR),
        ("None of the above", YES),
        ("B. far", FAR),
    ],
}


@pytest.mark.parametrize(("reply", "options", "letter"), [(*case, key) for key, own in CASES.items() for case in own])
def test_replies_as_models_word_them(reply, options, letter):
    assert dreamland.vqa.parse_answer(reply, options) == letter


@given(
    st.text()
    | st.text("ABCab()<>123.,:*\n ")
    | st.sampled_from(["not ", "Answer: ", "<1>, ", " "]).map(lambda s: s * 9999)
)
def test_any_reply_gives_an_option_or_none(reply):
    assert all(parse_answer(reply, options) in (None, *options) for options in (FAR, LISTS, YES, {"A": "", "B": "(("}))


@given(
    st.permutations(
        ["<1>", "<2>, <7>", "to the left", "away and to the left", "close (2-10 m)", "very close (under 2 m)"]
    )
)
def test_written_options_read_back_and_each_is_told_from_the_rest(choices):
    text, options = with_options("Is (X) or <3> nearer?", choices)
    assert inline_options(text) == options
    for letter, option in options.items():
        for reply in (option, f"({letter}) {option}", f"The answer is {option}.", f"{letter}. {option.upper()}"):
            assert parse_answer(reply, options) == letter, reply
