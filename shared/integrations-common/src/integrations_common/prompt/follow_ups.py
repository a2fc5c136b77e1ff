"""Recalling a vague message, such as "So what now?", together with the turn before it."""

from collections.abc import Iterable
from itertools import islice

from integrations_common.contract.types import Turn
from integrations_common.prompt.block import strip_blocks
from integrations_common.prompt.excerpts import ends
from integrations_common.prompt.words import POINTING, subject_words, words

TURNS_BACK = 12
"""How far back the subject of a vague message is looked for."""

_LONGEST_VAGUE = 100  # characters
_EARLIER_CHARACTERS = 240
_JOINING = frozenset({"and", "but", "or", "so", "then", "also", "y", "et", "und", "e", "а", "и"})
_OWN = frozenset({"i", "my", "our"})
_VERBS = frozenset({"is", "are", "was", "were", "has", "have", "had", "isn", "won", "doesn", "s"})
_ANSWERING = frozenset(
    {"yes", "yeah", "yep", "no", "nope", "ok", "okay", "sure", "maybe", "probably", "just", "only"}
    | {"about", "around", "the", "for", "on", "in", "at", "next", "tomorrow", "today", "tonight"}
    | {"two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"}
)


def is_vague(text: str) -> bool:
    """Say whether a message leaves its subject to the conversation before it."""
    if len(text) > _LONGEST_VAGUE:
        return False
    said, subjects = words(text), len(subject_words(text))
    if not subjects:
        return bool(text)
    if subjects <= 2 and not POINTING.isdisjoint(said):
        return True
    if not _OWN.isdisjoint(said):  # "And where do I live?" is a question of its own
        return False
    if said[0] in _JOINING or said[1:2] == ["about"]:
        return subjects <= 2
    # "Four, on Saturday" answers a question that the assistant asked.
    is_fragment = subjects <= 3 and "?" not in text and _VERBS.isdisjoint(said)
    return is_fragment and (said[0] in _ANSWERING or said[0].isdigit())


def with_earlier_turns(query: str, newest_first: Iterable[Turn]) -> str | None:
    """Put the user's latest turns that had a subject before a vague query, or return None."""
    if not is_vague(query):
        return None
    earlier: list[str] = []
    for turn in islice(newest_first, TURNS_BACK):
        text = strip_blocks(turn.text).strip() if turn.role == "user" else ""
        text = ends(text, _EARLIER_CHARACTERS)
        # "It leaks too" leans on the turns before it, but names a subject too.
        if text != query and subject_words(text):
            earlier.insert(0, text)
            if not is_vague(text):
                break
    own = [query] if subject_words(query) else []
    return "\n".join([*earlier, *own]) if earlier else None
