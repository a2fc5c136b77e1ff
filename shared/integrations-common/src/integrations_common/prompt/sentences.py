"""A turn as sentences: which of them matter to a query, and which cannot be shown alone."""

import re
from bisect import bisect_right
from collections.abc import Collection, Mapping
from itertools import islice, pairwise

from integrations_common.prompt.words import subject_words

Span = tuple[int, int]

A_NUMBER = "\0"
"""Among the wanted words, it stands for any figure."""

# A short capitalised word before a full stop may be a title ("Prof."), so it ends nothing.
_END = re.compile(
    r"""[.!?…。！？\n](?:
        (?<=\n) | (?<=[。！？])[。！？」』”）]* | (?<=[!?…])["'”’)\]*]*(?=\s)
      | (?<!\b[A-Za-z\d]\.)(?<!\b[A-Z][a-z]\.)(?<!\b[A-Z][a-z]{2}\.)(?<!Prof\.)(?<!Asst\.)
        (?<!\bvs\.)["'”’)\]*]*(?=\s)
    )\s*""",
    re.VERBOSE,
)
_LONGEST = 640
"""In characters. A longer stretch with no full stop is cut into pieces."""
_PIECE = re.compile(r"\S.{0,200}(?:\s+|$)|\S{1,200}", re.DOTALL)
_TAKES_BACK = re.compile(
    r"(?:but|however|except|although|though|well,? not|not\b|no,|now\b|actually|i mean|scratch"
    r"|just kidding|jk|only joking|or rather|that changed|pero|mais|aber|但是|不过|でも)",
    re.IGNORECASE,
)
_HANDS_OVER = re.compile(
    r"\b(?:(?:this|these|that|it) (?:\w+ ){0,2}from|sent|wrote|writes|says|texted|forward\w*|fwd"
    r"|past(?:e|ed|ing)|quot\w+|translat\w+|re-?write|proofread|summari[sz]e|repl(?:y|ies)|respond"
    r"|answer|following|below|above|pretend|role-?play|act as)\b"
)
_OWN = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur|i|me)\b")
_NUMBER = re.compile(r"\d")
_FIGURE = re.compile(r"\d[^.!?\n]*")
_CODE = re.compile(r"[{}<>=]|;$|^```|^//")
_MOST_HOLDERS, _READ_CLOSELY = 12, 5
_USUAL_LENGTH = 120
_LONGEST_FRAME = 240
_FRAME_SENTENCES = 3
"""How near to its start or end a turn says whose words it holds."""


def spans_of(text: str, start: int, end: int) -> list[Span]:
    """Cut `text[start:end]` into sentences, each with the space that follows it."""
    edges = [start, *(found.end() for found in _END.finditer(text, start, end)), end]
    spans: list[Span] = []
    for first, last in pairwise(edges):
        if last - first > _LONGEST:
            spans += [piece.span() for piece in _PIECE.finditer(text, first, last)]
        elif first < last and not text[first:last].isspace():
            spans.append((first, last))
    return spans


