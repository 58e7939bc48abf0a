"""Finding the options that a stretch of a reply names, by their letters or their words.

No rule here depends on which letter an option has, or scores would lean towards some letters. "A" is also an English
word, so wherever an "A" would be in doubt, every other letter is too.
"""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

# Chinese, Japanese and Korean put no space between a letter and their own words.
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD_CHARACTER = rf"[^\W{_CJK}]"
# "(b)", "Option B", a lone "B", or a "b." that starts a line.
_LETTER = re.compile(
    rf"""
    [(\[](?P<bracketed>[A-Za-z])[)\]]
    | \b(?i:option|choice)\ (?P<labelled>[A-Z]|[a-z](?=[.,):]|\ is\b|$))\b
    | (?<!{_WORD_CHARACTER})(?<![-'])(?P<capital>[A-Z])(?!{_WORD_CHARACTER}|[-']\w)
    | ^\ ?(?P<small>[a-z])(?:[.):](?![a-z])|$)
    """,
    re.MULTILINE | re.VERBOSE,
)
_SENTENCE_START = re.compile(r"(?:^|[\n.!?:(\[>-]) ?$")
_NEXT_WORD = re.compile(rf" ({_WORD_CHARACTER}+)")
# Words that may follow a choice, but never "a" or "no" as the start of a noun phrase.
_FUNCTION_WORD = re.compile(
    r"is|isn|was|has|does|doesn|would|should|could|cannot|must|might|ist|est|es|é|è"
    r"|or|and|nor|but|because|since|as|for|with|from|in|at|by|if|based|given|due|here|which"
    r"|the|(?-i:a|I)|an|it|this|that|they|there|we",
    re.IGNORECASE,
)
_VERB = re.compile(r"(?!sports|series|goods)[a-z]{2,}[^isu]s")  # such as "fits"; nor does a plural follow "a"
# "not", "can't be the", "rules out option", and the Chinese for those, just before a mention.
_DENIAL_BEFORE = re.compile(
    r"(?:(?:\bnot|n't|\bneither|\bnor|\bcannot|\bnever|\brather than|\binstead of|\bunlike"
    r"|\brul(?:e|es|ing) out|\b(?:exclud|eliminat)(?:e|es|ing))"
    r"(?: (?:be|(?-i:a)|an|the|very|option|choice|think|choose|pick|select|it|is|it's|in|at|to|on))*"
    r"|(?:不是|并非|而非|排除|不应?该?[选選][择擇]?)(?:[选選][项項])?) *$",
    re.IGNORECASE,
)
# "is wrong", "is too", ": no", and the Chinese for those, just after one.
_DENIAL_AFTER = re.compile(
    r"[.)]? *(?:(?:is|would be|seems) (?:also )?(?:wrong|incorrect|false|impossible|unlikely|too|not|out|ruled out)\b"
    r"|isn't|can't|cannot|doesn't|does not|(?:[选選][项項])? *也?是?(?:不对|不正确|不符|太|错|錯|ではな))"
    r"|: (?:no|wrong|incorrect)(?:[.,;\n]|$)",
    re.IGNORECASE,
)
_LOOK_BACK = 40  # characters in which a denial is looked for


class Mention(NamedTuple):
    """A place in a text that names an option."""

    letter: str
    start: int
    end: int
    by_letter: bool = False
    by_words: bool = False


def without_markup(text: str) -> str:
    """Text without Markdown, LaTeX or quotes, with single spaces, and with full-width characters made plain."""
    text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("–", "-").replace("。", ". ")
    text = re.sub(r"\\(?:text|math|bold)[a-z]*|\\[()\[\]]|[*`$\"“”「」{}\\#]", "", text)
    text = re.sub(r"(?<!\w)'([^'\n]{1,80})'(?!\w)", r"\1", text)
    return re.sub(r"[^\S\n]+", " ", text.replace("_", " ")).strip()


