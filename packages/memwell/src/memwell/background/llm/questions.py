"""What the LLM is asked about facts, and the shapes of its answers."""

from typing import Any

from pydantic import BaseModel, Field

from memwell.background.llm.client import Llm
from memwell.facts.kinds import KINDS

REVIEW = """You check the long-term memory that a classifier keeps of a user.
`turns` are the user's messages, each with the message `before` it, and with `kept`: what was taken
from it as a fact. `known` are earlier facts. `endings` are facts that were taken to be no longer
true because of a later statement.

A lasting fact is something that the speaker really says of their own life, people or work, and
that an assistant would want to know in a month; or a standing rule for the assistant. Questions,
one-off requests, moods, today's doings, hypotheticals, role play, pasted or quoted text, code and
logs are none.

Answer with three lists. Each may be empty; in doubt, leave an item out.
- "facts": each lasting fact in `turns`, as {"turn": its number, "quote": its exact words, "kind":
  see below, "replaces": [ids of known facts that it surely makes wholly untrue]}.
- "not_lasting": ids of kept items that are no lasting fact.
- "both_hold": ids of endings where `old` can still be true, in whole or in part, after `new`.

Kinds: name, language, home (where they live now), work (their job now), household (partner,
children), health (own allergy, condition, medicine), diet (what they never eat), rule (how the
assistant must always answer), guard (a rule whose breach does harm), convention (a rule for one
project), project, pet, people (anyone else), like (a taste), self (anything else)."""

_BOTH_HOLD = """A person said `old`, and later `new`. Can `old` still be true, in whole or in part?
Answer {"answer": true} if it can or you are unsure, and {"answer": false} if it surely cannot."""

_WITHHELD = """In `turns`, a classifier took the last message to ask that something be forgotten
or kept off the record, or to say that it was a joke or untrue. So it hid `hidden` from memory."""
TAKES_BACK = f"""{_WITHHELD}
Does the user really ask that of any of the hidden words? Answer {{"answer": true}} if so or if you
are unsure, and {{"answer": false}} if surely not."""
MAY_KEEP = f"""{_WITHHELD}
Was that a mistake, so that the user surely has nothing against all the hidden words being
remembered? Answer {{"answer": true}} if so, and {{"answer": false}} if not or if you are unsure."""


def _list(most: int) -> Any:
    """The schema's bound stops a small model that would repeat itself until its window is full."""
    return Field([], json_schema_extra={"maxItems": most})


def _all_required(schema: dict[str, Any]) -> None:
    schema["required"] = list(schema["properties"])


class Found(BaseModel, json_schema_extra=_all_required):
    turn: int
    quote: str
    kind: str = Field("self", json_schema_extra={"enum": list(KINDS)})
    replaces: list[str] = _list(3)


class Verdict(BaseModel, json_schema_extra=_all_required):
    facts: list[Found] = Field(json_schema_extra={"maxItems": 16})
    not_lasting: list[str] = _list(16)
    both_hold: list[str] = _list(8)


class _YesOrNo(BaseModel):
    answer: bool


def surely_ends(llm: Llm, old: str, new: str) -> bool:
    return not llm.ask(_BOTH_HOLD, {"old": old, "new": new}, _YesOrNo).answer


def surely_not_taken_back(llm: Llm, data: object) -> bool:
    """Ask both ways round, so that a model which always says yes, or no, reveals nothing."""
    if llm.ask(TAKES_BACK, data, _YesOrNo).answer:
        return False
    return llm.ask(MAY_KEEP, data, _YesOrNo).answer
