"""The persona, scenes and compactions, each cached in RAM until the user's rows change."""

from integrations_common.contract.types import Compaction, Persona, Scene
from integrations_common.engine_support import fork_guard
from memwell.facts.echoes import echoes_of
from memwell.layers.persona import persona
from memwell.store import summaries
from memwell.store.cache import UserCache
from memwell.store.conversations import ConversationRef
from memwell.store.database import Transaction
from memwell.store.users import User
from memwell.store.view import View

_BYTES_A_MEMBER = 400


class Layers:
    """Each method takes a transaction over all the user's rows, and reads what `view` shows."""

    def __init__(self, cache: UserCache) -> None:
        self._cache = cache

    def persona(self, tx: Transaction, user: User, view: View) -> Persona:
        def make() -> Persona:
            return persona(view.narrow_facts(tx), user.owner)

        stamp = (user.epoch, user.facts_seq)
        return self._cache.for_view(view).derived(user.owner, "persona", stamp, make)

    def scenes(self, tx: Transaction, user: User, view: View) -> list[Scene]:
        with fork_guard:  # imported here, to keep the start short
            from memwell.layers.scenes import scenes, topics

        def make() -> list[Scene]:
            found = topics(view.narrow(tx), user.owner)
            # An LLM's title may rest on a note that has expired and is not deleted yet.
            keys = [] if view.expired else [topic.title_key for topic in found]
            return scenes(found, summaries.read(tx, user.owner, keys))

        def nbytes(made: list[Scene]) -> int:
            return _BYTES_A_MEMBER * sum(len(s.facts) + len(s.turns) for s in made)

        stamp = (user.epoch, user.seq)
        return list(self._cache.for_view(view).derived(user.owner, "scenes", stamp, make, nbytes))

    def compaction(
        self,
        tx: Transaction,
        user: User,
        view: View,
        conversation: ConversationRef,
        budget: int,
        keep: int,
    ) -> Compaction:
        with fork_guard:
            from memwell.layers.compaction import Digest
        tx, cache = view.narrow(tx), self._cache.for_view(view)
        digest = cache.derived(
            user.owner,
            ("digest", conversation),
            (user.epoch, user.forgot_seq),
            lambda: Digest(conversation),
            lambda digest: digest.nbytes,
        )
        return digest.compaction(tx, user, echoes_of(cache, tx, user), budget, keep)
