"""Counting tokens, and cutting a text to size."""

import re
from bisect import bisect_right
from itertools import islice

# Compiled on first use, as its wide ranges make that slow.
_WORD = r"[\u3040-\u9fff\uac00-\ud7af]{1,2}|[^\W\u3040-\u9fff\uac00-\ud7af]{3,}"
_STEM = 6
_PLACES_A_WORD = 40


def count_tokens(text: str) -> int:
    """Estimate tokens for any model, erring high: one for every three bytes of UTF-8."""
    return -(-len(text.encode(errors="replace")) // 3)


def ends(text: str, size: int) -> str:
    """Cut out the middle. A long message has its question at one end."""
    half = size // 2
    return text if len(text) <= size else f"{text[: half - 1]} {text[-half:]}"


def excerpt(text: str, query: str, size: int) -> str:
    """Return at most `size` characters of `text`, from where it best matches `query`."""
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
    for word in islice(dict.fromkeys(w[:_STEM] for w in re.findall(_WORD, query.lower())), 32):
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
