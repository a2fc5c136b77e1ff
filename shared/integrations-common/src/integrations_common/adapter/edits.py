"""Replacing the stored form of a message that the user has edited.

Frameworks show an edit in one of three ways:

- The message keeps its id, and has other text.
- The run is a fork: it starts from a checkpoint that is older than the stored message.
- The history is rewound: it stops just before the stored message, and a rewording comes next.

A trimmed or summarized history also lacks stored messages, so absence alone deletes nothing.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any

from integrations_common._input import validation
from integrations_common.adapter.messages import latest_exchange, message_key
from integrations_common.contract.errors import Unsupported
from integrations_common.contract.ids import seed
from integrations_common.contract.types import Fact, Hit, Recollection, Turn
from integrations_common.memory import Memory

_WORDS_COMPARED = 200
_WORD = r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+"  # Chinese and Japanese count by characters


@dataclass(frozen=True)
class Edits:
    """The edits that `seen`, the framework's history of one conversation, may show.

    Attributes:
        rewinds: In this framework, an application edits a message by rewinding the history.
        forked_at: When the checkpoint was saved from which the caller started this run.
    """

    memory: Memory
    conversation_id: str
    seen: Sequence[Turn]
    rewinds: bool = False
    forked_at: datetime | None = None

    def likely(self, found: Recollection) -> bool:
        """Say whether to read the stored conversation, which most steps need not pay for.

        An earlier form is so like its edit that the recall for the edit brings it up.
        """
        if not self._asked() or not self.memory.backend.supports("forget"):
            return False
        if self.forked_at or (self.seen[-1].role == "assistant" and self.seen[-1].id):
            return True  # a model is called after its own answer when a message changed in place
        memories: list[Fact | Hit] = [
            *found.standing,
            *found.hits,
            *(link.hit for link in found.links),
        ]
        here = [m for m in memories if m.conversation_id == self.conversation_id and not m.shared]
        ids = {turn.id for turn in self.seen}
        unseen = [memory for memory in here if memory.turn_id not in ids]
        if not unseen:
            return False
        keys = {message_key(turn.id) for turn in self.seen if turn.role == "user"} - {None}
        asked = set(_words(self._asked()[-1].text))
        return any(
            message_key(memory.turn_id) in keys
            or (self.rewinds and 2 * len(asked & (said := set(_words(memory.text)))) >= len(said))
            for memory in unseen
        )

    def apply(self, metadata: Mapping[str, Any] | None = None) -> bool:
        """Delete each earlier form with the replies to it, and say whether there was one."""
        with suppress(Unsupported):  # the earlier form stays where a turn cannot be deleted
            stored = self._stored()
            places = []
            for place, edited in self._under_the_same_id(stored):
                self._store(replace(edited, metadata=metadata), stored[place])
                places.append(place)
            if not places and (rewound := self._rewound(stored)) is not None:
                places.append(rewound)
            for place in places:
                replies = takewhile(lambda turn: turn.role != "user", stored[place + 1 :])
                for turn in (*replies, stored[place]):
                    self.memory.forget(turn.id or "", self.conversation_id)
            return bool(places)
        return False

    def _asked(self) -> list[Turn]:
        return [turn for turn in latest_exchange(self.seen) if turn.role == "user"]

    def _stored(self) -> list[Turn]:
        if not self.memory.facts_only and self.memory.backend.supports("history"):
            return self.memory.history(self.conversation_id)
        facts = self.memory.facts(include_superseded=True)
        here = (fact for fact in facts if fact.conversation_id == self.conversation_id)
        return list({f.turn_id: Turn("user", f.text, f.turn_id, at=f.at) for f in here}.values())

    def _under_the_same_id(self, stored: list[Turn]) -> Iterator[tuple[int, Turn]]:
        """Yield the place of each earlier form in `stored`, with the message as it now reads."""
        earlier, current = _by_key(stored), _by_key(self.seen)
        for key in earlier.keys() & current.keys():
            old, new = stored[earlier[key]], self.seen[current[key]]
            if (old.id or "").startswith(new.id or "") or not new.text.strip():
                continue
            just_sent = new is self._asked()[-1] and self.seen[-1].role != "tool"
            # An older message may also be shortened or decorated to suit the model.
            if just_sent or _corrects(old.text, self._as_stored(new)):
                yield earlier[key], new

    def _rewound(self, stored: list[Turn]) -> int | None:
        """Return the place of the stored message that stood where the newest message now does."""
        asked, ids = self._asked(), {turn.id for turn in self.seen}
        is_new = self.seen[-1] is asked[-1] and all(turn.id != asked[0].id for turn in stored)
        if not is_new or not (self.rewinds or self.forked_at):
            return None
        before = self.seen[: len(self.seen) - len(latest_exchange(self.seen))]
        branch = self._end_of(latest_exchange(before), stored)
        dropped = [
            place
            for place in range(branch or 0, len(stored))
            if stored[place].role == "user" and stored[place].id not in ids
        ]
        after_fork = [place for place in dropped if self._is_after_fork(stored[place])]
        # There are three signs: the place where the histories part, a time after the fork, and
        # likeness to the newest message. One alone proves nothing, and any two make an edit.
        at_branch = dropped[:1] if branch is not None else []
        question = self._as_stored(asked[0])
        alike = (p for p in (*after_fork, *at_branch) if _resembles(stored[p].text, question))
        return next(alike, next((place for place in at_branch if place in after_fork), None))

    def _is_after_fork(self, turn: Turn) -> bool:
        return bool(self.forked_at and turn.at and turn.at > self.forked_at)

    def _end_of(self, exchange: Sequence[Turn], stored: list[Turn]) -> int | None:
        """Return the place after the last stored copy of `exchange`, or None if there is none."""
        said = [(turn.role, text) for turn in exchange if (text := self._as_stored(turn)).strip()]
        while said and said[0][0] == "system":
            del said[0]
        kept = [(turn.role, turn.text) for turn in stored]
        ends = reversed(range(len(said), len(kept) + 1)) if said else ()
        return next((end for end in ends if kept[end - len(said) : end] == said), None)

    def _as_stored(self, turn: Turn) -> str:
        return validation.admit(turn, self.memory.redact).text

    def _store(self, edited: Turn, old: Turn) -> None:
        self.memory.record([edited], self.conversation_id)
        if not self.memory.facts_only and self.memory.backend.supports("history"):
            ids = (turn.id or "" for turn in self.memory.history(self.conversation_id))
            if not any(id.startswith(edited.id or "") for id in ids):
                # An edit back to a form that was deleted: its id now counts as a replay.
                again = replace(edited, id=f"{edited.id}-{seed(old.id, str(old.at))[:8]}")
                self.memory.record([again], self.conversation_id)


def _by_key(turns: Sequence[Turn]) -> dict[str, int]:
    """Map each message id to its user turn's place. An id that two turns have names neither."""
    places: dict[str, list[int]] = {}
    for place, turn in enumerate(turns):
        if turn.role == "user" and (key := message_key(turn.id)):
            places.setdefault(key, []).append(place)
    return {key: found[0] for key, found in places.items() if len(found) == 1}


def _words(text: str) -> list[str]:
    return re.findall(_WORD, text[: 20 * _WORDS_COMPARED].casefold())[:_WORDS_COMPARED]


def _resembles(old: str, new: str) -> bool:
    """Say whether at least seven words in ten are the same, in the same order."""
    return SequenceMatcher(None, _words(old), _words(new), autojunk=False).ratio() >= 0.7


def _corrects(old: str, new: str) -> bool:
    cut_or_wrapped = new in old or old in new or len(new) < 0.7 * len(old)
    return not cut_or_wrapped and _resembles(old, new)
