"""Where a compaction ends and CAMEL's own history takes over.

Synap keeps none of our turn ids, so turns are matched by their words. The cut always falls just
before a turn, and so never between a tool call and its result.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from integrations_common import Compaction, Turn
from synap_camel_ai.history import Item


@dataclass(frozen=True)
class Splice:
    """`text` stands for all before the item `first`.

    `others` are turns after the compaction that another agent or process recorded, by the id of
    the item that follows them.
    """

    text: str
    first: str
    others: Mapping[str, Sequence[Item]]

    def apply(self, items: list[Item]) -> list[Item]:
        start = next((n for n in reversed(range(len(items))) if items[n].id == self.first), 0)
        return [each for item in items[start:] for each in (*self.others.get(item.id, ()), item)]


def splice(
    items: list[Item],
    compaction: Compaction,
    unsent: Collection[str | None],
    as_stored: Callable[[str], str],
    room: int,
) -> Splice:
    """Keep the turns that the compaction does not cover, and all from the first `unsent` one on.

    Of other agents' turns, the latest that fit in `room` tokens are taken.
    """
    turns = [(item, item.turn) for item in items if item.turn and item.turn.text.strip()]
    end = next((n for n, (_, turn) in enumerate(turns) if turn.id in unsent), len(turns))
    recent = [turn for turn in compaction.recent if turn.role in ("user", "assistant")]
    pending = [as_stored(turn.text).strip() for _, turn in turns[end:]]
    del recent[len(recent) - _arrived(pending, recent) :]

    places = defaultdict(list)
    for place in range(max(end - len(recent), 0), end):
        places[as_stored(turns[place][1].text).strip()].append(place)
    asked = next(item for item in reversed(items) if item.turn and item.turn.role == "user")
    first = min(turns[end][0] if end < len(turns) else asked, asked, key=items.index)
    others: defaultdict[str, list[Item]] = defaultdict(list)
    for turn in reversed(recent):
        candidates = places[turn.text.strip()]
        while candidates and candidates[-1] >= end:
            candidates.pop()
        if candidates:
            end = candidates.pop()
            first = turns[end][0]
        else:
            item = Item.of({"role": turn.role, "content": turn.text}, turn=turn)
            if (room := room - item.tokens) >= 0:
                others[first.id].insert(0, item)
    return Splice(compaction.text, first.id, dict(others))


def _arrived(pending: list[str], recent: list[Turn]) -> int:
    """Count the pending turns that reached the backend while it was being asked."""
    tail = [turn.text.strip() for turn in recent[-len(pending) :]]
    return next((n for n in range(len(tail), 0, -1) if tail[-n:] == pending[:n]), 0)
