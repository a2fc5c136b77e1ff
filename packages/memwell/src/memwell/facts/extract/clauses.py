"""Where a sentence may be cut into statements that stand by themselves."""

import re

from memwell.facts.outline import SPEAKER, VERBS
from memwell.text.sentences import Span, trimmed
from memwell.text.wording import LONGEST, Word, wording

_JOINT = re.compile(r"[,;]?\s(?:and|but|und|et|y|e|en|и)\s|[,;]\s|[，；](?=我)")
_COMMA = re.compile(r",\s|[，、]")
_QUOTE = re.compile('["“„«「]')
# What follows these depends on them: "when I ask for code, I mean Python".
_SUBORDINATE = frozenset(["if", "ask", "text", "you"])
_WHEREABOUTS = frozenset(["=live", "=work"])
_LEANING = frozenset(["it", "that", "there", "this", "them", "him", "her", "one"])


def clauses(text: str, start: int, end: int) -> list[Span]:
    """Cut where the speaker starts afresh: "I live in Porto | and | I work at Acme"."""
    spans = []
    if end - start <= LONGEST:
        for joint in _JOINT.finditer(text, start, end):
            if _stand_apart(text[start : joint.start()], joint[0], text[joint.end() : end]):
                spans.append(trimmed(text, start, joint.start()))
                start = joint.end()
    return [*spans, trimmed(text, start, end)]


def preamble(text: str, start: int, end: int) -> Span | None:
    """Return what comes before the first comma, unless it is a condition or a quotation."""
    comma = _COMMA.search(text, start + 1, min(end, start + LONGEST))
    if not comma or _QUOTE.search(text, start, end):
        return None
    before = wording(text[start : comma.start()])
    if len(before.words) < 2 or before.cues & _SUBORDINATE:
        return None
    return trimmed(text, start, comma.start())


def _stand_apart(left: str, joint: str, right: str) -> bool:
    after = wording(right).words
    if "," in joint and right.endswith("?") and after and "ask" in after[0].cues:
        return len(left.split()) > 1 and not wording(left).cues & _SUBORDINATE
    # "I'm" is one word here, and says as much as "I have".
    shortest = 2 if after and after[0].text in ("i m", "im", "i am") else 3
    if len(after) < shortest or not (SPEAKER | VERBS).intersection(after[0].cues):
        return False
    before = wording(left)
    if len(before.words) < 2 or before.cues & _SUBORDINATE:
        return False
    if _LEANING.intersection(word.text for word in after):
        return False
    first = next((word.cues for word in before.words if not _is_idle(word)), ())
    if not SPEAKER.intersection(after[0].cues):
        # Only "I" goes without saying: alone, "works at Acme" would not be about the sister.
        if before.language != "en" and _WHEREABOUTS.intersection(after[0].cues):
            return bool(_WHEREABOUTS.union(["i"]).intersection(first))  # "vivo en Lima y trabajo"
        return "i" in first and joint.endswith(("and ", "but ")) and "be" not in after[0].cues
    # "My wife and I" is one subject, and "my wife and my son" may be one object.
    states = "i" in first or any(VERBS.intersection(word.cues) for word in before.words)
    resumes = "my" not in after[0].cues or any(VERBS.intersection(word.cues) for word in after)
    return states and resumes


def _is_idle(word: Word) -> bool:
    return "filler" in word.cues or word.text == ","
