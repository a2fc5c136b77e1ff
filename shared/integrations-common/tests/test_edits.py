"""An edit replaces a message's stored form, and nothing else in a history deletes anything."""

import random
from datetime import UTC, datetime

import pytest

from integrations_common import Memory, Turn
from integrations_common.adapter import TOOL_TURN, Chat, turn_of

HELLO = [turn_of("user", "Hello.", "m0"), turn_of("assistant", "Hi.", "a0")]
CASHEWS = "I am allergic to cashews."
PISTACHIOS = "I am allergic to pistachios."
OLD = [turn_of("user", CASHEWS, "m1"), turn_of("assistant", "No cashews, then.", "a1")]
LATER = [turn_of("user", "How far is Oban?", "m2"), turn_of("assistant", "Far.", "a2")]


def chat_after(turns, conversation="c1", **options):
    memory = Memory("alice", recall_timeout=60, **options)
    Chat(memory, conversation).record(turns)
    memory.flush()
    return Chat(memory, conversation)


def stored(chat):
    return [turn.text for turn in chat.memory.history(chat.conversation_id)]


def texts(turns):
    return [turn.text for turn in turns]


@pytest.mark.parametrize("facts_only", [False, True])
def test_the_same_id_replaces_the_fact(facts_only):
    chat = chat_after([*HELLO, *OLD], facts_only=facts_only)
    parts = chat.recall_parts([*HELLO, turn_of("user", PISTACHIOS, "m1")])
    chat.memory.flush()
    assert "cashews" not in "".join(parts)
    assert texts(chat.memory.facts()) == [PISTACHIOS]


def test_a_message_with_a_masked_secret_is_found_by_its_id():
    old = turn_of("user", f"I live in Tartu. My key is sk-{'Zx9' * 16}.", "m1")
    chat = chat_after([old, OLD[1]])
    chat.recall([turn_of("user", "Which key?", "m1"), OLD[1]])
    assert stored(chat) == ["Which key?"]


@pytest.mark.parametrize("form", ["I am allergic", f"[09:14] {CASHEWS}", "An allergy was named."])
def test_an_older_message_that_is_cut_wrapped_or_summarized_is_no_edit(form):
    chat = chat_after([*OLD, *LATER])
    chat.recall([turn_of("user", form, "m1"), OLD[1], *LATER, turn_of("user", CASHEWS, "m3")])
    assert stored(chat) == texts([*OLD, *LATER])


def test_a_question_that_is_cut_in_the_middle_of_its_run_is_no_edit():
    chat = chat_after(OLD[:1])
    chat.recall([turn_of("user", "I am allergic", "m1"), TOOL_TURN])
    assert stored(chat) == [CASHEWS]


def test_chats_with_no_conversation_id_edit_nothing():
    chat = chat_after(OLD, None)
    chat.recall([turn_of("user", PISTACHIOS, "m1")])
    assert stored(chat) == texts(OLD)


@pytest.mark.parametrize(
    ("seen", "replaced"),
    [
        ([*HELLO, Turn("user", PISTACHIOS)], True),
        ([*HELLO, Turn("user", "Which nuts am I allergic to, cashews?")], False),
        ([*HELLO, Turn("assistant", "A summary."), Turn("user", PISTACHIOS)], False),
        ([*HELLO, Turn("user", CASHEWS), TOOL_TURN], False),  # a paused run goes on
        ([Turn("user", PISTACHIOS)], False),
    ],
)
def test_a_rewind_takes_the_same_place_and_a_likeness(seen, replaced):
    chat = chat_after([*HELLO, *OLD, *LATER])
    chat.recall_parts(seen, rewinds=True)
    assert stored(chat) == texts([*HELLO, *([] if replaced else OLD), *LATER])


def test_a_fork_replaces_even_a_message_that_is_rewritten_whole():
    chat, forked_at = chat_after(HELLO), datetime.now(UTC)
    chat.record([*OLD, *LATER])
    chat.recall_parts([*HELLO, turn_of("user", "Never mind.", "m3")], forked_at=forked_at)
    assert stored(chat) == texts([*HELLO, *LATER])


def test_a_fork_that_only_asks_again_deletes_nothing():
    chat, forked_at = chat_after(HELLO), datetime.now(UTC)
    similar = turn_of("user", PISTACHIOS, "m2")
    chat.record([*OLD, similar])
    chat.recall_parts([*HELLO, OLD[0]], forked_at=forked_at)
    assert stored(chat) == texts([*HELLO, *OLD, similar])


def test_no_window_on_a_history_of_like_messages_deletes_anything():
    chance, history = random.Random(3), []
    memory = Memory("alice", recall_timeout=60)
    for n in range(30):
        text = f"I am allergic to {chance.choice(['kiwi', 'dust', 'wasps'])}."
        question = turn_of("user", text, f"m{n}")
        head, tail = history[: chance.randint(0, 2)], history[-chance.randint(1, 6) :]
        seen = [*(turn for turn in head if turn not in tail), *tail, question]
        chat = Chat(memory, "c1")
        chat.recall_parts(seen, rewinds=True, forked_at=chance.choice([None, datetime.now(UTC)]))
        history += [question, turn_of("assistant", chance.choice(["OK.", "Noted."]), f"a{n}")]
        chat.record(history[-2:])
    assert stored(chat) == texts(history)


def test_an_ordinary_turn_does_not_read_the_stored_conversation(monkeypatch):
    chat = chat_after([*HELLO, *OLD])
    monkeypatch.setattr(chat.memory.backend, "history", lambda *_: pytest.fail("It was read."))
    parts = chat.recall_parts([*HELLO, *OLD, turn_of("user", PISTACHIOS, "m2")], rewinds=True)
    assert CASHEWS in parts.persona
