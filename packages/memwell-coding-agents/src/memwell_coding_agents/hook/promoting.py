"""Making a fact of a plainly stated rule that the classifier passed over.

It is done as a correction of the turn's own entry. So the classifier has had its say first, as on
"off the record", and the rule is listed, ended and forgotten like any other fact.
"""

from dataclasses import replace

from integrations_common import Entry, Memory, Turn
from integrations_common.adapter import Mention
from memwell_coding_agents.hook.wording import stated_rules

_KEY = "states_rule"
_LATEST = 3


def marked(turn: Turn) -> Turn:
    """Mark a prompt that states a rule, so that a filter can find the facts of just that turn."""
    if turn.role != "user" or not stated_rules(turn.text):
        return turn
    return replace(turn, metadata={**(turn.metadata or {}), _KEY: turn.id})


def promote(memory: Memory, session_id: str) -> None:
    """Promote the rules of the session's latest such prompts. Call it after a flush."""
    stating = [turn for turn in memory.history(session_id) if _KEY in (turn.metadata or {})]
    if missed := {turn.id for turn in stating[-_LATEST:] if _is_missed(memory, turn)}:
        place = (memory.scope.namespace, session_id)
        memory.restore(
            _with_rules(entry)
            for entry in memory.export()
            if (entry.namespace, entry.conversation_id) == place
            and entry.turn.id in missed
            and entry.mentions is not None  # or the classifier has not read it yet
        )


def _is_missed(memory: Memory, turn: Turn) -> bool:
    found = memory.facts(include_superseded=True, include_withheld=True, where={_KEY: turn.id})
    return any(
        not any(fact.text in rule or rule in fact.text for fact in found)
        for rule in stated_rules(turn.text)
    )


def _with_rules(entry: Entry) -> Entry:
    mentions, text, at = list(entry.mentions or ()), entry.turn.text, entry.turn.at
    for rule in stated_rules(text):
        start = text.index(rule)
        end = start + len(rule)
        if not any(start < other.end and other.start < end for other in mentions):
            # `spared_until` makes it a correction. Anything said later can still end it.
            mention = Mention("", start, end, "instruction", kind="convention", spared_until=at)
            mentions.append(mention)
    return replace(entry, mentions=tuple(sorted(mentions, key=lambda mention: mention.start)))
