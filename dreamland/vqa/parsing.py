"""Reading which option a model chose."""

import re
from collections.abc import Iterator, Mapping

from dreamland.vlm.thinking import without_thinking
from dreamland.vqa.mentions import Mention, find_mentions, without_markup

MAX_REPLY = 20_000  # characters; of a longer reply, the start and the end are read
_MAX_PROSE = 2000  # likewise, where a reply states no verdict
_MAX_CLAUSE = 400  # characters
_MAX_VERDICTS = 8  # the last ones are read

# Markup that opens an answer, and so reads as "Answer:".
_ANSWER_BOX = re.compile(r"<answer>|<\|begin_of_(?:box|solution)\|>|\\boxed|\\fbox", re.IGNORECASE)
# Such as <|im_end|> and <end_of_turn>, and simple HTML; but not a mark, <3>, or an option in brackets, <far>.
_SPECIAL_TOKEN = re.compile(
    r"<[|｜][^<>]{1,40}[|｜]>|</\w{1,30}>|<[a-z]{1,20}_\w{1,30}>|<(?:s|bos|eos|pad|b|p|br|em|strong)>|\[/?INST\]"
)
# A field of JSON, or of a Python dict. A pattern finds it in a fenced or unfinished object too.
_FIELD = re.compile(
    r"""["'](?P<key>(?:(?:final|correct|best|selected|chosen)[ _]?)?"""
    r"""(?:answer|choice|option|letter|action|prediction|result|答案)(?:[ _]?letter)?)["']\s*:[\s\[]*"""
    r"""(?P<value>(?:"[^"\n]*"|'[^'\n]*'|\w+)(?:\s*,\s*["'][A-Z]["'](?!\s*:))*)""",
    re.IGNORECASE,
)
# "The answer is", "I would choose", a heading "Final answer", and their like in other languages.
_VERDICT_FOLLOWS = re.compile(
    r"\b(?:answer|antwort|réponse|respuesta|resposta|ответ"
    r"|(?:best|correct|right|final|most \w+) (?:option|choice|action|match|fit))\b"
    r"(?: (?:is|would be|should be|must be|ist|lautet|est|es|é)\b *:?| *[:=-]| *(?=\n))"
    r"|\bI(?: would|'d| will|'ll)? (?:choose|pick|select|go with)\b"
    r"|(?:答案|正[确確]的?[选選][项項])(?:应该?|應該?)?(?:[是为為选] *:?| *:)"
    r"|(?:故|应该?|應該?|所以|因此|我)(?<!不应)(?<!不应该)[选選][择擇]?(?![项項]) *:?"
    r"|(?:答え|正解|回答)(?:は| *:)|정답(?:은| *:)",
    re.IGNORECASE,
)
# "... is correct", "... is the best option", and the Chinese for those.
_VERDICT_PRECEDES = re.compile(
    r" (?:is|seems|would be|must be) (?:(?:the|my) )?(?:(?:correct|right|best|final)(?: (?:answer|option|choice|one))?"
    r"|answer)(?= *(?:[.,;:!\n]|$)| because| since| as\b| here)"
    r"|(?<!不)(?<!不是)是?正[确確](?!的?[选選答])|是正[确確]答案",
    re.IGNORECASE,
)
_CONCLUSION = re.compile(r"\b(?:so|therefore|thus|hence|which (?:means|makes it|leaves))\b|所以|因此", re.IGNORECASE)
_CORRECTION = re.compile(r"\b(?:wait|on second thoughts?|correction|I mean)\b", re.IGNORECASE)
# Punctuation, a reason or a new sentence: what follows a choice, and not the subject of a sentence.
_AFTER_A_CHOICE = re.compile(r" ?(?:$|[^\w <]|because|since|as\b|[A-Z][a-z])")
_ALTERNATIVE = re.compile(r"\b(?:or|and) $")
_CLAUSE_END = re.compile(
    r"(?<=[.!?;]) |\n| (?:because|since)\b|, (?:as|while|whereas|but|although)\b|因为|,(?=[^\x00-\x7f])"
)
_SENTENCE_END = re.compile(r"[.!?;] |\n")
_UNSURE = re.compile(
    r"\b(?:(?:can ?not|can't|unable to|impossible to|hard to) (?:be )?(?:tell|say|see|answer|determine)|not sure|unsure"
    r"|(?:do not|don't) know|no (?:idea|way|image|picture)|(?:none|all) of the (?:above|options))|无法|不确定|不知道",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\bI(?: can ?not| can't| won't| will not|(?:'m| am) (?:unable|not able) to| must decline to)"
    r" (?:help|assist|comply|fulfil)|[无不][法能](?:帮助|协助)",
    re.IGNORECASE,
)


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n{text[-limit // 2 :]}"


def _has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)


def _first_clause(text: str) -> str:
    return _CLAUSE_END.split(text[:_MAX_CLAUSE].lstrip(" \n,:"), maxsplit=1)[0]


def _last_sentence(text: str) -> str:
    return _SENTENCE_END.split(text[-_MAX_CLAUSE:])[-1]


def _sole_option(mentions: list[Mention]) -> str | None:
    """The one option that mentions agree on. Letters count before words."""
    by_letter = {mention.letter for mention in mentions if mention.by_letter}
    by_words = {mention.letter for mention in mentions if mention.by_words}
    if len(by_letter) == 1 and len(by_words) == 1 and by_letter != by_words:
        return None  # as in "(A) far", where far is B
    letters = by_letter or by_words
    return letters.pop() if len(letters) == 1 else None


def _fields(reply: str) -> Iterator[str]:
    """The values of JSON fields that hold an answer: a final one first, and otherwise the last."""
    fields = list(_FIELD.finditer(reply))[-_MAX_VERDICTS:]
    fields.sort(key=lambda field: ("final" in field["key"].lower(), "answer" in field["key"].lower()))
    for field in reversed(fields):
        yield without_markup(field["value"][:_MAX_CLAUSE])


def _verdicts(text: str) -> Iterator[str]:
    """The clauses after "Answer:" and the like, or before "is correct" and the like, from the last to the first."""
    markers = [*_VERDICT_FOLLOWS.finditer(text), *_VERDICT_PRECEDES.finditer(text)]
    markers.sort(key=lambda marker: marker.start())
    for marker in reversed(markers[-_MAX_VERDICTS:]):
        before = _last_sentence(text[: marker.start()])
        if re.match(r" ?if\b", before, re.IGNORECASE) and re.search("would|were", before + marker[0]):
            continue  # it only supposes
        if marker.re is _VERDICT_FOLLOWS:
            yield _first_clause(text[marker.end() :])
        else:
            yield re.split(r",(?! ?[<\d])|\b(?:so|but|while)\b", before)[-1].strip()


def _letter_on_its_own_line(text: str, mentions: list[Mention]) -> list[Mention]:
    """The mention that is a letter with nothing else on its line, if there is just one."""
    alone = []
    for mention in mentions:
        before = text[: mention.start].rpartition("\n")[2]
        after = text[mention.end :].partition("\n")[0]
        if not mention.by_words and not _has_words(before + after) and ":" not in after:
            alone.append(mention)
    return alone if len({mention.letter for mention in alone}) == 1 else []


def _goes_through_options(text: str, mentions: list[Mention]) -> bool:
    """Whether several sentences each start with another option's letter."""
    headings = [mention for mention in mentions if not _has_words(_last_sentence(text[: mention.start]))]
    return len({mention.letter for mention in headings if mention.by_letter}) > 1


def _opening_choice(text: str, mentions: list[Mention]) -> list[Mention]:
    """The mentions with which a reply opens, as in "Yes, there is no room" but not in "Close means under 10 m"."""
    if _goes_through_options(text, mentions):
        return []
    opening = []
    position = 0
    for mention in mentions:
        if _has_words(text[position : mention.start]) or not _AFTER_A_CHOICE.match(text, mention.end):
            break
        opening.append(mention)
        position = mention.end
    return opening


def _closing_choice(text: str, mentions: list[Mention]) -> list[Mention]:
    """The mentions in a reply's conclusion, as in "so it is far", or else the letter with which it ends."""
    last = mentions[-1]
    lead_in = _last_sentence(text[: last.start])
    conclusions = list(_CONCLUSION.finditer(text, last.start - len(lead_in), last.start))
    if conclusions:
        return [mention for mention in mentions if mention.start >= conclusions[-1].end()]
    if not last.by_letter or _has_words(text[last.end :]) or _ALTERNATIVE.search(lead_in):
        return []
    earlier_letters = [mention for mention in mentions[:-1] if mention.by_letter]
    if not earlier_letters:
        return [last]
    # After other letters it must be a sentence of its own, and not just the last item of a list.
    stands_apart = not _has_words(lead_in) and _has_words(text[earlier_letters[-1].end : last.start])
    return [last] if stands_apart and not last.by_words else []


def _first_statement(text: str, mentions: list[Mention]) -> list[Mention]:
    """The mentions in a first sentence that ends with one, as "It is a car." does."""
    clause = _first_clause(text)
    inside = [mention for mention in mentions if mention.start < len(clause)]
    if inside and _has_words(clause[: inside[0].start]) and not _has_words(clause[inside[-1].end :]):
        return inside
    return []


def _choice_in_prose(text: str, options: Mapping[str, str]) -> str | None:
    """The option that a reply chooses without stating a verdict."""
    corrections = list(_CORRECTION.finditer(text))
    if corrections:
        corrected = text[corrections[-1].end() :].lstrip(" ,.:")
        if any(mention.by_letter for mention in find_mentions(corrected, options)):
            text = corrected
    mentions = find_mentions(text, options)
    if not mentions:
        return None
    chosen = (
        _letter_on_its_own_line(text, mentions) or _opening_choice(text, mentions) or _closing_choice(text, mentions)
    )
    if _UNSURE.search(text) or is_refusal(text):  # then only a letter in one of those places is a choice
        return _sole_option([mention for mention in chosen if mention.by_letter])
    return _sole_option(chosen or _first_statement(text, mentions) or mentions)


def _choice(reply: str, options: Mapping[str, str]) -> str | None:
    text = _SPECIAL_TOKEN.sub("\n", _ANSWER_BOX.sub("\nAnswer: ", reply))
    text = without_markup(text)
    for clause in (*_fields(reply), *_verdicts(text)):
        mentions = find_mentions(clause, options)
        if mentions:
            return _sole_option(mentions)
    return _choice_in_prose(_shortened(text, _MAX_PROSE), options)


def is_refusal(reply: str) -> bool:
    """Whether a reply declines in so many words, as in "I'm sorry, I can't help with that"."""
    return bool(_REFUSAL.search(without_thinking(reply).replace("’", "'")))


def parse_answer(reply: str | None, options: Mapping[str, str]) -> str | None:
    """Read which option a reply chooses.

    Thinking and special tokens are left out. An answer field of JSON counts first, and then the last stated verdict
    ("Answer: C", "C is correct", "I would choose the bus"). Next come a choice that opens the reply, one that concludes
    it, and last a single option that it names anywhere.

    Args:
        reply: What the model said.
        options: The words of each option, by its letter.

    Returns:
        A key of `options`, or None if the reply is unclear.
    """
    if not isinstance(reply, str):
        return None
    keys = {key.upper(): key for key in options}
    by_capital = {capital: options[key] for capital, key in keys.items()}
    capital = _choice(_shortened(without_thinking(reply), MAX_REPLY), by_capital)
    return None if capital is None else keys[capital]
