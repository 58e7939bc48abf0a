from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dreamland
from dreamland.vqa import parse_answer
from dreamland.vqa.parsing import is_refusal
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
        ("A sports car.", KINDS),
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
        ("They collide, as there is no gap.", YES),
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


# [R] and [r] stand for the right option's letter and words, and [W], [w], [V] and [v] for two wrong options'.
CLEAR = [
    "[R]",
    "[R]<|im_end|>",
    "[R]</s>",
    "[R] <end_of_turn>",
    "[r]<|eot_id|>",
    "[R]<｜end▁of▁sentence｜>",
    "<|begin_of_box|>[R]<|end_of_box|>",
    "It is past [w], in the next band.\n<|begin_of_box|>[R]<|end_of_box|>",
    "<think>The answer is [W].</think>\n\n[R]",
    "The answer is [W]?</think>[R]",
    "◁think▷Answer: [W]. No, look again.◁/think▷[R]",
    "[THINK]Answer: [W][/THINK][r]",
    "<thinking>[W] is correct.</thinking> ([R])",
    "<|channel|>analysis<|message|>Answer: [W]<|end|><|start|>assistant<|channel|>final<|message|>[R]",
    "<|begin_of_thought|>I pick [W]<|end_of_thought|><|begin_of_solution|>[R]<|end_of_solution|>",
    '{"answer": "[R]", "reason": "not [W] or [V]"}',
    '{"final_answer":"[R]","why":"[w] is under 10"}',
    '```json\n{\n  "reasoning": "At first the answer is [W].",\n  "choice": "([R]) [r]"\n}\n```',
    "{'Answer': '[R]', 'note': 'some would say the answer is [W]'}",
    '{"answer": ["[R]"], "rejected": ["[W]", "[V]"]}',
    '{"answer": {"letter": "[R]", "text": "[r]"}}',
    '{"answer": "[r]", "reason": "it is further than [W] and',
    "答案是[R]",
    "答案：[R]。[W]不对。",
    "答案是 [R] 选项",
    "选项[W]不对，距离约20米，故选[R]。",
    "[W]和[V]都太近，应该选择[R]",
    "不是[W]，是[R]。",
    "选项[R]正确，选项[W]不正确。",
    "正确选项为（[R]）",
    "答えは[R]です。",
    "정답은 [R]입니다.",
    "La respuesta es [R].",
    "Option [W] is too near. Option [R] is correct.",
    "[W] would need 2 m, while [R] is the best answer.",
    "The object is [w] to the kerb. It is about 20 m from us, so ([R]).",
    "The object is [w] to the kerb. Therefore it is [r].",
    "It looks [w] at first. I make it 20 m: [R]",
    "[w] means under 10 m and [v] over 30 m.\n\n### Final Answer\n[R]",
    "[W]. [w]: no\n[V]. [v]: no\n[R]. [r]: yes",
    "([W]) [w] needs 2 m.\n([V]) [v] needs 40 m.\n\n**[R]**",
    "[R]\n\n[W]. [w] needs 2 m\n[V]. [v] needs 40 m",
    "If it were 5 m, the answer would be [W]. It is 20 m, so [R].",
    "[W]. Wait, it is 20 m away. [R].",
    "Answer: [R], as [W] would need 2 m.",
    "[R] fits best.",
    "[R] represents the distance.",
    "Answer: [R] based on its size.",
    "<[r]>",
    "<b>[R]</b>",
    "Option [W] is under 2 m. Option [V] is under 10 m. It is 20 m. Option [R].",
    "Option [W] needs 2 m, [V] 10 m. The most appropriate option is ([R]) [r].",
    "[W]太近，[V]也太近，选[R]。",
    "[R]. I cannot tell exactly, though.",
    "[R] [r]",
    "([R]) [r]. [w] would be much less.",
    "[r], since [w] would be much less.",
    "It is [r]. The [w] one is another car.",
    "I think [R] best describes it.",
    "I can rule out [W] and go for [R].",
    "$\\boxed{\\mathbf{[R]}}$",
    "Not [w]: \\( \\boxed{\\text{([R]) [r]}} \\)",
]
UNCLEAR = [
    "<think>Maybe the answer is [W]. But let me measure from the",
    "◁think▷[W]",
    "<think>[W]</think>",
    "[W] or [V]",
    "[W], [V]",
    "[W]\n[V]",
    "It is [w] or [V]",
    "[W] and [V] are both possible.",
    "Either [W] or [V] is correct.",
    "[W] is not correct.",
    "[W]不正确",
    "I cannot tell. ([W]) would need a ruler.",
    '{"answer": ["[W]", "[V]"]}',
    '{"answer": "[W] or [V]"}',
    "[W]. [w]\n[V]. [v]\n[R]. [r]",
    "I'm sorry, I can't help with telling what is [w].",
]
PIECES = [
    *["[R]", "[W]", "[V]", "([R])", "[r]", "[w]", "Option [W]"] * 2,
    *[
        "Answer:",
        "is correct",
        "not",
        "so",
        "or",
        "vehicle",
        "The",
        "is",
        "20 m",
        "答案是",
        "选项",
        "<|im_end|>",
        "wait",
    ],
]


def filled(template, letters):
    """A reply and its options, when the right option and three wrong ones have these letters."""
    words = ["medium", "close", "far", "very close"]
    for name, letter, text in zip("RWV", letters, words, strict=False):
        template = template.replace(f"[{name}]", letter).replace(f"[{name.lower()}]", text)
    return template, dict(sorted(zip(letters, words, strict=True)))


@pytest.mark.parametrize("template", CLEAR + UNCLEAR)
def test_a_reply_reads_the_same_in_every_order_of_the_options(template):
    for letters in permutations("ABCD"):
        reply, options = filled(template, letters)
        assert parse_answer(reply, options) == (letters[0] if template in CLEAR else None), reply


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", " ", ". ", ", ", "\n", ": "])), max_size=7))
def test_no_reply_favours_a_letter(pieces):
    template = "".join(piece + gap for piece, gap in pieces)
    chosen = set()
    for letters in ("ABCD", "BADC", "CDAB", "HEFA"):
        reply, options = filled(template, letters)
        chosen.add(options.get(parse_answer(reply, options)))
    assert len(chosen) == 1


def test_a_refusal_in_words_is_told_from_doubt():
    assert is_refusal("I’m sorry, but I can’t assist with that.") and is_refusal("抱歉，我无法协助。")
    assert not is_refusal("I cannot tell.") and not is_refusal("<think>I can't help it</think>B")
