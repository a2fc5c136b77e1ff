"""Telling when two statements say the same thing. Any doubt keeps them apart."""

import re

from memwell.facts.relate.evidence import Profile
from memwell.facts.relate.terms import HAVING
from memwell.text.normal import normalized
from memwell.text.wording import Word

_DEGREES = {"very", "always", "a lot", "quite", "totally", "just"}
_LINKING = frozenset(["be", "have", "use"])
_GRAMMAR = frozenset(["a", "an", "the", "do", "does", "that", "which", "where", "who"])
# Who is acted on, and whose: "Tom owes me" is not "I owe Tom", nor "Tom's boss" "my boss Tom".
_ROLES = frozenset(["me", "us", "mir", "mich", "мне", "меня", "mnie", "mij"])
# These mean one thing in any frame: "my name is", "I'm called"; "I'm allergic", "an allergy".
_FRAMELESS = frozenset(["=name", "=allergy"])
_STOPS = re.compile(r"[.,!。](?!\d)")
_ALIKE = 0.6


def plain_words(text: str) -> str:
    """Return what is equal for texts that differ only in case, spacing, apostrophes and stops."""
    folded = normalized("NFKC", text).casefold().replace("'", "").replace("’", "")
    return " ".join(_STOPS.sub(" ", folded).split())


def same_sense(one: Profile, other: Profile) -> bool:
    """Whether they differ only in idle words, known synonyms or a harmless change of order."""
    first, second = one.terms, other.terms
    if not first or len(first) != len(second) or one.is_long or other.is_long:
        return False
    # Turning keeps each term's neighbours, as "Ann pays Tom" to "Tom pays Ann" does not.
    turns = [at for at in range(len(first)) if first[at:] + first[:at] == second]
    if not turns or one.outline.numbers != other.outline.numbers:
        return False
    opens_alike = _opening(one) == _opening(other)
    if opens_alike and turns[0] > 0 and not one.outline.cues & _FRAMELESS:
        return False  # "a house boat", "a boat house"
    if turns[0] > 0 and one.outline.language in ("zh", "ja"):
        return False  # Only order tells 我喜欢他 from 他喜欢我.
    if "not" in one.outline.cues and _degrees(one) != _degrees(other):
        return False  # "not very spicy", "not spicy"
    return (
        _same_people(one, other, opens_alike)
        and _same_frame(one, other, opens_alike)
        and float(one.vector @ other.vector) > _ALIKE
    )


def _degrees(profile: Profile) -> set[str]:
    return _DEGREES.intersection(word.text for word in profile.wording.words)


def _opening(profile: Profile) -> str:
    word = next(word for word in profile.wording.words if "filler" not in word.cues)
    return "i" if "i" in word.cues else word.text


def _same_people(one: Profile, other: Profile, opens_alike: bool) -> bool:
    first, second = one.outline.cues, other.outline.cues
    if "we" in first ^ second and (first | second) & {"i", "my"}:
        return False
    if one.outline.language == "ja" and "i" in first & second and not opens_alike:
        return False  # The speaker has gone from subject to object.
    is_bare = len(one.terms) == 1 and not first & _FRAMELESS
    if (opens_alike or is_bare) and "my" in first ^ second:
        return False  # "I like dogs", "I like my dogs"
    return _roles(one.wording.words) == _roles(other.wording.words)


def _roles(words: list[Word]) -> set[str]:
    roles = set()
    for before, word, after in zip(words, words[1:], [*words[2:], None], strict=False):
        is_naming = "=name" in before.cues or (after is not None and "=name" in after.cues)
        if (word.text in _ROLES or (word.text == "s" and not before.cues)) and not is_naming:
            roles.add(word.text)
    return roles


def _same_frame(one: Profile, other: Profile, opens_alike: bool) -> bool:
    """Whether no small word stands in place of another, as "in" for "on" or "have" for "am"."""
    first, second = _glue(one.wording.words), _glue(other.wording.words)
    if not opens_alike or one.outline.cues & _FRAMELESS or "=like" in one.outline.cues:
        # "I have a dog, Otis" may be put as "my dog is Otis".
        first, second = first - _LINKING, second - _LINKING
    return not (first - second and second - first)


def _glue(words: list[Word]) -> set[str]:
    glue = set()
    for word in words:
        if word.text in HAVING:
            glue.add("have")
        elif "=use" in word.cues:
            glue.add("use")
        elif "be" in word.cues or word.text in ("im", "i m", "i am"):
            glue.add("be")
        elif "small" in word.cues and word.text not in _GRAMMAR:
            glue.add("at" if word.text == "for" else word.text)
    return glue
