"""Writing turns, notes and restored entries, each call in one durable commit."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from integrations_common.contract.ids import fingerprint, new_turns, seed
from integrations_common.contract.moments import Moment
from integrations_common.contract.types import Batch, Entry, Fact, Mention, Scope, Turn
from memwell.edits.rewriting import rewrite
from memwell.engine import deletion, erasing, restoring
from memwell.engine.export import restored
from memwell.recall.index.terms import keywords
from memwell.store import entries, mentions, users
from memwell.store.conversations import ConversationRef, Ledger
from memwell.store.database import Database, Transaction
from memwell.store.schema import DISTIL, EMBED, REFINE, SUMMARISE
from memwell.store.users import User

if TYPE_CHECKING:
    from memwell.facts.facts_only import Kept


class Writes:
    """`model` names the embedder. With `with_llm`, new turns also wait for the LLM."""

    def __init__(self, db: Database, model: str, *, with_llm: bool) -> None:
        self._db = db
        self._model = model
        self._for_llm = REFINE | SUMMARISE if with_llm else 0

    def record(self, scope: Scope, batch: Batch, kept: Sequence["Kept"] = ()) -> int:
        """Store a batch. With `kept`, each turn's text gives way to the facts that were in it."""
        texts = [turn.text for turn in batch.turns]
        stored = dict(zip(texts, kept or [(text, None) for text in texts], strict=True))
        terms = {text: keywords(text) for text, _ in stored.values()}
        with self._db.write() as tx:
            user = erasing.lock_for_write(tx, scope, self._model, len(batch.turns), batch.made)
            ledger = Ledger(tx, user.owner, ConversationRef(batch.conversation_id, batch.namespace))
            fresh, size = new_turns(batch, ledger, by_call=True), ledger.size()
            for count, (turn, mark) in enumerate(fresh):
                text, found = stored[turn.text]
                if kept:
                    turn = replace(turn, text=text)
                elif turn.relayed and (turn.metadata or {}).get("finding") is True:
                    found = (Mention("", 0, len(text)),)
                kind: Literal["facts", "turn"] = "facts" if kept else "turn"
                entry = Entry(kind, batch.conversation_id, turn, mark, found, batch.namespace)
                n = user.seq - len(fresh) + count + 1
                self._insert(tx, user, n, size + count, entry, terms[text])
        return len(fresh)

    def remember(self, scope: Scope, note: Turn, expires_at: datetime | None = None) -> Fact:
        made = Moment.of_call()
        terms = keywords(note.text)
        with self._db.write() as tx:
            user = erasing.lock_for_write(tx, scope, self._model, 1, made)
            # The same words get the same id at once, with no wait for the worker to merge them.
            namespace = [scope.namespace] if scope.namespace else []
            fact = seed(user.owner, note.relayed, note.speaker, note.text, *namespace)
            earlier = mentions.of_fact(tx, user.owner, fact, every=True)
            if any(span.ended_at is not None or span.status for span in earlier):
                fact = seed(fact, note.id)
            whole = (Mention(fact, 0, len(note.text)),)
            entry = Entry("note", None, note, fact, whole, scope.namespace, expires_at)
            self._insert(tx, user, user.seq, 0, entry, terms)
            return mentions.facts(tx, user.owner, [fact])[0]

    def restore(self, scope: Scope, exported: Sequence[Entry]) -> int:
        made = Moment.of_call()
        terms = [keywords(entry.turn.text) for entry in exported]
        added = 0
        with self._db.write() as tx:
            user = erasing.lock_for_write(tx, scope, self._model, len(exported), made)
            for count, entry in enumerate(map(_completed, exported)):
                if not (copy := restoring.stored_copy(tx, user.owner, entry)):
                    conversation = ConversationRef(entry.conversation_id, entry.namespace)
                    n = user.seq - len(exported) + count + 1
                    place = Ledger(tx, user.owner, conversation).size()
                    self._insert(tx, user, n, place, entry, terms[count])
                    added += 1
                elif restoring.carry_deletions(tx, user, copy, exported[count]):
                    if restoring.replaces(copy, entry):
                        entries.remove(tx, user, copy.n)
                        self._insert(tx, user, copy.n, copy.place, entry, terms[count])
                    deletion.conclude(self._db, tx, user)
                else:
                    restoring.carry_corrections(tx, user, copy, entry)
        return added

    def _insert(
        self, tx: Transaction, user: User, n: int, place: int, entry: Entry, terms: bytes
    ) -> None:
        # A reply is distilled too, since it may repeat words that were taken back.
        todo = EMBED | (self._for_llm & SUMMARISE) | DISTIL * (entry.mentions is None)
        if entry.mentions is None and entry.turn.role == "user":
            todo |= DISTIL | self._for_llm
        elif entry.mentions:
            todo |= DISTIL
        stored = entries.insert(tx, user, n, place, entry, terms, todo)
        if entry.mentions:
            spans = [restored(stored, mention) for mention in entry.mentions]
            if any(span.status in mentions.HIDDEN for span in spans):
                rewrite(tx, user, stored, stored.text, spans)
            else:
                mentions.save(tx, user, spans)
            users.facts_changed(tx, user)


def _completed(entry: Entry) -> Entry:
    """Fill in what an export that was written by hand may leave out."""
    entry = replace(entry, fingerprint=entry.fingerprint or fingerprint(entry.turn))
    if entry.kind != "turn" and entry.mentions is None:
        whole = Mention("", 0, len(entry.turn.text))
        entry = replace(entry, mentions=(whole,) if entry.turn.text else ())
    return entry
