"""A memory as a model should read it: its words, its date and whose words they are."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from integrations_common.contract.types import Fact, Hit, Recollection, Turn
from integrations_common.prompt import block
from integrations_common.prompt.excerpts import excerpt
from integrations_common.prompt.tense import asks_about_past
from integrations_common.prompt.words import subject_words

_REFERENT_CHARACTERS = 160


@dataclass(frozen=True, slots=True)
class Note:
    """One memory as a model should read it. `str()` gives its escaped, dated line."""

    text: str
    at: datetime | None
    who: str

    def __str__(self) -> str:
        return block.line(self.text, self.at, self.who)


def note_of(fact: Fact) -> Note:
    """Return a fact's note. "I'm allergic to those" comes with the words that it refers to."""
    text = fact.text
    if fact.refers_to:
        text += f' (about: "{excerpt(fact.refers_to, "", _REFERENT_CHARACTERS)}")'
    return Note(text, fact.at, voice(fact))


def notes_of(hit: Hit, query: str) -> Iterator[Note]:
    """Yield what a hit has to say now. Words that were superseded give way to their replacement.

    The old words show, marked, only to a question about the past.
    """
    text = hit.text
    for old in hit.outdated:
        text = text.replace(old.text, " ")
        if old.now:
            yield note_of(old.now)
        if asks_about_past(query):
            yield Note(old.text, hit.at, f"{voice(hit)} (no longer true since {old.since.date()})")
    if not hit.outdated or subject_words(text):
        yield Note(text, hit.at, voice(hit))


def notes_in(found: Recollection, memory: Hit | Fact, query: str) -> Iterator[Note]:
    """Yield a memory's notes, led by those that it must not be shown without.

    It is for a framework that lists memories in its own way, and may cut the list anywhere.
    """
    for link in found.links:
        if link.to == memory.id and link.kind != "sequel":
            yield from notes_of(link.hit, query)
    yield from notes_of(memory, query) if isinstance(memory, Hit) else [note_of(memory)]


def voice(said: Turn | Hit | Fact) -> str:
    """Return the label that says whose words these are."""
    if isinstance(said, Turn):
        return label(said.role, said.speaker, said.relayed)
    if said.shared:  # its "I" is not the user
        return f"shared memory ({said.shared})"
    role = "user" if isinstance(said, Fact) else said.role
    if said.source == "assistant" and (isinstance(said, Fact) or said.kind == "fact"):
        return "assistant's note"
    who = label(role, said.speaker, said.source != "user")
    return f"{who}, in a role play" if isinstance(said, Hit) and said.in_role else who


def label(role: str, speaker: str | None, relayed: int) -> str:
    """Say who spoke, so that no speaker's name can pass for the user or the system."""
    who = {"system": "earlier set-up", "user": "agent" if relayed else "user"}.get(role, role)
    return who if speaker in (None, role) else f"{who} ({speaker})"
