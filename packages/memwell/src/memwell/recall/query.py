"""A query, read once for everything that ranking asks of it."""

import re
import unicodedata
from datetime import datetime, timedelta

import numpy as np
import regex

from memwell.models.minilm import Encoder, Floats, MiniLM, unit
from memwell.recall.index import tokens, translation
from memwell.recall.index.arrays import Array
from memwell.recall.index.entries import DAY
from memwell.recall.index.speakers import NameMatch, Speakers
from memwell.recall.index.vectors import TextEmbedder
from memwell.recall.signals import dates
from memwell.store.database import to_micros
from memwell.text import function_words, lexicon
from memwell.text.foreign import is_foreign
from memwell.text.words import analyse

MOST_TOKENS = 15

_WINDOW = 96
_MOST_PERIODS = 24
_ASKING = frozenset(analyse(" ".join(lexicon.ASKING)).terms)
_NOT_LATIN = regex.compile(r"[\p{L}\p{M}--\p{Latin}]+", regex.V1)
_IDENTIFIER = re.compile(
    r"(?<![\w-])(?=[\w-]*(?:[a-z]_\w|[a-z][A-Z]|[A-Za-z]-?\d\d))[\w-]{5,64}", re.A
)
_FRAME = re.compile(
    r"^(?:please |(?:can|could|would) you (?:please )?)?[a-z]+ (?:me|us) (?=\S)"
    r"|(?:(?<=\bdid i )|(?<=\bdid we ))used? to (?=\S)",
    re.IGNORECASE,
)
"""Grammar that reads like a subject: "write me" would match every request that opens so."""
_SENTENCE_WORDS = lexicon.STOP - {"my", "our"}
_CUES = {
    "asks_when": r"^when\b|\bhow (long|many (day|week|month|year)s)|\bwh(at|ich) (year|month|da)",
    "asks_number": r"\bhow (many|much|long|old)\b",
    "asks_name": r"\b(where|who|which|names?|called)\b",
    "asks_summary": r"summar|overview|recap|over time",
    "asks_reply": r"\b(did|have|had) you\b|\byou (\w+ed|said|told|gave|wrote|made|sent|found)\b"
    r"|\byour (answer|advice|suggestion|recommendation)",
    "asks_advice": r"\b(should|recommend|suggest|idea|best|good)",
    "asks_how": r"\bhow (do|can|to|would)\b",
    "asks_sum": r"\d\D{1,20}\d",
    "asks_definition": r"^(what('s| is| are| does)|explain|define|write|describe|calculate)\b",
    "says_me": r"\b(i|me|my|mine|we|us|our)\b",
    "asks_self": r"\b(my|our|mine|(did|have|had|am|was|were) (i|we))\b"
    r"|^wh\w+ (\w+ ){0,2}do (i|we)\b",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _CUES.items()}


def cues_of(lowered: str) -> dict[str, bool]:
    """Say what kind of question an English query is."""
    return {name: bool(cue.search(lowered)) for name, cue in _PATTERNS.items()}


class ParsedQuery:
    """Made by `Index.parse`. It is ranked by keyword alone until `embed` is called."""

    def __init__(self, text: str, speakers: Speakers, now: datetime | None = None) -> None:
        """`now` is when it is asked. Without it, relative dates count from the newest entry."""
        self._offset = (now.utcoffset() or timedelta()) // timedelta(microseconds=1) if now else 0
        self._now = None if now is None else to_micros(now)
        self.latest = 2**62 if self._now is None else self._now + DAY
        """A later time is in the future, even for a clock that was set to the wrong zone."""
        text = unicodedata.normalize("NFC", text).strip()
        self.lowered = text.lower()
        self.cues = cues_of(self.lowered)
        names = speakers.named_in(text)
        self._typed, self._names = text, names
        self.speakers = sorted({name.speaker for name in names})
        # People speak of themselves as "I", so a speaker's name would match the wrong turns.
        self._text = _FRAME.sub("", _in_first_person(text, names))
        found = analyse(self._text).terms
        self.is_foreign = is_foreign(text)
        framing = function_words.terms() if self.is_foreign else _ASKING
        subject = [term for term in found if term not in framing]
        if not subject:
            self._text, subject = text, analyse(text).terms
        self.terms = list(dict.fromkeys(subject))
        # The first of an identifier's terms stands for the whole of it.
        whole = {term for name in _IDENTIFIER.findall(text) for term in analyse(name).terms[:1]}
        self.identifiers = [place for place, term in enumerate(self.terms) if term in whole]
        words = self.lowered.split()
        is_one_term = len(words) == 1 and bool(self.terms)  # such as "IT", though "it" is no term
        self.bare = {"?", "？", "؟"}.isdisjoint(text) and (
            is_one_term or _SENTENCE_WORDS.isdisjoint(words)
        )
        """Whether it is keywords, and not a sentence."""
        self.vector: Floats | None = None
        self.tokens: list[int] | None = None
        self.floor = 0.0
        """The cosine that another embedder gives this query and an unrelated text."""

    def above_floor(self, cosines: Floats) -> Floats:
        """Rescale cosines to the query so that unrelated texts get 0. An unknown one stays 0."""
        if not self.floor:
            return cosines
        return np.where(cosines, (cosines - self.floor) / (1 - self.floor), cosines)

    def days(self, times: Array) -> Array:
        """Return the days on which these times fall, in the zone in which the query is asked."""
        days: Array = (times + self._offset) // DAY
        return days

    def periods(self, oldest: int, newest: int) -> list[dates.Period]:
        """Return the periods that it names, for a memory that spans these days."""
        today = newest if self._now is None else (self._now + self._offset) // DAY
        return dates.periods(self.lowered, min(oldest, today), today)[:_MOST_PERIODS]

    def names_same(self, speakers: Speakers) -> bool:
        """Say whether the query names the same speakers as it did when it was parsed."""
        return speakers.named_in(self._typed) == self._names

    def embed(self, model: Encoder | TextEmbedder) -> None:
        """Add what the query means. It reads nothing of the index, and so needs no lock."""
        if not isinstance(model, Encoder):
            self.vector = model.embed_all([self._text])[0] if self._text else None
            self.floor = getattr(model, "floor", 0.0)
        elif self._readable(model):
            ids = model.tokenize(self._text)
            if len(ids) > _WINDOW:  # a long message asks its question at one end
                ids = ids[: _WINDOW // 2] + ids[-_WINDOW // 2 :]
            each = model.run(ids)
            self.vector = unit(each.sum(axis=0))
            if not isinstance(model, MiniLM):
                self.vector, ids = translation.vector(each), translation.english_tokens(ids, each)
                self.cues = dict(zip(self.cues, translation.cues(each), strict=True))
            # The vocabulary lists common words first.
            self.tokens = sorted(tokens.meaningful(ids))[-MOST_TOKENS:]

    def _readable(self, model: Encoder) -> bool:
        """Say whether the model can read it: to MiniLM, texts in other scripts all look alike."""
        if not any(map(str.isalnum, self._text)):
            return False
        if self._text.isascii() or not isinstance(model, MiniLM):
            return True
        foreign = set(analyse(" ".join(_NOT_LATIN.findall(self._text))).terms)
        return 3 * len(foreign) < max(len(self.terms), 1)


def _in_first_person(text: str, names: list[NameMatch]) -> str:
    parts, done = [], 0
    for _, start, end in sorted(names, key=lambda name: (name.start, -name.end)):
        if start >= done:
            owns = text.startswith(("'s", "’s"), end)
            parts += [text[done:start], "my" if owns else "I"]
            done = end + 2 * owns
    return "".join(parts) + text[done:]
