"""The LLM's check of a turn that the classifier took for "off the record" or "forget that".

It is the only request that holds withheld words, and its answer is only a yes or a no.
"""

from dataclasses import dataclass

from memwell.background.llm import questions
from memwell.background.llm.client import Llm, fits
from memwell.edits import hiding
from memwell.edits.rewriting import shown
from memwell.store import entries, mentions
from memwell.store.database import Transaction
from memwell.store.entries import Stored
from memwell.store.mentions import ECHO, FINAL, WITHHELD, StoredMention
from memwell.store.users import User


@dataclass(frozen=True, slots=True)
class Withholding:
    """The facts that one turn's request withheld. They are revealed together, or not at all."""

    spans: list[StoredMention]
    """All their mentions, echoes included."""
    data: object

    @classmethod
    def by(cls, tx: Transaction, owner: str, request: Stored) -> "Withholding | None":
        facts = dict.fromkeys(span.fact for span in mentions.withheld_by(tx, owner, request.n))
        if not facts:
            return None
        spans = [span for id in facts for span in mentions.of_fact(tx, owner, id, every=True)]
        # The speaker's last turn may have announced the secret, or be what "just kidding" is about.
        turns = [*filter(None, [entries.before(tx, owner, request)[1]]), request]
        all_spans = mentions.by_entry(tx, owner, [turn.n for turn in turns], every=True)
        texts = [
            shown(turn.as_said, (span for span in all_spans[turn.n] if span.fact not in facts))
            for turn in turns
        ]
        hidden = dict.fromkeys(span.text for span in spans if span.status == WITHHELD)
        return cls(spans, {"turns": texts, "hidden": list(hidden)})

    def is_wrong(self, llm: Llm) -> bool:
        """Words stay withheld if a person chose that, or if the LLM cannot be shown all of it."""
        is_final = any(span.withheld_by == FINAL for span in self.spans)
        can_see = all(fits(task, self.data) for task in (questions.TAKES_BACK, questions.MAY_KEEP))
        return not is_final and can_see and questions.surely_not_taken_back(llm, self.data)

    def commit(self, tx: Transaction, user: User, *, is_wrong: bool) -> None:
        withheld = [span for span in self.spans if span.status == WITHHELD]
        if not is_wrong:
            mentions.save(tx, user, [span._replace(withheld_by=FINAL) for span in withheld])
            return
        # Words with no category were listed only because they were withheld, and are no fact.
        facts = [
            s._replace(status=mentions.HOLDS, withheld_by=None) for s in withheld if s.category
        ]
        others = [s for s in self.spans if s.status == ECHO or (s in withheld and not s.category)]
        hiding.apply(tx, user, facts, dropped=others)
        mentions.settle_again(tx, user, facts)
