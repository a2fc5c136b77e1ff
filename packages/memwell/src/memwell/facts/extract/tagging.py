"""Running the tagger over a turn, and cutting the turn into labelled stretches."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memwell.facts.features import Features, after, features
from memwell.facts.kinds import LABELS
from memwell.models.minilm import Floats, MiniLM, Pass
from memwell.models.reading import Reading
from memwell.text.sentences import Span, sentences
from memwell.text.words import word_spans

TAGGER = Path(__file__).parents[1] / "data/tagger.onnx"
"""It reads the vectors that search uses, as the English model gives them."""
FOREIGN_TAGGER = TAGGER.with_name("foreign.onnx")
"""The same for the multilingual model's vectors, fitted on more chats in other languages."""
ENGLISH_LAYERS, ENGLISH_TAGGER = map(TAGGER.with_name, ("english_layers.onnx", "english.onnx"))
"""MiniLM's upper layers, fitted for this job, and the tagger that reads their vectors."""

_ENGLISH_SHARE = 0.55
_SURELY_NOTHING = 0.9
"""If the first tagger is this sure that no word has a label, the costly English one is not run."""
_LONGEST_SENTENCE = 1500
"""In characters. A longer run with no full stop is read at its two ends."""
_WORDS_AT_EACH_END = 3000
_CUT, _SURE_CUT, _INSIDE = 0.5, 0.8, 0.4
_SEVERAL = re.compile(r"\w\W+\w|[^\x00-\u0dff]{2}|\w{5}")
_QUALIFIER = re.compile(
    r"(?i)(?:(?:but|though|just) (?:never|not|only|no)|except|unless|apart from)\b"
)
_LOOSE = " \t\r\n,;:，；：、-–—"


class Stretch(NamedTuple):
    """A sentence or a clause, `text[start:end]`, with the chance of each of `LABELS`."""

    start: int
    end: int
    chances: Floats
    passing: float
    """The chance that it holds only for days or weeks."""
    leaning: float
    """The chance that it cannot be understood without earlier words."""


def prose(text: str) -> list[list[Span]]:
    """Return the words of each sentence that is read: all of them, or a huge turn's two ends."""
    spans = []
    for start, end in sentences(text):
        if text[text.rfind("\n", max(start - _LONGEST_SENTENCE, 0), start) + 1] == ">":
            continue  # a quotation, as mail and Markdown mark it
        half = _LONGEST_SENTENCE // 2
        is_long = end - start > _LONGEST_SENTENCE
        spans += [(start, start + half), (end - half, end)] if is_long else [(start, end)]
    head = _until_enough(text, spans)
    tail = _until_enough(text, spans[len(head) :][::-1])
    return [words for words in head + tail[::-1] if words]


def _until_enough(text: str, spans: list[Span]) -> list[list[Span]]:
    found, count = [], 0
    for span in spans:
        if count >= _WORDS_AT_EACH_END:
            break
        found.append(word_spans(text, *span))
        count += len(found[-1])
    return found


def stretches(reading: Reading, read: list[list[Span]], earlier: str = "") -> Iterator[Stretch]:
    """Label the sentences `read` of a turn. `earlier` is the turn before it."""
    if not read:
        return
    outputs = _tagged(reading, read, earlier)
    labels = _chances(outputs)
    flags = 1 / (1 + np.exp(-np.clip(outputs[:, len(LABELS) :], -30, 30)))
    # Where the label changes, a weaker sign of a boundary is enough.
    cuts = flags[:, 0] * (1 + 3 * np.abs(np.diff(labels[:, 0], prepend=0)))
    for words, first in zip(read, accumulate(map(len, read), initial=0), strict=False):
        within = slice(first, first + len(words))
        for a, b in pairwise(_boundaries(reading.text, words, cuts[within], labels[within, 0])):
            joins = 0 < a < b - 1 and reading.text[slice(*words[a])] == "and"
            start, rows = words[a + joins][0], slice(first + a, first + b)
            end = start + len(reading.text[start : words[b - 1][1]].rstrip(_LOOSE))
            # One word that was cut off, such as "and" or "btw", says nothing by itself.
            if start < end and (b - a == len(words) or _SEVERAL.search(reading.text, start, end)):
                _, passing, leaning = flags[rows].mean(axis=0).tolist()
                yield Stretch(start, end, labels[rows].mean(axis=0), passing, leaning)


def _chances(outputs: Floats) -> Floats:
    """Return each word's chance of each of `LABELS`."""
    odds = np.exp(np.clip(outputs[:, : len(LABELS)], -30, 30))
    chances: Floats = odds / odds.sum(axis=1, keepdims=True)
    return chances


def _tagged(reading: Reading, read: list[list[Span]], earlier: str) -> Floats:
    """Return the tagger's outputs, with a row for each word."""
    network, spans = reading.model.network, [span for words in read for span in words]

    def refined(window: Pass) -> Floats:
        assert window.middle is not None
        vectors: Floats = network(ENGLISH_LAYERS).run(None, {"middle": window.middle[None]})[0][0]
        return vectors

    def tagged(tagger: Path, found: Features) -> Floats:
        inputs = {name: array[None] for name, array in after(earlier, found)._asdict().items()}
        output: Floats = network(tagger).run(None, inputs)[0][0]
        return output[-len(spans) :]

    found = features(reading.text, read, reading.of_words(spans))
    if not isinstance(reading.model, MiniLM):
        return tagged(FOREIGN_TAGGER, found)
    general = tagged(TAGGER, found)
    if reading.provisional or _chances(general)[:, 0].min() > _SURELY_NOTHING:
        return general
    # The two err on different sentences, so their mean is better than either.
    english = tagged(ENGLISH_TAGGER, found._replace(vectors=reading.of_words(spans, refined)))
    return general + _ENGLISH_SHARE * (english - general)


def _boundaries(text: str, words: list[Span], cuts: Floats, nothing: Floats) -> list[int]:
    """Return where stretches start, and the sentence's end.

    `nothing` is each word's chance of having no label. A cut between two labelled words has to be
    sure, since it could take a condition off its fact. No cut falls before an exception,
    or inside "don't".
    """
    places = [0]
    for place in np.flatnonzero(cuts[1:] > _CUT).tolist():
        start = words[place + 1][0]
        around = text[start - 1 : start + 1]
        is_gap = around[0].isspace() or not (around.isascii() or "’" in around)
        is_inside = nothing[place : place + 2].max() < _INSIDE and text[words[place][0]].isalnum()
        qualifies = any(_QUALIFIER.match(text, at) for at in (words[place][0], start))
        if is_gap and not qualifies and (not is_inside or cuts[place + 1] > _SURE_CUT):
            places.append(place + 1)
    return [*places, len(words)]
