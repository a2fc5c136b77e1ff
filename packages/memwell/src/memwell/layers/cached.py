"""The layers, each kept in RAM until the user's rows change under it."""

from integrations_common.contract.types import Compaction, Persona, Scene
from memwell.facts.echoes import echoes_of
from memwell.layers.compaction import Digest
from memwell.layers.persona import persona
from memwell.layers.scenes import scenes, topics
from memwell.store import summaries, users
from memwell.store.cache import UserCache
from memwell.store.database import Database, Transaction
from memwell.store.users import User

_BYTES_A_MEMBER = 400


class Layers:
    def __init__(self, db: Database, cache: UserCache) -> None:
        self._db = db
        self._cache = cache

    def persona(self, tx: Transaction, user: User) -> Persona:
        stamp = (user.epoch, user.facts_seq)
        return self._cache.derived(user.owner, "persona", stamp, lambda: persona(tx, user.owner))

    def scenes(self, owner: str) -> list[Scene]:
        with self._db.read() as tx:
            if not (user := users.find(tx, owner)):
                return []

            def make() -> list[Scene]:
                found = topics(tx, owner)
                return scenes(found, summaries.read(tx, owner, [t.title_key for t in found]))

            def nbytes(made: list[Scene]) -> int:
                return _BYTES_A_MEMBER * sum(len(s.facts) + len(s.turns) for s in made)

            return list(self._cache.derived(owner, "scenes", (user.epoch, user.seq), make, nbytes))

    def compaction(self, owner: str, conversation_id: str, budget: int, keep: int) -> Compaction:
        with self._db.read() as tx:
            if not (user := users.find(tx, owner)):
                return Compaction()
            digest = self._cache.derived(
                owner,
                ("digest", conversation_id),
                (user.epoch, user.forgot_seq),
                lambda: Digest(conversation_id),
                lambda digest: digest.nbytes,
            )
            return digest.compaction(tx, user, echoes_of(self._cache, tx, user), budget, keep)
