"""Reading which option a model chose."""

import re
import unicodedata
from collections.abc import Mapping

MAX_REPLY = 20_000  # characters; of a longer reply, the start and the end are read
_NEGATION = re.compile(
    r"(?:\bnot|n't|\bneither|\bnor|\bcannot|\bnever|\brather than|\binstead of|\brule out|\bunlike)"
    r"(?: (?:be|a|an|the|very|option|choice|think|it|is|it's|in|at|to|on))* *$",
    re.IGNORECASE,
)
_REJECTED = re.compile(r" *(?:is|would be|seems) (?:wrong|incorrect|not\b)| *(?:isn't|can't|cannot)", re.IGNORECASE)
_VERDICT = re.compile(
    r"\b(?:answer|(?:best|correct|right|final) (?:option|choice|action))\b"
    r"(?: (?:is|would be|should be|must be) *:?| *[:=-])"
    r"|\bI(?: would|'d| will|'ll)? (?:choose|pick|select|go with)\b",
    re.IGNORECASE,
)
_UNSURE = re.compile(
    r"\b(?:(?:can ?not|can't|unable to|impossible to|hard to) (?:be )?(?:tell|say|see|answer|determine)|not sure|unsure"
    r"|(?:do not|don't) know|no (?:idea|way|image|picture)|(?:none|all) of the (?:above|options))",
    re.IGNORECASE,
)
_LETTER = re.compile(
    r"[(\[]([A-Za-z])[)\]]|\b(?i:option|choice) ([A-Z])\b|(?<![\w'-])([A-Z])(?![\w'-])|^ ?([a-z])(?:[.):]|$)",
    re.MULTILINE,
)
_AFTER_A_LETTER = re.compile(r" *(?:$|[^\w <]|(?:is|or|and|because|since|as|seems|would|nor)\b)", re.MULTILINE)


def _plain(text: str) -> str:
    """Without markup, and with single spaces."""
    text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("–", "-")
    text = re.sub(r"<answer>|\\boxed", " Answer: ", text)
    return re.sub(r"[^\S\n]+", " ", re.sub(r"</answer>|\\text(?:bf)?|[*`$\"{}\\]", "", text).replace("_", " ")).strip()


def _stands(text: str, start: int, end: int) -> bool:
    return not _NEGATION.search(text[max(start - 40, 0) : start]) and not _REJECTED.match(text, end)


def _letters(text: str, options: Mapping[str, str]) -> set[str]:
    found = set()
    for match in _LETTER.finditer(text):
        letter = next(filter(None, match.groups())).upper()
        is_word = match[3] in ("A", "I") and not _AFTER_A_LETTER.match(text, match.end())
        if letter in options and not is_word and _stands(text, *match.span()):
            found.add(letter)
    return found


def _pattern(option: str) -> str:
    """An option's words in their order, whatever lies between them; its closing remark in brackets may be left out."""
    head = re.sub(r"(?<=[\w>]) ?\([^()]*\)\W*$", "", option)
    words = re.findall(r"[^\W_]+", head)
    if words and all(map(str.isdecimal, words)):  # marks, which must be the whole list
        between = r">?(?:,|,? and|,? then| -?>)? ?<?"
        return (
            rf"(?<![\w.])(?<!\d, )(?<!\d>, )(?<!\d>, <)<?{between.join(words)}(?!>?(?:,|,? and) <?\d|\.?\d| ?m\b|\w)>?"
        )
    return r"\b" + r"\W+".join(words) + r"\b" if words else r"(?!)"


def _texts(text: str, options: Mapping[str, str]) -> set[str]:
    """Options whose words are in the text, other than inside a longer option's."""
    spans = [
        (letter, *match.span())
        for letter, option in options.items()
        for match in re.finditer(_pattern(_plain(str(option))), text, re.IGNORECASE)
    ]
    return {
        letter
        for letter, start, end in spans
        if _stands(text, start, end) and not any(a <= start and end <= b and b - a > end - start for _, a, b in spans)
    }


def _single(text: str, options: Mapping[str, str]) -> str | None:
    letters, texts = _letters(text, options), _texts(text, options)
    if len(letters) == 1 and len(texts) == 1 and letters != texts:
        return None  # as in "(A) far", where far is B
    found = letters or texts
    return found.pop() if len(found) == 1 else None


def _first_clause(text: str) -> str:
    return re.split(r"(?<=[.!?;]) |\n| (?:because|since)\b", text.strip(), maxsplit=1)[0]


def parse_answer(reply: str | None, options: Mapping[str, str]) -> str | None:
    """The letter of the option that a reply chooses, or None if that is unclear.

    A stated verdict ("Answer: C", "I would choose the bus") counts first, and the last one stands. Then comes a reply
    that opens with its choice, and then one that names a single option, by its letter or its words.
    """
    if not isinstance(reply, str):
        return None
    reply = reply.rpartition("</think>")[2]
    if len(reply) > MAX_REPLY:
        reply = f"{reply[: MAX_REPLY // 2]}\n{reply[-MAX_REPLY // 2 :]}"
    text, keys = _plain(reply), {letter.upper(): letter for letter in options}
    options = {upper: options[letter] for upper, letter in keys.items()}
    for verdict in reversed(list(_VERDICT.finditer(text))[-5:]):
        clause = _first_clause(text[verdict.end() :][:400])
        if _letters(clause, options) or _texts(clause, options):
            return keys.get(_single(clause, options) or "")
    if _UNSURE.search(text):
        return None
    opening = _first_clause(text)
    listing = len(re.findall(r"^\W?[A-Z][.):]", text, re.MULTILINE)) > 1  # it goes through the options
    if re.fullmatch(r"\W?[A-Za-z]\W*", opening) and len(text) > len(opening):  # "B. close", whose words must agree
        opening += " " + _first_clause(text[len(opening) :].partition("\n")[0]) * (len(text) < 60)
    if not listing and len(opening) < 60 and (_letters(opening, options) or _texts(opening, options)):
        word = re.match(r"(yes|no)\b *[,.]", opening, re.IGNORECASE)
        return keys.get((word and _single(word[1], options)) or _single(opening, options) or "")
    return keys.get(_single(text[:2000] if len(text) <= 2000 else f"{text[:1000]}\n{text[-1000:]}", options) or "")
