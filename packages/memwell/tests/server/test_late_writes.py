"""Writes that reach a server after the user was erased."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from engine_helpers import bytes_in, open_memory, say, texts

from integrations_common import InvalidInput, Turn
from integrations_common._outbox.queue import Outbox, backlogs
from integrations_common.contract.types import Batch


def batch(text):
    return Batch("c1", (Turn("user", text),), datetime.now(UTC))


def test_a_request_that_was_under_way_is_refused(server, token):
    server.client().erase()
    for path, body in (
        ("/v1/record", {"turns": [{"role": "user", "text": "Hello"}]}),
        ("/v1/remember", {"text": "Hello"}),
        ("/v1/restore", {"entries": []}),
    ):
        assert server.post(path, token, body | {"last_erasure": ""}).status_code == 409
        assert server.post(path, token, body).status_code == 200


def test_the_client_drops_earlier_turns_and_delivers_later_ones(server):
    memory, earlier = server.client(), batch("Earlier")
    earlier = replace(earlier, made=replace(earlier.made, steady=earlier.made.steady - 60))
    server.inside().erase()
    for each in (earlier, batch("Later"), earlier, batch("Later still")):
        memory.backend.record(memory.scope, each)
    assert texts(memory.history("c1")) == ["Later", "Later still"]
    assert memory.remember("My bike is teal.").text == "My bike is teal."


def test_erase_takes_what_another_token_left_in_the_outbox(server, private_home):
    service = open_memory(server.url_with(server.token()), "alice")
    backend = server.client().backend
    outbox = Outbox(backend.outbox_file(), service.backend.destination, service.backend.name)
    memory = server.client()
    outbox.put(service.scope, batch("Zquilbert"), deduplicate=False)
    memory.erase()
    assert backlogs(backend.outbox_file()) == []
    assert b"zquilbert" not in bytes_in(private_home)


def test_a_batch_that_is_sent_again_is_stored_once(server):
    memory, first = server.client(), batch("Yes")
    for each in (first, batch("Shall I go on?"), first):
        memory.backend.record(memory.scope, each)
    assert texts(memory.history("c1")) == ["Yes", "Shall I go on?"]


def test_a_refused_restore_stores_nothing(server):
    say(server.inside("source"), "Step", role="tool")
    [entry] = server.inside("source").export()
    entries = [replace(entry, turn=replace(entry.turn, id=str(n))) for n in range(501)]
    server.inside().record([Turn("user", "Other words", "500")], "c1")
    with pytest.raises(InvalidInput, match="already stored"):
        server.client().restore(entries)
    assert texts(server.inside().history("c1")) == ["Other words"]
