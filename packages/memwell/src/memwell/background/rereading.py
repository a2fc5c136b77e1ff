"""Fetching the multilingual model when a user needs it, and queueing what waited for it."""

from collections.abc import Callable

from memwell.models.choice import Models
from memwell.models.minilm import MiniLM
from memwell.models.on_demand import OnDemand
from memwell.store import entries, rereading, users
from memwell.store.database import Database, Transaction
from memwell.store.entries import Stored
from memwell.store.schema import REREAD
from memwell.text.foreign import is_foreign, surely_foreign_words

_ENTRIES = 256
_HABIT_TURNS, _HABIT_WORDS = 3, 16
_SENTENCE_WORDS = 4


def needs_model(tx: Transaction, owner: str) -> bool:
    """Say whether the user writes in another language, which a stray phrase does not show.

    That takes three turns, or one whole sentence if at least half of their turns are foreign.
    """
    own = rereading.own_waiting(tx, owner, _ENTRIES)
    words = [count for entry in own if (count := surely_foreign_words(entry.text))]
    if len(words) >= _HABIT_TURNS and sum(words) >= _HABIT_WORDS:
        return True
    most = 2 * len(words)
    return sum(words) >= _SENTENCE_WORDS and rereading.count_own(tx, owner, most + 1) <= most


class Rereading:
    """The job for entries marked `REREAD`. It never waits for the download."""

    name = "reread"
    bits = REREAD

    def __init__(
        self, db: Database, models: Models, loader: OnDemand, index: Callable[[str], object]
    ) -> None:
        """`index(owner)` wakes the job that then reads the entries."""
        self._index = index
        self._db = db
        self._may_download = models.may_download
        self._has_llm = models.has_llm
        self._loader = loader
        self._needed = False

    def run(self, owner: str) -> bool:
        if self._needed and not self._loader.on_disk:
            self._ask_for_model()  # once more, if the last try failed a while ago
            return False
        with self._db.read() as tx:
            before = users.find(tx, owner)
            waiting = entries.to_do(tx, owner, REREAD, _ENTRIES)
        foreign = [entry for entry in waiting if is_foreign(entry.text)]
        english = list({entry.n for entry in waiting} - {entry.n for entry in foreign})
        ready = foreign if self._has_model(owner, foreign) else []
        if not before or not (english or ready):
            return False
        with self._db.write() as tx:
            if user := users.lock_unchanged(tx, before):
                rereading.never(tx, user, english)
                is_built_in = user.model == MiniLM.name
                rereading.now(tx, user, [entry.n for entry in ready], with_vectors=is_built_in)
                if not self._has_llm:  # it has checked those facts, and knows better
                    rereading.judge_again(tx, user, [e.n for e in ready if e.role == "user"])
        if ready:
            self._index(owner)
        return True

    def _has_model(self, owner: str, foreign: list[Stored]) -> bool:
        """Only what the user wrote loads the model, and only more than a phrase downloads it."""
        if self._loader.ready or not foreign:
            return self._loader.ready
        with self._db.read() as tx:
            needed = needs_model(tx, owner)
        is_sure = any(e.role == "user" and surely_foreign_words(e.text) for e in foreign)
        if (needed or is_sure) and self._loader.from_disk():
            return True
        if needed:
            self._needed = True
            self._ask_for_model()
        return False

    def _ask_for_model(self) -> None:
        if self._may_download:
            self._loader.fetch()
        self._loader.warn()
