"""Whether a query asks about the past. Ranking and the block both use this rule."""

import re

_PAST_WORD = re.compile(
    r"\b(?:before|used? to|previous(?:ly)?|former(?:ly)?|earlier|originally|past|(?<!how )old|ever"
    r"|when (?:did|was|were)|history|changed?|(?:19|20)\d\d|antes|avant|früher|vorher|prima"
    r"|раньше)\b|以前|之前|曾经|前は|昔",
    re.IGNORECASE,
)
_PAST_TENSE = re.compile(r"\b(?:did|was|were)\b", re.IGNORECASE)
# "What was my address again?" and "Where did I say I live?" ask about the present.
_REMINDER = re.compile(r"\b(?:again|say|tell|mention|wondering|remind)\b", re.IGNORECASE)


def asks_about_past(query: str) -> bool:
    return bool(
        _PAST_WORD.search(query) or (_PAST_TENSE.search(query) and not _REMINDER.search(query))
    )
