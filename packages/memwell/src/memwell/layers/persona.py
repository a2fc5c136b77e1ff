"""The persona: the few standing facts that bear on any query."""

from itertools import zip_longest

from integrations_common.contract.types import Persona
from memwell.store import mentions
from memwell.store.database import Transaction

_OTHERS = ("identity", "preference", "work", "people")
_FACTS = 24
_INSTRUCTIONS = 12  # more only where the other kinds leave room
_LONGEST = 300  # characters; a longer fact is recalled when it matters


def persona(tx: Transaction, owner: str) -> Persona:
    """Return the user's instructions, then the latest facts of each other kind in turn."""
    others = zip_longest(*(_latest(tx, owner, category) for category in _OTHERS))
    rest = [id for row in others for id in row if id]
    instructions = _latest(tx, owner, "instruction")[: max(_INSTRUCTIONS, _FACTS - len(rest))]
    ids = list(dict.fromkeys(instructions + rest))[:_FACTS]
    facts = {fact.id: fact for fact in mentions.facts(tx, owner, ids)}
    return Persona(tuple(facts[id] for id in ids))


def _latest(tx: Transaction, owner: str, category: str) -> list[str]:
    # Repeats of one fact can fill any number of rows, yet grouping them all would read them all.
    limit = 4 * _FACTS
    while True:
        rows = mentions.latest_of_category(tx, owner, category, _LONGEST, limit)
        ids = list(dict.fromkeys(rows))
        if len(ids) >= _FACTS or len(rows) < limit:
            return ids
        limit *= 8