class Sentences:
    """The sentences of a text, or of some `stretches` of a long one. They are known by number."""

    def __init__(self, text: str, stretches: Collection[Span] = ()) -> None:
        self.text = text
        self.spans = [s for each in stretches or [(0, len(text))] for s in spans_of(text, *each)]
        self.each = [text[start:end].strip() for start, end in self.spans]
        self._frame: list[int] | None = None

    def worths(self, wanted: Mapping[str, float]) -> list[float]:
        """Value each sentence by the `wanted` words in it, and by how much it states."""
        # One character's lower case is longer than itself, and would shift every later place.
        lowered = self.text.replace("İ", "I").lower()
        starts = [start for start, _ in self.spans]
        matched: dict[int, float] = {}
        for word, weight in wanted.items():
            holders: list[int] = []
            at = lowered.find(word)
            while at >= 0 and len(holders) < _MOST_HOLDERS:
                place = bisect_right(starts, at) - 1
                if place >= 0 and at < self.spans[place][1]:
                    holders.append(place)
                at = lowered.find(word, starts[place + 1]) if place + 1 < len(starts) else -1
            for place in holders:
                matched[place] = matched.get(place, 0) + weight / len(holders) ** 0.5
        if weight := wanted.get(A_NUMBER, 0):
            for found in islice(_FIGURE.finditer(self.text), _MOST_HOLDERS):
                place = max(bisect_right(starts, found.start()) - 1, 0)
                matched[place] = matched.get(place, 0) + weight
        # Only the likely ones are read closely, which spares a long turn most of the cost.
        worths = [0.1 if len(sentence) > 20 else 0.0 for sentence in self.each]
        likely = sorted(matched, key=matched.__getitem__, reverse=True)[:_READ_CLOSELY]
        for place in {*likely, *range(min(_READ_CLOSELY, len(worths)))}:
            worths[place] = _worth(self.each[place], matched.get(place, 0))
        return worths

    def with_needed(self, place: int, *, may_be_pasted: bool = True) -> set[int]:
        """Return a sentence with those that it would mislead without.

        They are the next one if that takes it back, and those that say whose words these are.
        """
        needed = {place}
        while place + 1 < len(self.each) and _TAKES_BACK.match(self.each[place + 1]):
            needed.add(place := place + 1)
        if may_be_pasted and len(self.each) > 1:
            first = min(needed)
            needed.update(self._framing())
            for earlier in range(first - 1, max(first - 40, -1), -1):
                if self.each[earlier].startswith("```"):  # what it introduced was this code
                    break
                if _introduces(self.each[earlier]):
                    return needed | {earlier}
        return needed

    def _framing(self) -> list[int]:
        """Find "Got this from a classmate" at the start, or "What do I reply?" after the end."""
        if self._frame is None:
            count, text = len(self.each), self.text
            opening = [p for p in range(min(_FRAME_SENTENCES, count - 1)) if self._hands_over(p)]
            self._frame = opening[:1]
            if not opening and ("\n" in text.rstrip() or '"' in text or "”" in text):
                closing = range(count - 1, max(count - 1 - _FRAME_SENTENCES, 0), -1)
                self._frame = [place for place in closing if self._hands_over(place)][-1:]
                # A line by itself at the top introduces the rest, in any language.
                if not self._frame and text[: self.spans[0][1]].endswith(("\n\n", "\n\r\n")):
                    self._frame = [0] if len(self.each[0]) <= 120 else []
        return self._frame

    def _hands_over(self, place: int) -> bool:
        sentence = self.each[place]
        if len(sentence) > _LONGEST_FRAME:
            return False
        return bool(_HANDS_OVER.search(sentence.lower())) or (place == 0 and ": " in sentence[:100])

    def joined(self, places: Collection[int]) -> str:
        """Return these sentences in order, with "…" wherever something is left out."""
        parts: list[str] = []
        done = 0
        for place in sorted(places):
            start, end = self.spans[place]
            if start > done and not self.text[done:start].isspace():
                parts.append("… " if parts else "…")
            parts.append(self.text[start:end])
            done = end
        joined = "".join(parts).rstrip()
        return joined if not self.text[done : done + 100].strip() else f"{joined}…"


def _introduces(sentence: str) -> bool:
    """Say whether a sentence ends in a colon, or opens a quotation that goes on after it."""
    if sentence.endswith((":", "：", ":**")):
        return True
    if sentence.count("“") > sentence.count("”"):
        return True
    return sentence.count('"') == 1 and (' "' in sentence or sentence[0] == '"')


def _worth(sentence: str, matched: float) -> float:
    """A sentence with no subject, such as "That's great!", is worth nothing."""
    if len(sentence) < 45 and not matched and (subjects := len(subject_words(sentence))) < 2:
        return 0.05 if subjects and not sentence.endswith(("!", "?")) else 0.0
    stated = min(len(sentence), 100) / 250
    stated += 0.2 * bool(_OWN.search(sentence)) + 0.15 * bool(_NUMBER.search(sentence))
    is_statement = not (sentence.endswith(("?", "？", ":")) or _CODE.search(sentence))
    brevity = min(1, _USUAL_LENGTH / len(sentence))
    return (stated + matched) * brevity * (1 if is_statement else 0.6)