def _is_a_word(text: str, capital: re.Match[str]) -> bool:
    """Whether a lone capital stands where the article "A" could, or is the pronoun "I"."""
    next_word = _NEXT_WORD.match(text, capital.end())
    if next_word is None:
        return False
    if capital[0] == "I":
        return next_word[1] not in ("is", "or", "and", "because")
    before = text[max(capital.start() - _LOOK_BACK, 0) : capital.start()]
    could_be_a_noun = not (_FUNCTION_WORD.fullmatch(next_word[1]) or _VERB.fullmatch(next_word[1]))
    return could_be_a_noun and bool(_SENTENCE_START.search(before))


def _is_a_determiner(text: str, words: re.Match[str]) -> bool:
    """Whether an option's words are the "no" of "no room"."""
    next_word = _NEXT_WORD.match(text, words.end())
    return words[0].lower() == "no" and next_word is not None and not _FUNCTION_WORD.fullmatch(next_word[1])


def _letter_mentions(text: str, options: Mapping[str, str]) -> list[Mention]:
    mentions = []
    for match in _LETTER.finditer(text):
        letter = (match["bracketed"] or match["labelled"] or match["capital"] or match["small"]).upper()
        if letter in options and not (match["capital"] and _is_a_word(text, match)):
            mentions.append(Mention(letter, match.start(), match.end(), by_letter=True))
    return mentions


def _words_pattern(option: str) -> str:
    """Matches an option's words in their order, whatever lies between them. A closing remark in brackets may go."""
    option = without_markup(option)
    without_remark = re.sub(r"(?<=[\w>]) ?\([^()]*\)\W*$", "", option)
    words = re.findall(r"[^\W_]+", without_remark)
    if not words:
        return r"(?!)"
    if all(word.isdecimal() for word in words):
        # These are marks. They must be a whole list, and not part of a longer list, a decimal or a length.
        marks = r">?(?:,|,? and|,? then| -?>)? ?<?".join(words)
        no_list_before = rf"(?<!{_WORD_CHARACTER})(?<!\.)(?<!\d, )(?<!\d>, )(?<!\d>, <)"
        no_list_after = rf"(?!>?(?:,|,? and) <?\d|\.?\d| ?(?:m\b|米)|{_WORD_CHARACTER})"
        return f"{no_list_before}<?{marks}{no_list_after}>?"
    remark = re.escape(option.removeprefix(without_remark))
    return rf"(?<!{_WORD_CHARACTER})" + r"\W+".join(words) + rf"(?!{_WORD_CHARACTER})(?:{remark})?"


def _word_mentions(text: str, options: Mapping[str, str]) -> list[Mention]:
    """The "close" in "very close" is no mention of its own, if both are options."""
    mentions = [
        Mention(letter, match.start(), match.end(), by_words=True)
        for letter, option in options.items()
        for match in re.finditer(_words_pattern(str(option)), text, re.IGNORECASE)
        if not _is_a_determiner(text, match)
    ]

    def is_inside(inner: Mention, outer: Mention) -> bool:
        is_shorter = inner.end - inner.start < outer.end - outer.start
        return is_shorter and outer.start <= inner.start and inner.end <= outer.end

    return [mention for mention in mentions if not any(is_inside(mention, other) for other in mentions)]


def find_mentions(text: str, options: Mapping[str, str]) -> list[Mention]:
    """The mentions that a text does not deny, in order. A letter with its own words, as in "(B) close", is one.

    Args:
        text: A reply or a part of one, from `without_markup`.
        options: Their words, by capital letter.
    """
    mentions: list[Mention] = []
    found = _letter_mentions(text, options) + _word_mentions(text, options)
    for mention in sorted(found, key=lambda mention: (mention.start, mention.end)):
        previous = mentions[-1] if mentions else None
        if previous and previous.letter == mention.letter and not text[previous.end : mention.start].strip(" .,:()-"):
            mentions[-1] = previous._replace(
                end=max(previous.end, mention.end),
                by_letter=previous.by_letter or mention.by_letter,
                by_words=previous.by_words or mention.by_words,
            )
        else:
            mentions.append(mention)

    def is_denied(mention: Mention) -> bool:
        before = text[max(mention.start - _LOOK_BACK, 0) : mention.start]
        return bool(_DENIAL_BEFORE.search(before) or _DENIAL_AFTER.match(text, mention.end))

    return [mention for mention in mentions if not is_denied(mention)]
