"""The turns around a hit that complete it: its question, its answer, and how it ended."""

import re
from functools import cached_property

import numpy as np

from integrations_common.contract.types import Hit
from integrations_common.prompt.follow_ups import is_vague
from memwell.recall.index.arrays import Array, Slots
from memwell.recall.index.entries import ASSISTANT, USER, Entries, Visibility
from memwell.recall.links import cues
from memwell.recall.links.updates import SITTING

# Lengths are in terms.
_SHORT_ANSWER, _SHORT_REPLY, _SHORT_OUTCOME, _TELLING_REPLY = 3, 12, 14, 3
_SHORT_CHAT, _TURNS_TO_AN_OUTCOME = 11, 24
_SAME_SUBJECT = 0.15
_POINTS_BACK = re.compile(r"\W*(?:\w+\W+){0,2}(?:those|these|them)\b", re.IGNORECASE)


class Exchanges:
    """Finds the turns around a hit. Each method returns a slot, or 0 for none."""

    def __init__(self, entries: Entries, view: Visibility) -> None:
        self._entries, self._view = entries, view
        self._rests: dict[int, Slots] = {}

    @cached_property
    def _outcomes(self) -> Array:
        return cues.holders(self._entries, self._view.visible, cues.OUTCOME)

    def question_of(self, slot: int, hit: Hit) -> int:
        """Return the turn before one that says too little by itself, such as "About 60"."""
        entries = self._entries
        if entries.length[slot] > _SHORT_REPLY or not (
            before := self._beside(slot, self._view.before)
        ):
            return 0
        if entries.role[slot] != USER:
            return (
                before
                if entries.role[before] == USER and not entries.trait("questions", slot)
                else 0
            )
        if is_vague(hit.text) or _POINTS_BACK.match(hit.text):
            return before
        is_short = entries.length[slot] <= _SHORT_ANSWER and not entries.trait("questions", slot)
        stands_alone = entries.trait("first", slot) and entries.length[slot] > 1
        return before if is_short and not stands_alone and entries.trait("questions", before) else 0

    def reply_to(self, slot: int) -> int:
        """Return the turn that answers a user's question, or the assistant's reply to a request."""
        entries, after = self._entries, self._beside(slot, self._view.after)
        while after and entries.role[after] not in (USER, ASSISTANT):
            after = self._beside(after, self._view.after)
        if not after or entries.role[slot] != USER:
            return 0
        asks = bool(entries.trait("questions", slot))
        if entries.role[after] == ASSISTANT:
            return after if asks or entries.length[after] >= _TELLING_REPLY else 0
        return after if asks and entries.speaker[after] != entries.speaker[slot] else 0

    def followed_by(self, slot: int) -> list[int]:
        """Return what the user went on to say in a chat with an assistant that ended soon after.

        Such a chat seldom changes its subject, and its later turns hold the details and the result.
        """
        entries, later = self._entries, self._rest_of_sitting(slot)
        said = later[entries.role[later] == USER]
        is_short = len(later) <= _SHORT_CHAT and len(said) < len(later)
        return said.tolist() if is_short else []

    def outcome_of(self, slot: int) -> int:
        """Return the user's last "that fixed it" or "went with the blue one" soon after a turn."""
        entries, later = self._entries, self._rest_of_sitting(slot)
        said = later[entries.role[later] == USER]
        if not len(said) or not self._outcomes[said].any():
            return 0
        found = 0
        cosines = entries.embeddings.cosines(np.array([slot]), said)[0]
        for other, cosine in zip(said.tolist(), cosines.tolist(), strict=True):
            length = entries.length[other]
            if self._outcomes[other] and length <= _SHORT_OUTCOME:
                found = other
            elif length > _SHORT_REPLY // 2 and cosine < _SAME_SUBJECT:
                # The subject has changed, so any later outcome belongs to another problem.
                break
        return found

    def _rest_of_sitting(self, slot: int) -> Slots:
        if slot not in self._rests:
            later = [slot]
            while len(later) <= _TURNS_TO_AN_OUTCOME and (
                after := self._beside(later[-1], self._view.after)
            ):
                later.append(after)
            self._rests[slot] = np.array(later[1:], np.intp)
        return self._rests[slot]

    def _beside(self, slot: int, neighbours: Array) -> int:
        other, at = int(neighbours[slot]), self._entries.at
        return other if other and abs(at[other] - at[slot]) <= SITTING else 0
