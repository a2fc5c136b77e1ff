"""Choosing the sentences of a user's turn that state something lasting."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from memwell.distil.clauses import clauses
from memwell.distil.grams import grams
from memwell.distil.networks import CATEGORIES, Judgement, fitted, judge, meaning
from memwell.distil.outline import SPEAKER, outline
from memwell.distil.quotations import unquoted
from memwell.distil.sentences import Span, sentences, trimmed
from memwell.distil.traits import pack
from memwell.distil.words import LONGEST, wording
from memwell.models.minilm import WINDOW, Floats, unit
from memwell.models.reading import Reading

# The chance of lasting that a sentence needs: to be worth a pass through the model, to be kept,
# and to be kept when it names neither the speaker nor a rule, amid others of which few do.
_PROMISING, _LASTING, _LASTING_IN_A_DOCUMENT = 0.1, 0.35, 0.9
_FRAMING = 0.7
_PERSONAL = SPEAKER | {"onward"}
# Bounds on one turn's cost: sentences screened at each of its ends, and read by the model.
_SCREENED, _READ = 1000, 300


class Statement(NamedTuple):
    """`text[start:end]` of a turn, in the user's own words."""

    start: int
    end: int
    category: str
    traits: bytes


class _Sentence:
    def __init__(self, reading: Reading, start: int, end: int) -> None:
        self.reading, self.start, self.end = reading, start, end
        self.text = reading.text[start : min(end, start + 2 * LONGEST)]
        self.wording = wording(self.text)
        self.grams = grams(self.wording)

    @cached_property
    def glance(self) -> Judgement:
        return judge(fitted(), self.grams, None)

    @cached_property
    def tokens(self) -> Floats:
        return self.reading.run(self.reading.model.tokenize(self.text)[:WINDOW])

    @cached_property
    def judgement(self) -> Judgement:
        # The model knows only English; elsewhere its vectors mislead.
        if self.wording.language != "en":
            return self.glance
        return judge(fitted(), self.grams, meaning(self.tokens))

    @property
    def is_personal(self) -> bool:
        return bool(self.wording.cues & _PERSONAL)

    def lasts(self, needed: float = _LASTING) -> bool:
        return self.glance.lasting > _PROMISING and self.judgement.lasting > needed

    def statement(self) -> Statement:
        vector = unit(self.tokens.mean(axis=0))
        traits = pack(fitted(), vector, self.judgement, outline(self.wording))
        category = CATEGORIES[self.judgement.categories.argmax()]
        return Statement(self.start, self.end, category, traits)


def extract(reading: Reading) -> list[Statement]:
    """Return the lasting statements of one user turn, in order and never overlapping."""
    spans = unquoted(reading.text, sentences(reading.text))
    del spans[_SCREENED:-_SCREENED]
    found = list(_asserted(reading, spans))
    is_document = len(spans) > 2 and 4 * sum(each.is_personal for each in found) < len(spans)
    likeliest = sorted(found, key=lambda sentence: -sentence.glance.lasting)[:_READ]
    return [
        part.statement()
        for sentence in sorted(likeliest, key=lambda sentence: sentence.start)
        for part in _lasting_parts(sentence, is_document)
    ]


def describe(reading: Reading) -> Statement:
    """Return the whole text as a fact, whatever it says."""
    return _Sentence(reading, *trimmed(reading.text, 0, len(reading.text))).statement()


def _asserted(reading: Reading, spans: list[Span]) -> Iterator[_Sentence]:
    """Leave out what comes after "rewrite this:" or before "translate the above"."""
    held: list[_Sentence] = []
    for span in spans:
        sentence = _Sentence(reading, *span)
        _, opens, closes = sentence.glance.frames
        if closes > _FRAMING:
            held.clear()
        held.append(sentence)
        if opens > _FRAMING and not _is_fenced_off(reading.text, sentence):
            break
    yield from held


def _is_fenced_off(text: str, frame: _Sentence) -> bool:
    """Whether the text to work on has marks of its own around it, so that the rest is the user's."""
    marks = ('"', "“", "„", "«", "「", "```", ">")
    following = text[frame.end : frame.end + 20].lstrip()
    return following.startswith(marks) or frame.text.rstrip(".").endswith(('"', "”", "»", "」"))


def _lasting_parts(sentence: _Sentence, is_document: bool) -> list[_Sentence]:
    needed = _LASTING_IN_A_DOCUMENT if is_document and not sentence.is_personal else _LASTING
    spans = (
        clauses(sentence.reading.text, sentence.start, sentence.end) if sentence.is_personal else []
    )
    if len(spans) > 1 and sentence.glance.lasting > _PROMISING:
        parts = [_Sentence(sentence.reading, *span) for span in spans]
        if all(part.lasts() for part in parts):
            return parts
    return [sentence] if sentence.lasts(needed) else []
