"""The persona: the few standing facts that belong in every prompt, chosen by importance."""

import time
from collections import defaultdict

from integrations_common.contract.types import Persona
from memwell.facts.kinds import PERSONA
from memwell.store import mentions
from memwell.store.database import Transaction
from memwell.store.mentions import Standing

STANDING = 62
"""The chance, in percent, that a fact needs. A wrong line here is in every prompt, for good."""
_SURE = 90
_FACTS = 24
_LONGEST = 300  # characters; a longer fact is recalled when it matters
_A_ROUND = {"health": 3, "guard": 2, "diet": 2, "home": 2, "work": 2, "household": 2, "rule": 2}
_ONE_AT_A_TIME = ("name", "language", "home", "work")


def persona(tx: Transaction, owner: str) -> Persona:
    """Return the pinned facts, then a few of each kind in turn, so that no kind crowds out another.

    Within a kind the surest and oldest come first, so later trivia never push a fact out.
    """
    found = mentions.standing(tx, owner, STANDING, _LONGEST)
    by_kind: defaultdict[str | None, list[Standing]] = defaultdict(list)
    for fact in sorted(
        found, key=lambda fact: (fact.chance < _SURE, fact.first_at, fact.n, fact.start)
    ):
        by_kind["pinned" if fact.pin > 0 else fact.kind].append(fact)
    ranked = []
    for importance, kind in enumerate(PERSONA):
        facts = _latest_second(by_kind[kind]) if kind in _ONE_AT_A_TIME else by_kind[kind]
        ranked += [
            (at // _A_ROUND.get(kind, 1), importance, at, f.id) for at, f in enumerate(facts)
        ]
    ids = [fact.id for fact in by_kind["pinned"]] + [id for *_, id in sorted(ranked)[:_FACTS]]
    chosen = {fact.id: fact for fact in mentions.facts(tx, owner, ids)}
    return Persona(tuple(chosen[id] for id in ids))


def _latest_second(facts: list[Standing]) -> list[Standing]:
    """A later home may have replaced the first without surely ending it, so both are shown."""
    now = time.time() * 10**6
    latest = max((f for f in facts[1:] if f.last_at <= now), key=lambda f: f.last_at, default=None)
    return [facts[0], latest, *(f for f in facts[1:] if f is not latest)] if latest else facts
