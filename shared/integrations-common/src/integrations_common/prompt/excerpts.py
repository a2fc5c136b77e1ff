"""Counting tokens, and cutting a text to size."""

import re
from bisect import bisect_right
from itertools import islice

from integrations_common.prompt.sentences import A_NUMBER, Sentences, Span
from integrations_common.prompt.words import subject_words

BYTES_A_TOKEN = 3

_PLACES_A_WORD = 40
_MOST_WORDS = 32
_ASKS_FOR_A_FIGURE = re.compile(
    r"^when|\bhow (?:many|much|long|old|often)|\b(?:what (?:time|date|day|year)|number)\b", re.I
)
_EDGE_CHARACTERS = 400
"""How much of each end of a long text is read for words that say whose it is."""


def count_tokens(text: str) -> int:
    """Estimate tokens for any model, erring high: one for every three bytes of UTF-8."""
    return -(-len(text.encode(errors="replace")) // BYTES_A_TOKEN)


def ends(text: str, size: int) -> str:
    """Cut out the middle. A long message has its question at one end."""
    half = size // 2
    return text if len(text) <= size else f"{text[: half - 1]} {text[-half:]}"


def wanted_words(query: str) -> dict[str, float]:
    """Return the words to look for in a text, each with its weight."""
    found = islice(dict.fromkeys(subject_words(query)), _MOST_WORDS)
    wanted = {w: min(len(w.encode()), 5) / 5 for w in found if len(w) > 2 or not w.isascii()}
    return wanted | {A_NUMBER: 0.7} if _ASKS_FOR_A_FIGURE.search(query, 0, 200) else wanted


def excerpt(text: str, query: str, size: int) -> str:
    """Return at most `size` characters of `text`: whole sentences, where it best matches `query`.

    The words that say whose text it is ("Got this from a classmate:") stay in.
    """
    if len(text) <= size:
        return text
    sentences = sentences_of(text, query, size)
    worths = sentences.worths(wanted_words(query))
    best = worths.index(max(worths)) if worths and query else 0
    chosen = sentences.with_needed(best) if worths else set()
    room = size - len(sentences.joined(chosen))
    if room < 0 or not chosen:
        opening = sentences.each[min(chosen)] if chosen and min(chosen) < best else ""
        opening = window(opening, "", size // 3) + " " if opening and size >= 60 else ""
        rest = text[sentences.spans[best][0] :] if opening else text
        return opening + window(rest, query, size - len(opening))
    for step, share in ((1, 0.7), (-1, 1), (1, 1)):  # more of what follows than of what precedes
        spare, place = int(room * share), best + step
        while 0 <= place < len(worths):
            start, end = sentences.spans[place]
            if (cost := 0 if place in chosen else end - start + 2) > spare:
                break
            chosen.add(place)
            spare, room, place = spare - cost, room - cost, place + step
    return sentences.joined(chosen)


def sentences_of(text: str, query: str, size: int) -> Sentences:
    """Split a text. Of a very long one, read only its ends and `size` around the best match."""
    size += _EDGE_CHARACTERS
    if len(text) <= 3 * size:
        return Sentences(text)
    place = _best_place(text, query, size * 3 // 4)
    stretches: list[Span] = [(0, _EDGE_CHARACTERS)]
    for start, end in ((place - size // 2, place + size), (len(text) - _EDGE_CHARACTERS, 2**62)):
        if start <= stretches[-1][1]:
            start = stretches.pop()[0]
        stretches.append((start, min(end, len(text))))
    return Sentences(text, stretches)


def window(text: str, query: str, size: int) -> str:
    """Return at most `size` characters in one piece, cut between words and not sentences."""
    if len(text) <= size:
        return text
    room = max(size - 2, 1)
    start = max(0, min(_best_place(text, query, room * 3 // 4) - room // 4, len(text) - room))
    end = start + room
    if start:
        start = text.find(" ", start, start + room // 8) + 1 or start
    if end < len(text):
        space = text.rfind(" ", end - room // 8, end)
        end = space if space > 0 else end
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def _best_place(text: str, query: str, width: int) -> int:
    """Find the stretch with most of the query's words, counting rare and long words more."""
    # One character's lower case is longer than itself, and would shift every later place.
    lower = text.replace("İ", "I").lower()
    found: list[tuple[int, str]] = []
    weights: dict[str, float] = {}
    for word in wanted_words(query):
        place, count = lower.find(word), 0
        while place >= 0 and count < _PLACES_A_WORD:
            found.append((place, word))
            place, count = lower.find(word, place + 1), count + 1
        weights[word] = len(word) / max(count, 1) ** 0.5
    found.sort()
    places = [place for place, _ in found]

    def worth(first: int) -> float:
        near = found[first : bisect_right(places, places[first] + width)]
        return sum(weights[word] for word in sorted({word for _, word in near}))

    return places[max(range(len(found)), key=worth)] if found else 0
