import pytest

from integrations_common import Memory, Turn
from integrations_common.adapter import Scope
from memwell import queueing


@pytest.mark.parametrize("store", ["sqlite_url", "postgres_url"])
def test_a_turn_queued_without_opening_the_store_reaches_it_masked(store, request):
    url = request.getfixturevalue(store)
    turn = Turn("user", f"Use sk-{'Zx9' * 16}", "first")
    queueing.queue(url, Scope("alice", None, "shop"), "chat", turn)
    memory = Memory("alice", url, namespace="shop", on_error="raise")
    memory.flush()
    stored = memory.backend.history(memory.scope, "chat")
    assert [each.text for each in stored] == ["Use [REDACTED]"]
