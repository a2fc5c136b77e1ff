"""More examples, made by putting labelled text into other surroundings."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator

from examples import HERE, Example, Label, table

from memwell.facts.kinds import ACTS, KINDS

_JOINTS = (" ", " ", "\n", "\n\n")
_CLAUSE_JOINTS = (" and ", ", ", " and ", ", and ", " ", "; ", " but ")
_LISTS = ("", "", "About me:\n", "Some context. ", "Hi! ", "Things to know:\n")
_PREFIXES = ("Sam: ", "@bot ", "(09:14) ", "User: ", "<maya> ", "hey ", "ok so ", "Hi, ", "btw ")
_MARK = re.compile(r"'|[.,!?](?!\w)")

Piece = Example | str


def combined(examples: list[Example], pairs: list[str], count: int) -> Iterator[Example]:
    """Yield about `count` examples. `pairs` are statements that the pair model is fitted on."""
    rng = random.Random(0)
    english = {
        f"written-{x}"
        for x in ("everyday", "coding", "rules", "friends", "passing", "changes", "asides")
    }
    own = [e for e in examples if e.source in english]
    facts = [
        _alone(e.text[label.start : label.end], label.name, label.marks)
        for e in own
        for label in e.labels
        if label.name in KINDS and label.marks in ("", "~")
    ]
    personal = [f for f in facts if f.text[:2].lower() in ("i ", "i'", "my", "im")]
    with_verb = [f for f in personal if f.text[:2].lower() == "i " and len(f.text) < 50]
    real = [e for e in examples if e.source in ("assistant-chats", "oasst", "arena-hard")]
    requests = [e for e in real if not e.labels and len(e.text) < 160]
    small_talk = [e for e in examples if e.source in ("topical-chat", "written-friends")]
    wrappers = table(HERE / "wrappers.tsv")
    frames = [
        (kind, text) for kind, language, text in table(HERE / "frames.tsv") if language == "en"
    ]
    phrases = defaultdict(list)
    for role, text in table(HERE / "letters.tsv"):
        phrases[role].append(text.replace("\\n", "\n"))
    acts = [e for e in examples if e.source == "written-taking" and len(e.text) < 140]
    bare_acts = [
        _alone(e.text[x.start : x.end], x.name)
        for e in own + acts + [e for e in examples if e.source == "written-pretend"]
        for x in e.labels
        if x.name in ACTS
    ]
    stated = [e for e in examples if e.source.startswith("sentences-") and e.labels]
    by_language = {
        lang: [e for e in stated if e.source == f"sentences-{lang}"] for _, lang, _ in wrappers
    }

    def tidy(fact: Example) -> Example:
        text = fact.text[0].upper() + fact.text[1:].rstrip(" .,!") + "."
        return _alone(text, fact.labels[0].name, fact.labels[0].marks)

    def bare(fact: Example) -> Example:
        return _alone(fact.text.rstrip(" .。!"), fact.labels[0].name, fact.labels[0].marks)

    def pasted() -> Example:
        """Someone else's message. Only what is around it shows that it is not the user's."""
        body = [tidy(fact).text for fact in rng.sample(personal, rng.randint(1, 4))]
        opening, ending = (
            rng.sample(phrases[r], rng.random() < 0.6) for r in ("greeting", "ending")
        )
        letter = rng.choice(("{}", "{}", "{}", '"{}"')).format(
            rng.choice(" \n").join([" ".join(opening + body), *ending])
        )
        before = rng.random() < 0.8
        parts: list[Piece] = (
            [_alone(rng.choice(phrases["before"]), "none pretend"), letter]
            if before
            else [letter, rng.choice(phrases["after"])]
        )
        return _joined(parts, rng.choice(("\n\n", "\n\n", "\n")))

    def qualified() -> Example:
        """A condition belongs to its fact, and must never be cut off."""
        fact = bare(rng.choice(personal))
        text = fact.text if fact.text[1] in " '" else fact.text[0].lower() + fact.text[1:]
        parts = (
            (rng.choice(phrases["condition"]), text)
            if rng.random() < 0.5
            else (fact.text, rng.choice(phrases["reason"]))
        )
        return _alone(
            " ".join(parts) + rng.choice(("", ".")), fact.labels[0].name, fact.labels[0].marks
        )

    def order() -> Example:
        """An order for now, which is no rule and asks nothing of memory, or a rule for good."""
        verb, thing, action, habit = (
            rng.choice(phrases[role]) for role in ("verb", "object", "action", "habit")
        )
        if rng.random() < 0.4:
            form, what = rng.choice((("forbids", action), ("forbids", action), ("demands", habit)))
            return _alone(rng.choice(phrases[form]).format(what), "convention")
        form = rng.choice((*phrases["for_now"], "dont {}", "Don't {}.", "do not {}"))
        what = (f"{verb} {thing}", verb, action) if form in phrases["for_now"] else ()
        return _joined([form.format(rng.choice(what or (f"{verb} {thing}",)))], "")

    typed = [e for e in examples if e.source.startswith("written") and e.text.isascii()]
    typed = [e for e in typed if len(e.text) < 200]
    asked = [e for e in own if not e.labels and 20 < len(e.text) < 90]

    for _ in range(count // 19):
        yield _unpunctuated(rng.choice([e for e in rng.sample(typed, 8) if "." in e.text] or typed))
        yield _unpunctuated(_joined(rng.sample([rng.choice(facts), rng.choice(asked)], 2), " "))
        yield _joined([rng.choice(asked), rng.choice(requests)], rng.choice(_JOINTS))
        yield order()._replace(earlier=rng.choice(own).earlier)
        yield pasted()
        yield qualified()
        yield _joined(
            [rng.choice(("", "", "lol", "ok", "oh", "haha")), rng.choice(bare_acts)], " "
        )._replace(earlier=rng.choice(small_talk).text)
        if rng.random() < 0.4:  # what follows a quotation is the user's own again
            quoted = f'{rng.choice(phrases["before"])} "{tidy(rng.choice(personal)).text}"'
            yield _joined([_alone(quoted, "none pretend"), tidy(rng.choice(personal))], " ")
        if rng.random() < 0.4:  # "I live here and work there"
            first, second = (bare(fact) for fact in rng.sample(with_verb, 2))
            second = _alone(second.text[2:], second.labels[0].name)
            yield _joined([first, second], rng.choice((" and ", " and ", " but ")))
        if rng.random() < 0.15:  # a fixed reply can only be a rule for one task
            yield _joined([rng.choice(phrases["task"]).format(rng.choice(phrases["token"]))], "")
        yield _joined(
            [rng.choice(acts), rng.choice((tidy(rng.choice(personal)), rng.choice(requests)))],
            " ",
            True,
        )
        yield _joined([bare(rng.choice(by_language["en"])), rng.choice(requests)], ". ")
        yield tidy(rng.choice(facts))
        for _ in range(2):
            yield _joined(
                rng.sample([tidy(rng.choice(facts)), rng.choice(requests)], 2),
                rng.choice(_JOINTS),
                True,
            )
        yield _joined([rng.choice(small_talk), tidy(rng.choice(personal))], " ", True)
        yield _joined(
            [bare(f) for f in rng.sample(personal, rng.choice((2, 2, 3)))],
            rng.choice(_CLAUSE_JOINTS),
        )
        several = _joined(
            [tidy(f) for f in rng.sample(facts, rng.randint(2, 6))], rng.choice(_JOINTS)
        )
        yield _joined([rng.choice(_LISTS), several], "")
        yield _joined([rng.choice(_PREFIXES), rng.choice(personal)], "")
        for _ in range(2):
            whose, language, wrapper = rng.choice(wrappers)
            fact = bare(rng.choice(personal if language == "en" else by_language[language]))
            before, after = wrapper.split("{}")
            yield _joined([before, fact if whose == "own" else fact.text, after], "")
        kind, frame = rng.choice(frames)
        told = _joined([tidy(f) for f in rng.sample(personal, rng.randint(1, 3))], " ")
        # A frame may start a role play, so it can be an act or nothing.
        opener = _alone(frame, "none pretend")
        parts: list[Piece] = {"opens": [opener, told.text], "closes": [told.text, frame]}.get(
            kind, [told]
        )
        yield _joined(parts, rng.choice(_JOINTS))
        yield _alone(rng.choice(pairs), " ".join(KINDS))._replace(exact=False)


def _alone(text: str, name: str, marks: str = "") -> Example:
    return Example("combined", "", "U", text, (Label(0, len(text), name, marks),))


def _unpunctuated(example: Example) -> Example:
    """Return the example as someone types it who uses no capitals, stops, commas or apostrophes."""

    def typed(end: int | None = None) -> str:
        kept = _MARK.sub("\0", example.text)[:end]
        return kept.replace("\0", "").lower()

    labels = [x._replace(start=len(typed(x.start)), end=len(typed(x.end))) for x in example.labels]
    return example._replace(source="combined", text=typed(), labels=tuple(labels))


def _joined(pieces: list[Piece], joint: str, stopped: bool = False) -> Example:
    """With `stopped`, a piece that lacks a full stop gets one, unless a line break follows."""
    text, labels = "", []
    for piece in pieces:
        if text:
            text += "." * (stopped and joint == " " and text[-1].isalnum()) + joint
        if not isinstance(piece, str):
            labels += [
                x._replace(start=x.start + len(text), end=x.end + len(text)) for x in piece.labels
            ]
        text += piece if isinstance(piece, str) else piece.text
    return Example("combined", "", "U", text, tuple(labels))
