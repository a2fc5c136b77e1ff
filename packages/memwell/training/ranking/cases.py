"""The histories and questions of the fit. LoCoMo and PrefEval are never read."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import friends
import public
import written
from histories import Conversation, History, Question, Turn

T = TypeVar("T")
Chat = list[tuple[str, str]]

FOLDS = 5
BEAM, REALMEM, MEMORA, XPERSONA = "BEAM", "RealMem", "Memora", "XPersona"
STORIES, TOLD, PREFERENCES = (
    "stories between friends",
    "stories told to an assistant",
    "preferences",
)
STATEMENTS, SMALL, LOGS, QUOTES = "paraphrases", "small memories", "agent logs", "quotations"
WAITING, TASKS = "partly embedded", "preferences among a few old requests"
NOTES, NAMED = "notes", "things asked for by name"
UNRELATED, UNANSWERED = "unrelated", "personal questions with no answer"

_SIZES = (1, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5, 6, 8, 10, 14, 20, 28)
_UNRELATED = {BEAM: 30, LOGS: 30, TASKS: 3}
"""How many unrelated questions a history is asked, where that is not 8."""
_REPLIES = ("Noted.", "Got it, thanks for telling me.", "OK!", "Understood. Anything else?")
_FRAMES = ("{}", "{}", "What was that about {}?", "Find the part with {}")
_THING = re.compile(r"\b(?:[Mm]y|[Oo]ur|[Tt]he) ([a-z]{4,})\b")
_THING_FRAMES = (
    *("What happened with my {}?", "What's the latest on the {}?", "Where was my {} again?"),
    *("How would you describe my {}?", "When did I bring up the {}?", "Which {} did I mean?"),
)
_REPLY_FRAMES = ("What did you say about {}?", "Earlier you mentioned {}. Remind me of the details")


@dataclass(frozen=True)
class Case:
    """A history, and the questions asked of it by the name of their set."""

    fold: int
    kind: str
    history: History
    asked: dict[str, list[Question]]
    waiting: frozenset[str] = frozenset()
    """The turns that are not embedded yet."""


def everything(folder: Path) -> Iterator[Case]:
    """Each question belongs to one fold only. Its evidence may be a distractor in other folds."""
    rng = random.Random(0)
    unrelated = [Question(text, frozenset()) for text in written.lines("unrelated.txt")]
    for fold, kind, history in _long_histories(folder, rng):
        asked = {
            kind: history.questions,
            QUOTES: list(_quotations(history, rng, 20 if kind in (BEAM, LOGS) else 4)),
            UNRELATED: rng.sample(unrelated[fold::FOLDS], _UNRELATED.get(kind, 8)),
        }
        if kind in (STATEMENTS, NOTES):
            asked[NAMED] = _by_name(history, rng)
        yield Case(fold, kind, history, asked)
        if kind in (LOGS, TOLD, NOTES):
            ids = [turn.id for each in history.conversations for turn in each.turns]
            questions = rng.sample(history.questions, min(len(history.questions), 20))
            waiting = frozenset(rng.sample(ids, len(ids) // 3))
            yield Case(fold, kind, history, {WAITING: questions}, waiting)
    for fold in range(FOLDS):
        own = _notes(fold)
        for size in _SIZES * 2:
            shuffled = rng.sample(own, len(own))
            history = _small(shuffled[:size], rng)
            asked = {
                SMALL: history.questions,
                UNRELATED: rng.sample(unrelated[fold::FOLDS], 4),
                UNANSWERED: [Question(rng.choice(note[1:]), frozenset()) for note in shuffled[-2:]],
            }
            yield Case(fold, SMALL, history, asked)


def _long_histories(folder: Path, rng: random.Random) -> Iterator[tuple[int, str, History]]:
    whole = {BEAM: public.beam(folder), MEMORA: public.memora(folder, rng), LOGS: written.logs()}
    for kind, found in whole.items():
        yield from ((number % FOLDS, kind, history) for number, history in enumerate(found))
    for number, steps in enumerate(public.realmem(folder)):
        yield from ((number % FOLDS, REALMEM, history) for history in steps)

    stories, introductions = list(written.stories()), public.introductions(folder)
    small_talk, chats = public.small_talk(folder), public.assistant_chats(folder)
    subjects = [[line.split(" | ") for line in each] for _, each in written.blocks("prefer*.txt")]
    statements = written.rows("statements.txt")
    for fold in range(FOLDS):
        own, rest = _split(stories, fold)
        for kind, others in ((STORIES, 4), (STORIES, 8), (STORIES, 12), (TOLD, 4)):
            filler = rng.sample(rest, others), rng.sample(small_talk, others)
            shuffled = rng.sample(own, len(own))
            yield fold, kind, friends.weave(shuffled, *filler, rng, named=kind == STORIES)
        own, rest = _split(introductions, fold)
        for _ in range(2):
            filler = rng.sample(stories, 3), rng.sample(small_talk, 20)
            yield fold, XPERSONA, friends.weave(own, *filler, rng, named=True)
        for count in (3, 6, 10, 15, 25):
            yield fold, PREFERENCES, _preferences(subjects, fold, rng.sample(chats, count), rng)
        for _ in range(16):
            yield fold, TASKS, _tasks(rng.sample(subjects, rng.randint(4, 14)), fold, chats, rng)
        for count in (0, 6):
            single = [row for row in _notes(fold) if " + " not in row[0]]
            yield fold, NOTES, _among(rng.sample(chats, count), single, rng)
        for count in (0, 0, 0, 5):
            yield fold, STATEMENTS, _statements(statements, fold, rng.sample(chats, count), rng)


def _split(items: Sequence[T], fold: int) -> tuple[list[T], list[T]]:
    return list(items[fold::FOLDS]), [each for n, each in enumerate(items) if n % FOLDS != fold]


def _preferences(
    subjects: list[list[list[str]]], fold: int, chats: list[Chat], rng: random.Random
) -> History:
    """Each preference has a rival on the same subject."""
    said = []
    for number, subject in enumerate(subjects):
        own, rest = _split(subject, (fold + number) % FOLDS)
        if rng.random() < 0.75:
            said += [*own, rng.choice(rest)[:1]]
    return _among(chats, said, rng)


def _tasks(
    subjects: list[list[list[str]]], fold: int, chats: list[Chat], rng: random.Random
) -> History:
    """An old request must not beat a preference, unless it is the very same request."""
    said = [rng.choice(subject[fold::FOLDS] or subject) for subject in subjects[:3]]
    old = [[("user", rng.choice(subject)[1])] for subject in subjects[3:]]
    old = [chat + [("assistant", "Here are a few ideas.")] * rng.randrange(2) for chat in old]
    short = [chat[:2] for chat in chats if len(chat[0][1]) < 100]
    again = old.pop()[0][1]
    return _among(old + rng.sample(short, 4), [*said, [again, again]], rng)


def _statements(rows: list[list[str]], fold: int, chats: list[Chat], rng: random.Random) -> History:
    own, rest = _split(rows, fold)
    chosen = own + [row[:1] for row in rng.sample(rest, rng.randint(5, 40))]
    return _among(chats, [[rng.choice(row[0].split(" / ")), *row[1:]] for row in chosen], rng)


def _by_name(history: History, rng: random.Random) -> list[Question]:
    """Ask about things by name, or the paraphrases would teach that a shared word is a bad sign."""
    turns = [turn for conversation in history.conversations for turn in conversation.turns]
    everything = " ".join(turn.text for turn in turns)
    questions = [
        Question(rng.choice(_THING_FRAMES).format(thing), frozenset([turn.id]))
        for turn in turns
        if turn.role == "user" and len(turn.text) < 100
        for thing in _THING.findall(turn.text)[:1]
        if everything.count(thing) == 1
    ]
    return rng.sample(questions, min(len(questions), 25))


def _notes(fold: int) -> list[list[str]]:
    """Notes on like subjects stand far apart in the file, so that a fold seldom holds two."""
    notes = written.rows("notes.txt")
    return notes[fold * len(notes) // FOLDS : (fold + 1) * len(notes) // FOLDS]


def _among(chats: list[Chat], said: list[list[str]], rng: random.Random) -> History:
    """Put each statement by itself or inside a real chat. It is followed by its questions."""
    chats = [list(chat) for chat in chats]
    hosts, inside = list(chats), rng.choice((0, 0, 0.5)) if chats else 0
    replied = rng.choice((0, 0, 0.5, 1))
    for text, *_ in said:
        turns = [("user", text)] + [("assistant", rng.choice(_REPLIES))] * (rng.random() < replied)
        if rng.random() < inside:
            host = rng.choice(hosts)
            place = rng.choice([n for n, (role, _) in enumerate(host) if role == "user"] or [0])
            host[place:place] = turns
        else:
            chats.append(turns)
    rng.shuffle(chats)
    conversations = [
        Conversation(str(n), [Turn(f"{n}:{k}", r, None, t, None) for k, (r, t) in enumerate(chat)])
        for n, chat in enumerate(chats)
    ]
    ids = {turn.text: turn.id for each in conversations for turn in each.turns}
    questions = [Question(each, frozenset([ids[text]])) for text, *asked in said for each in asked]
    return History("statements", conversations, questions)


def _small(notes: list[list[str]], rng: random.Random) -> History:
    """Lay notes out as one chat, as a chat with replies, or each by itself."""
    layout = rng.choice(("chat", "replies", "apart"))
    turns, questions = [], []
    for entries, *queries in notes:
        texts = entries.split(" + ")
        questions += [Question(query, frozenset(texts)) for query in queries]
        for text in texts:
            turns.append(Turn(text, "user", None, text, None))
            if layout == "replies":
                turns.append(Turn(f"re: {text}", "assistant", None, rng.choice(_REPLIES), None))
    conversations = [Conversation("chat", turns)]
    if layout == "apart":
        conversations = [Conversation(turn.id, [turn]) for turn in turns]
    return History("small", conversations, rng.sample(questions, min(len(questions), 5)))


def _quotations(history: History, rng: random.Random, count: int) -> Iterator[Question]:
    """Ask for a turn by a rare phrase of its own, so that no prior outweighs an exact match."""
    turns = [turn for conversation in history.conversations for turn in conversation.turns]
    words = {turn.id: re.findall(r"\w+", turn.text.lower()) for turn in turns}
    holders = Counter(word for found in words.values() for word in set(found))
    for turn in rng.sample(turns, min(len(turns), count)):
        found = words[turn.id]
        rare = [at for at, word in enumerate(found) if holders[word] == 1 and len(word) > 4]
        if rare:
            start = max(0, rng.choice(rare) - rng.randrange(2))
            frames = _FRAMES + _REPLY_FRAMES * 2 * (turn.role == "assistant")
            phrase = " ".join(found[start : start + rng.randint(2, 4)])
            yield Question(rng.choice(frames).format(phrase), frozenset([turn.id]))
