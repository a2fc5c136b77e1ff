"""A scene's title: the user's own phrases that recur in it and are rare in the other scenes."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from integrations_common.prompt.excerpts import window
from integrations_common.prompt.words import COMMON
from memwell.text.words import content_words

Phrase = tuple[tuple[str, str], ...]
"""Each word as it is written, and its stem."""

_LONGEST_PHRASE = 4
_SECOND_PHRASE = 0.45
"""A second phrase joins the title if it is worth this share of the first."""
_BREAK = re.compile(r"""[,;:!?()\[\]{}"“”*|/\n，。！？、]|\.(?:\s|$)|\s[-–—]\s""")
_BEFORE_A_NOUN = {"a", "an", "the", "my", "our", "your", "of", "about", "on", "in", "for", "with"}
_REQUEST_WORDS = """write create give provide explain describe suggest list show help tell use used
    using expand rewrite rephrase generate find look looking take put add keep made makes making
    based following new best better different difference differences few several example examples
    way ways thing things kind lot lots detail details detailed information idea ideas paragraph
    paragraphs words text question questions answer answers part one two three five first last today
    speaking always never love enjoy prefer feel trying wondering thinking interesting sorry
    certainly course happy able assistant include includes including said say says doing work works
    time regarding between across around behind towards without within yet even though although less
    further someone everyone compared mentioned noticed tend"""
_NO_SUBJECT = COMMON | frozenset(_REQUEST_WORDS.split())


def titles_of(scenes: Sequence[tuple[list[str], list[str]]]) -> list[str]:
    """Return each scene's title. A scene is given as (the user's texts, the replies)."""
    uses = [(_uses(said), _uses(replies)) for said, replies in scenes]
    spread = Counter(stem for said, replied in uses for stem in said.keys() | replied.keys())
    titles = []
    for (said, replies), (own, replied) in zip(scenes, uses, strict=True):
        # In "Write a poem about tides", the reply repeats the subject (tides) but not the request
        # (write). So a word weighs more if both sides use it.
        weights = {
            stem: math.log(1 + own[stem] + replied[stem])
            * (1 if own[stem] and replied[stem] else 0.6)
            * math.log(1 + (len(scenes) + 3) / spread[stem])
            for stem in own + replied
        }
        title = (
            _title(said, weights) or window(said[0], "", 40) if said else _title(replies, weights)
        )
        title = " ".join(title.split()) or "Small talk"
        titles.append(title[0].upper() + title[1:] if title.split()[0].islower() else title)
    return titles


def _uses(texts: list[str]) -> Counter[str]:
    """Count the texts that hold each stem."""
    return Counter(stem for text in texts for stem in {stem for _, stem in content_words(text)})


def _title(texts: list[str], weights: dict[str, float]) -> str:
    found: dict[tuple[str, ...], Phrase] = {}
    support: Counter[tuple[str, ...]] = Counter()
    for place, text in enumerate(texts):
        for phrase, is_noun in _phrases(text):
            stems = tuple(stem for _, stem in phrase)
            found.setdefault(stems, phrase)
            support[stems] += 1 + is_noun + (place == 0)

    def worth(stems: tuple[str, ...]) -> float:
        total = sum(weights.get(stem, 0) for stem in set(stems))
        return float(total / len(stems) ** 0.4 * (1 + math.log(support[stems]) / 2))

    ranked = sorted(found, key=worth, reverse=True)
    if not ranked:
        return ""
    chosen = [ranked[0]]
    second = next((stems for stems in ranked if set(stems).isdisjoint(ranked[0])), None)
    if second and len(ranked[0]) < 3 and worth(second) >= _SECOND_PHRASE * worth(ranked[0]):
        chosen.append(second)
    return ", ".join(" ".join(word for word, _ in found[stems]) for stems in chosen)


def _phrases(text: str) -> Iterator[tuple[Phrase, bool]]:
    """Yield each phrase that could name a subject, and whether it follows a word like "the"."""
    for clause in _BREAK.split(text):
        run: list[tuple[str, str]] = []
        before = ""
        for chunk in [*clause.split(), ""]:
            words = content_words(chunk)
            if words and not chunk.isascii() and len(words) > 2:  # a script without spaces
                yield from (((word,), False) for word in words)
            elif words and words[0][0].lower() not in _NO_SUBJECT and not words[0][0].isdigit():
                run.append((chunk.strip("'‘’#_`.&"), words[0][1]))
                continue
            if run:
                yield tuple(run[-_LONGEST_PHRASE:]), before in _BEFORE_A_NOUN
            run, before = [], chunk.lower()
