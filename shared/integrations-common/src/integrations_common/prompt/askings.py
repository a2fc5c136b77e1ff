"""Earlier askings of a question, and replies that did not know. They match it, and tell nothing."""

import re

from integrations_common.contract.types import Hit
from integrations_common.prompt.words import subject_words

_LONGEST_ASKING, _LONGEST_DENIAL = 160, 400  # characters
_QUESTION = re.compile(
    r"(?:(?:hi|hey|so|ok|okay|and|sorry)\W+)*(?:[^.!。]*[?？؟]\W*"
    r"|(?:wh(?:at|en|ere|ich|o|y)'?s?|how|(?:do|did|can|could) (?:you|u|i)|remind me wh\w+"
    r"|tell me)\b[^.!,]*\.?)",
    re.IGNORECASE,
)
_FRAMING = frozenset(subject_words("remember recall remind date name exactly happen told sorry"))
_SPECIFIC = re.compile(r"(?<=[a-z,] )[A-Z]\w+|\d\w*")
_DENIAL = re.compile(
    r"\b(?:i (?:\w+ )?(?:do not|don['’]?t|cannot|can['’]?t|couldn['’]?t) (?:\w+ ){0,2}"
    r"(?:know|recall|remember|see|find|have)|(?:i have|i['’]ve|there['’]s|there is) (?:got )?no "
    r"(?:record|information|memory|idea|way|note|access)|no idea|i(?:['’]m| am) (?:not sure|unsure)"
    r"|you(?: have|['’]ve)?(?: not| never| haven['’]?t| didn['’]?t| did not) (?:\w+ )?"
    r"(?:told|tell|mention|said|say|share|given)|not (?:in my (?:memory|notes|records)|on file)"
    r"|no lo sé|no tengo|je ne (?:sais|connais) pas|(?:weiß|kenne) ich (?:leider )?nicht"
    r"|ich (?:weiß|kenne) (?:\w+ ){0,3}nicht|não sei|non (?:lo )?so|не знаю)\b"
    r"|不知道|不清楚|没有.{0,8}(?:记录|信息)|[わ分]かりません",
    re.IGNORECASE,
)
_GOES_ON = re.compile(r"\b(?:but|however|though)\b(?!.{0,20}\b(?:if you|you can|tell me))", re.I)


def tells_nothing(hit: Hit, query: str) -> bool:
    """Say whether a hit is an earlier asking of the query, or a reply that did not know."""
    if hit.role == "assistant":
        return is_denial(hit.text, query)
    return hit.role == "user" and asks_the_same(hit.text, query)


def is_question(text: str) -> bool:
    """Say whether a text is one short question and nothing else."""
    return len(text) <= _LONGEST_ASKING and bool(_QUESTION.fullmatch(text.strip()))


def asks_the_same(text: str, query: str) -> bool:
    """Say whether a turn only asks what the query asks, and brings no name or number of its own."""
    if not is_question(text) or len(query) > _LONGEST_ASKING:
        return False
    said, asked = (set(subject_words(each)) - _FRAMING for each in (text, query))
    if not said & asked or len(said - asked) > (len(said & asked) > 1):
        return False
    return 2 * len(said & asked) > len(asked) and is_question(query) and not _adds(text, query)


def is_denial(text: str, query: str) -> bool:
    """Say whether a reply only says that the assistant does not know."""
    if len(text) > _LONGEST_DENIAL or not (found := _DENIAL.search(text, 0, 120)):
        return False
    return not _GOES_ON.search(text, found.end()) and not _adds(text, f"{query} AI")


def _adds(text: str, query: str) -> bool:
    return any(word.lower() not in query.lower() for word in _SPECIFIC.findall(text))
