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
    """`text` is the summary that replaces all items before the one with the id `first`.

    `others` holds the stored turns that this agent's history lacks, such as an earlier agent's.
    They are filed under the id of the item that they come before.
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
    hidden: Callable[[Turn], bool] = lambda _: False,
) -> Splice:
    """Keep the turns that the compaction does not cover, and all from the first `unsent` one on.

    Of other agents' turns, the latest that fit in `room` tokens are taken, unless `hidden`.
    """
    turns = [(item, item.turn) for item in items if item.turn and item.turn.text.strip()]
    end = next((n for n, (_, turn) in enumerate(turns) if turn.id in unsent), len(turns))
    recent = [turn for turn in compaction.recent if turn.role in ("user", "assistant")]
    recent = [turn for turn in recent if turn.text.strip()]  # a withheld turn comes back blank
    pending = [as_stored(turn.text).strip() for _, turn in turns[end:]]
    del recent[len(recent) - arrived(pending, recent) :]

    places = defaultdict(list)
    for place in range(max(end - len(recent), 0), end):
        places[as_stored(turns[place][1].text).strip()].append(place)
    asked = next(item for item in reversed(items) if item.turn and item.turn.role == "user")
    first = min(turns[end][0] if end < len(turns) else asked, asked, key=items.index)
    others: defaultdict[str, list[Item]] = defaultdict(list)
    own = {turn.id: turn.text for _, turn in turns}
    for turn in reversed(recent):
        # Where the backend keeps ids, a turn is ours even if some of its words were withheld since.
        candidates = places[(as_stored(own[turn.id]) if turn.id in own else turn.text).strip()]
        while candidates and candidates[-1] >= end:
            candidates.pop()
        if candidates:
            end = candidates.pop()
            first = turns[end][0]
        elif turn.id not in own and not hidden(turn):
            item = Item.of({"role": turn.role, "content": turn.text}, turn=turn)
            if (room := room - item.tokens) >= 0:
                others[first.id].insert(0, item)
    # With no summary to stand for them, none of the agent's own items may go.
    return Splice(compaction.text, (first if compaction else items[0]).id, dict(others))


def arrived(pending: list[str], recent: list[Turn]) -> int:
    """Count the pending turns that reached the backend while it was being asked."""
    tail = [turn.text.strip() for turn in recent[-len(pending) :]]
    return next((n for n in range(len(tail), 0, -1) if tail[-n:] == pending[:n]), 0)
