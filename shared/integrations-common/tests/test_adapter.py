import asyncio
import contextvars
import random
from types import SimpleNamespace
from uuid import UUID

import pytest

from integrations_common import Backend, ConfigurationError, InvalidInput, Memory, Turn, Unsupported
from integrations_common.adapter import (
    NOT_STORED,
    TOOL_TURN,
    Adapter,
    Chat,
    calling_tool,
    latest_exchange,
    turn_of,
    unanswered,
)
from integrations_common.contract import limits
from integrations_common.contract.types import Scope


class OnlyAlice(Backend):
    name = destination = "only-alice"
    remote = queued = False

    def __init__(self):
        self.queries = []

    def admit(self, scope):
        if scope.user_id != "alice":
            raise ConfigurationError("This backend serves alice.")

    def recall(self, scope, query, deadline):
        self.queries.append(query.text)
        return []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"userid": "alice"}, "Unknown option 'userid'"),
        ({"user_id": " "}, "user_id is blank"),
        ({"user_id": "bob"}, "serves alice"),
        ({"tenant_id": 1.5}, "tenant_id must be a string"),
        ({"budget": "many"}, "budget"),
        ({"on_error": "ignore"}, "on_error"),
        ({"facts_only": True}, "cannot keep facts"),
        ({"namespace": " "}, "namespace is blank"),
        ({"shared": "handbook"}, "shared is a list"),
        ({"metadata": ["web"]}, "metadata is a dict"),
    ],
)
def test_a_wrong_setting_raises_at_construction(options, cause):
    with pytest.raises(ConfigurationError, match=cause):
        Adapter(OnlyAlice(), **options)


@pytest.mark.parametrize("option", ["namespace", "shared"])
def test_a_function_for_what_the_backend_cannot_honour_raises_at_construction(option):
    with pytest.raises(Unsupported):
        Adapter(OnlyAlice(), **{option: lambda run: run[option]})


def test_a_run_cannot_choose_its_namespace_or_shared_memory_unasked():
    chat = Adapter().chat({"user_id": "a", "namespace": "hr", "shared": ["b"], "metadata": {1: 2}})
    assert (chat.memory.scope.namespace, chat.memory.shared, chat.metadata) == (None, (), None)


def test_a_backend_is_asked_about_a_user_only_once_there_is_one():
    assert Adapter(OnlyAlice()).memory({"user_id": "alice"}).scope == Scope("alice")


@pytest.mark.parametrize(
    ("options", "context", "also", "scope"),
    [
        ({}, SimpleNamespace(user_id="a", tenant_id="t"), None, Scope("a", "t")),
        ({}, {"user_id": 0}, None, Scope("0")),
        ({}, {"user_id": UUID(int=1)}, None, Scope(str(UUID(int=1)))),
        ({"user_id": "fixed", "tenant_id": "t"}, object(), None, Scope("fixed", "t")),
        ({"tenant_id": "t"}, SimpleNamespace(user_id="a", tenant_id=None), None, Scope("a", "t")),
        ({"user_id": "fixed"}, {"user_id": "a"}, {"user_id": "b"}, Scope("a")),
        ({"user_id": "fixed"}, {"user_id": None}, {"user_id": "b"}, Scope("b")),
        ({"user_id": lambda run: run["login"]}, {"user_id": "a", "login": "b"}, None, Scope("b")),
    ],
)
def test_the_user_is_chosen_for_each_run(options, context, also, scope):
    assert Adapter(**options).memory(context, also).scope == scope


@pytest.mark.parametrize("options", [{}, {"user_id": "owner"}, {"user_id": lambda _: None}])
def test_a_guest_is_refused_with_the_fix(options):
    with pytest.raises(ConfigurationError, match=r"no user_id.* Log in\."):
        Adapter(None, "Log in.", **options).memory({"user_id": None})


def test_recall_asks_once_for_each_user_turn():
    chat = Chat(Memory("alice", backend := OnlyAlice()))
    seen = [Turn("user", "Hello."), Turn("user", "Rain?")]
    chat.recall(seen)
    asyncio.run(chat.arecall([*seen, TOOL_TURN]))
    asyncio.run(chat.arecall([*seen, Turn("assistant", "No."), Turn("user", "Rain?")]))
    assert backend.queries == ["Hello.\nRain?", "Rain?"]


def test_a_run_id_tells_a_replay_from_a_repeat():
    chat, twice = Chat(Memory("alice")), [Turn("user", "yes")] * 2
    for run_id, total in (("a", 2), ("a", 2), ("b", 4), (None, 6), (None, 8)):
        chat.record(twice, run_id)
        assert len(chat.memory.history()) == total


def test_a_refused_turn_raises_on_request_after_the_rest_is_stored():
    chat = Chat(Memory("alice", on_error="raise"))
    with pytest.raises(InvalidInput, match="too large"):
        chat.record([Turn("user", "x" * (limits.TURN_BYTES + 1)), Turn("assistant", "Too long.")])
    assert [turn.text for turn in chat.memory.history()] == ["Too long."]


@pytest.mark.expects_faults
def test_a_refused_store_tells_the_model_or_raises_on_request():
    assert Chat(Memory("alice")).store(" ") == NOT_STORED
    with pytest.raises(InvalidInput):
        Chat(Memory("alice", on_error="raise")).store(" ")


def test_any_conversation_id_is_usable_and_stays_distinct():
    given = [0, "c", "c\x00", "x" * 600, "x" * 601, None]
    names = {Chat(Memory("alice"), name).conversation_id for name in given}
    assert len({limits.check_id("id", name) for name in names}) == len(given)


def test_an_edited_message_gets_another_id():
    parts = [{"type": "text", "text": "Hi."}, {"type": "image", "data": "AAAA"}]
    assert turn_of("user", parts, "1") == turn_of("user", "Hi.", "1")
    assert turn_of("user", "Ho.", "1").id != turn_of("user", "Hi.", "1").id


def test_the_latest_exchanges_of_a_growing_history_add_up_to_it():
    chance = random.Random(7)
    history, gathered = [], []
    for _ in range(200):
        asked = [Turn("user", str(chance.random())) for _ in range(chance.randint(1, 3))]
        assert unanswered(history + asked) == asked
        history += asked + chance.choices(
            [TOOL_TURN, Turn("assistant", "OK.")], k=chance.randint(1, 3)
        )
        gathered += latest_exchange(history)
    assert gathered == history


def test_input_is_an_agents_only_while_the_tool_call_lasts(sqlite_url):
    chat = Adapter(sqlite_url, user_id="alice").chat(None, "c1")
    with calling_tool():
        with calling_tool():
            pass
        asyncio.run(chat.arecord([Turn("user", "Inside.")]))
        of_a_task = contextvars.copy_context()
    of_a_task.run(chat.record, [Turn("user", "In a task that outlives it.")])
    chat.record([Turn("user", "After.")])
    assert [turn.relayed for turn in chat.memory.history("c1")] == [True, False, False]
