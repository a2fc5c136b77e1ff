"""An erase on a hosted service reaches the machine's other outboxes."""

import pytest

from integrations_common import Backend, BackendUnavailable, Memory, Turn
from integrations_common.adapter import drop_queued, queued

pytestmark = pytest.mark.expects_faults


class Hosted(Backend):
    name = destination = "the service"

    def __init__(self):
        self.down, self.texts = True, []

    def record(self, scope, batch):
        if self.down:
            raise BackendUnavailable("Down.")
        self.texts += [(scope.user_id, turn.text) for turn in batch.turns]
        return len(batch.turns)

    def recall(self, scope, query, deadline):
        return []

    def erase(self, scope):
        self.texts = [each for each in self.texts if each[0] != scope.user_id]


def test_only_that_users_earlier_turns_are_dropped(tmp_path, private_home):
    service = Hosted()
    alice, bob = (Memory(user, service, outbox=tmp_path / "own.db") for user in ("alice", "bob"))
    for memory in (alice, bob):
        memory.record([Turn("user", "Before.")])
    Memory("alice", service).erase()
    alice.record([Turn("user", "After.")])
    service.down = False
    for memory in (alice, bob):
        memory.flush(60)
    assert sorted(service.texts) == [("alice", "After."), ("bob", "Before.")]
    (note,) = (private_home / "erased").iterdir()
    assert "alice" not in note.name + note.read_text()


def test_a_program_with_its_own_outbox_writes_nothing_to_the_data_folder(tmp_path, private_home):
    Memory("alice", Hosted(), outbox=tmp_path / "own.db").erase()
    assert list(private_home.iterdir()) == []


def test_dropping_a_conversation_leaves_the_others_and_none_of_its_bytes(tmp_path):
    memory = Memory("alice", Hosted(), outbox=tmp_path / "own.db")
    memory.record([Turn("user", "A walrus.")], "c1")
    memory.record([Turn("user", "About c1.")], "c10")
    drop_queued(tmp_path / "own.db", "c1")
    assert [len(queued(memory, name)) for name in ("c1", "c10")] == [0, 1]
    assert not [file for file in tmp_path.glob("own.db*") if b"walrus" in file.read_bytes()]
