"""The reads that list a user's memory, each through the view that its scope gives."""

from collections.abc import Iterator
from contextlib import contextmanager

from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.filters import Filter
from integrations_common.contract.types import Compaction, Persona, Scene, Scope, Turn
from memwell.layers.cached import Layers
from memwell.store import conversations, users
from memwell.store.conversations import ConversationRef
from memwell.store.database import Database, Transaction
from memwell.store.users import User, owner_of
from memwell.store.view import View


class Listings:
    def __init__(self, db: Database, layers: Layers) -> None:
        self._db = db
        self._layers = layers

    @contextmanager
    def reading(self, scope: Scope, filter: Filter | None = None) -> Iterator[Transaction]:
        """Give a transaction that shows only what the scope may see. A filter is for facts."""
        with self._db.read() as tx:
            user = users.find(tx, owner_of(scope))
            yield View.of(tx, user, scope.namespace, filter).narrow_facts(tx) if user else tx

    def history(self, scope: Scope, conversation_id: str) -> list[Turn]:
        owner, wanted = owner_of(scope), ConversationRef(conversation_id, scope.namespace)
        with self.reading(scope) as tx:
            meant = conversations.visible(tx, owner, wanted)
            found = [entry for each in meant for entry in conversations.history(tx, owner, each)]
        return [entry.turn_as_said() for entry in sorted(found, key=lambda entry: entry.n)]

    def persona(self, scope: Scope) -> Persona:
        with self._viewing(scope) as (tx, user, view):
            return self._layers.persona(tx, user, view) if user else Persona()

    def scenes(self, scope: Scope) -> list[Scene]:
        with self._viewing(scope) as (tx, user, view):
            return self._layers.scenes(tx, user, view) if user else []

    def compaction(self, scope: Scope, conversation_id: str, budget: int, keep: int) -> Compaction:
        wanted = ConversationRef(conversation_id, scope.namespace)
        with self._viewing(scope) as (tx, user, view):
            meant = conversations.visible(view.narrow(tx), view.owner, wanted)
            if not user or not meant:
                return Compaction()
            if len(meant) > 1:
                raise InvalidInput(
                    f"{len(meant)} namespaces have a conversation with id {conversation_id!r}. "
                    "Open the memory with the namespace that you mean."
                )
            return self._layers.compaction(tx, user, view, meant[0], budget, keep)

    @contextmanager
    def _viewing(self, scope: Scope) -> Iterator[tuple[Transaction, User | None, View]]:
        with self._db.read() as tx:
            user = users.find(tx, owner_of(scope))
            yield tx, user, View.of(tx, user, scope.namespace) if user else View(owner_of(scope))
