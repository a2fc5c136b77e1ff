"""Choosing the sentences of a user's turn that state something lasting."""

from collections.abc import Iterator
from typing import NamedTuple

from memwell.facts.extract.clauses import clauses, preamble
from memwell.facts.extract.judged import Judged
from memwell.facts.extract.lead_ins import after_lead_in
from memwell.facts.extract.quotations import unquoted
from memwell.facts.networks import CATEGORIES
from memwell.models.reading import Reading
from memwell.text.languages import UNKNOWN
from memwell.text.sentences import Span, sentences, trimmed

# The chance of lasting that a sentence needs. It is higher where mistakes are likelier.
_LASTING = 0.42
_FOREIGN = 0.38  # languages that the model does not read
_AMID = 0.48  # one of several sentences: chat is mostly remarks
_IMPERSONAL = 0.58  # English that names nobody; other languages may drop their "I"
_UPDATE = 0.3  # says that something changed: to miss it would leave a false fact current
_CLAUSE = 0.6  # a clause whose neighbours do not last, or a remark that names nobody
_DOUBTFUL = 0.86  # names nobody, and is a question or part of a document; or in an unknown script

_SCRAP = 4
"""Words and marks that are too few to tell a language by."""
_FRAMING = 0.7
_DOCUMENT = 300
"""Characters from which a turn that says little of its speaker is taken for a pasted text."""
# Bounds on one turn's cost: sentences screened at each of its ends, and read by the model.
_SCREENED, _READ = 1000, 300


class Statement(NamedTuple):
    """`text[start:end]` of a turn, in the user's own words."""

    start: int
    end: int
    category: str
    traits: bytes


def extract(reading: Reading) -> list[Statement]:
    """Return the lasting statements of one user turn, in order and never overlapping."""
    spans = unquoted(reading.text, sentences(reading.text))
    del spans[_SCREENED:-_SCREENED]
    found = list(_asserted(reading, spans))
    personal = sum(sentence.is_personal for sentence in found)
    is_document = len(reading.text) > _DOCUMENT and 4 * personal < len(spans)
    likeliest = sorted(found, key=lambda sentence: -sentence.glance.lasting)[:_READ]
    return [
        _statement(part)
        for sentence in sorted(likeliest, key=lambda sentence: sentence.start)
        for part in _lasting_parts(sentence, is_document)
    ]


def describe(reading: Reading, start: int = 0, end: int | None = None) -> Statement:
    """Return the text, or this part of it, as a fact whatever it says."""
    return _statement(Judged(reading, *trimmed(reading.text, start, end or len(reading.text))))


def _statement(sentence: Judged) -> Statement:
    category = CATEGORIES[sentence.judgement().categories.argmax()]
    return Statement(sentence.start, sentence.end, category, sentence.traits())


def _asserted(reading: Reading, spans: list[Span]) -> Iterator[Judged]:
    """Leave out what comes after "rewrite this:" or before "translate the above"."""
    held: list[Judged] = []
    for start, end in spans:
        sentence = Judged(reading, after_lead_in(reading.text, start, end), end)
        _, opens, closes = sentence.glance.frames
        is_frame = opens + closes > _FRAMING and sentence.glance.lasting < _LASTING
        if is_frame and closes > opens:
            held.clear()
        held.append(sentence)
        if is_frame and opens > closes and not _is_fenced_off(reading.text, sentence):
            break
    yield from held


def _is_fenced_off(text: str, frame: Judged) -> bool:
    """Whether the text to work on is marked off, so that the rest is the user's own."""
    marks = ('"', "“", "„", "«", "「", "```", ">")
    following = (frame.text.partition(": ")[2] or text[frame.end : frame.end + 20]).lstrip()
    return following.startswith(marks) or frame.text.rstrip(".").endswith(('"', "”", "»", "」"))


def _lasting_parts(sentence: Judged, is_document: bool) -> list[Judged]:
    text = sentence.reading.text
    spans = clauses(text, sentence.start, sentence.end) if sentence.is_personal else []
    if len(spans) > 1:
        parts = [Judged(sentence.reading, *span) for span in spans]
        kept = [part for part in parts if part.lasts(_LASTING)]
        # "I'm vegan, what should I cook?" holds a fact, and a question that is no part of it.
        stand_alone = kept and kept[0].is_personal and all(part.lasts(_CLAUSE) for part in kept)
        is_quoted = ": " in parts[0].text and parts[0] not in kept  # "Tom wrote: I sail and I row"
        if len(kept) == len(parts) or (stand_alone and not is_quoted):
            return kept
    if sentence.lasts(_needed(sentence, is_document)):
        return [sentence]
    # Without the model, the words of a request drown those of the fact that leads up to it.
    if sentence.wording.language not in ("en", UNKNOWN) and not is_document:
        span = preamble(text, sentence.start, sentence.end)
        if span and (part := Judged(sentence.reading, *span)).lasts(_CLAUSE):
            return [part]
    return []


def _needed(sentence: Judged, is_document: bool) -> float:
    language, cues = sentence.wording.language, sentence.wording.cues
    is_doubtful = is_document or sentence.text.endswith(("?", "？"))
    if language == UNKNOWN or (is_doubtful and not sentence.is_personal):
        return _DOUBTFUL
    if language != "en":
        is_scrap = not cues and len(sentence.wording.words) <= _SCRAP
        return _CLAUSE if is_scrap else _FOREIGN
    if not sentence.is_whole:
        return _AMID if sentence.is_personal else _CLAUSE
    if cues & {"change", "stop"} and not is_doubtful:
        return _UPDATE
    return _LASTING if sentence.is_personal else _IMPERSONAL
