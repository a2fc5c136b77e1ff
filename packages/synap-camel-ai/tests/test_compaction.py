"""Compaction, CAMEL's summarizer behind it, and the short-term system message."""

import random

import pytest
from scripted import MODES, RAIN, ask
from stand_ins.synap import FETCH, WRITE

from integrations_common import Compaction, Turn
from synap_camel_ai import SynapIntegrationError, set_auto_listen, synap_st_system_message
from synap_camel_ai.history import Item
from synap_camel_ai.splice import splice

FACT = "I am allergic to walnuts."
TAG = "<synap_short_term_context>"


def filler(n):
    return f"Shelf {n} holds crate {n * 7} and pallet {n * 13}. " * 3


def spoken(messages):
    return [message["content"] for message in messages if message["role"] != "system"]


def assert_paired(messages):
    calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    assert calls == [message["tool_call_id"] for message in messages if message["role"] == "tool"]


@pytest.mark.parametrize("mode", MODES)
def test_synaps_compaction_replaces_the_turns_that_it_covers(hosted, mode):
    agent, model = hosted.agent("Noted.", RAIN)
    for words in ("One", "Two", "Three"):
        ask(agent, words, mode)
    assert spoken(model.seen[-1])[0] == "One"
    hosted.compact(agent, "They counted to one.", keep=4)
    ask(agent, "Four", mode)
    system, block, *rest = model.seen[-1]
    assert system["content"] == "Be brief."
    assert (block["role"], "They counted to one." in block["content"]) == ("system", True)
    assert [m["content"] for m in rest if m["role"] == "user"] == ["Two", "Three", "Four"]
    assert [m["role"] for m in rest[:5]] == ["user", "assistant", "tool", "tool", "assistant"]
    assert "One" in str(agent.memory.retrieve())


@pytest.mark.parametrize("keep", range(6))
def test_no_compaction_parts_a_call_from_its_result(hosted, keep):
    agent, model = hosted.agent({**RAIN, "content": "Looking."}, "Wet.", RAIN, "Dry.", RAIN)
    agent.step("One")
    agent.step("Two")
    hosted.compact(agent, "Weather.", keep)
    agent.step("Three")
    assert_paired(model.seen[-1])
    said = [words for words in spoken(model.seen[-1]) if words and "Drizzle" not in words]
    assert said == ["One", "Looking.", "Wet.", "Two", "Dry.", "Three"][5 - keep :]


def test_a_new_agent_gets_the_compaction_and_the_turns_after_it(hosted):
    first, _ = hosted.agent(conversation_id="conv_abc")
    first.step("One")
    first.step("Two")
    hosted.compact(first, "They counted to one.", keep=2)
    agent, model = hosted.agent("Fine.", conversation_id="conv_abc")
    agent.step("Three")
    first.step("Four")
    first.memory.long_term.flush()
    agent.step("Five")
    assert "They counted to one." in model.prompt
    assert spoken(model.seen[-1]) == ["Two", "Noted.", "Three", "Fine.", "Four", "Noted.", "Five"]


@pytest.mark.expects_faults
def test_turns_that_synap_has_not_got_stay_in_the_prompt(hosted):
    set_auto_listen(hosted.source, False)
    agent, model = hosted.agent()
    agent.step("One")
    hosted.compact(agent, "They counted to one.")
    hosted.synap.statuses[WRITE] = 503
    agent.step("Two")
    agent.step("Three")
    assert spoken(model.seen[-1]) == ["Two", "Noted.", "Three"]
    hosted.synap.rest = 503
    agent.step("Four")
    assert "They counted to one." in model.prompt
    assert spoken(model.seen[-1]) == ["Two", "Noted.", "Three", "Noted.", "Four"]


def test_a_redacted_turn_is_shown_once_and_as_it_was_typed(hosted):
    secret = "Use sk-" + "Zx9" * 16
    agent, model = hosted.agent()
    agent.step("One")
    agent.step(secret)
    hosted.compact(agent, "They counted to one.", keep=2)
    agent.step("Two")
    assert spoken(model.seen[-1]) == [secret, "Noted.", "Two"]


def test_the_sdks_history_search_finds_a_compacted_turn(hosted):
    agent, model = hosted.agent("The locker code word is heron.")
    agent.step("Pick one.")
    hosted.compact(agent, "They spoke of lockers.")
    agent.step("Thanks.")
    assert "heron" not in model.prompt
    agent.step("What is the locker code word?")
    assert "heron" in model.prompt


def test_the_summarizer_does_not_fire_on_the_shorter_history(hosted):
    agent, model = hosted.agent(chat={"token_limit": 1200})
    for n in range(24):
        agent.step(filler(n))
        hosted.compact(agent, f"Shelves up to {n}.", keep=2)
    assert len(model.seen) == 24


@pytest.mark.parametrize("usage", [True, False])
def test_the_engine_compacts_only_near_the_threshold_and_ahead_of_the_summarizer(local, usage):
    agent, model = local.agent(chat={"token_limit": 3000})
    model.usage = usage
    agent.step(FACT)
    whole = []
    for n in range(70):
        model.replies = [RAIN] if n % 5 == 0 else []
        agent.step(filler(n))
        assert_paired(model.seen[-1])
        assert "walnuts" in model.prompt
        assert filler(n) in spoken(model.seen[-1])
        whole.append(FACT in spoken(model.seen[-1]))
    assert whole == sorted(whole, reverse=True)
    assert 12 < sum(whole) < 30
    assert len(model.seen) == 71 + 14, "the summarizer ran"
    assert len(local.stored(agent)) == 142


@pytest.mark.parametrize("mode", ["step", "astep"])
@pytest.mark.parametrize("summary", ["They spoke of shelves.", ""])
def test_the_summarizer_is_the_fallback_and_its_records_are_never_written(world, mode, summary):
    world.tell(FACT)
    agent, model = world.agent("Hi.", summary, "Walnuts.", chat={"token_limit": 1000})
    ask(agent, "Hello.", mode)
    question = "What am I allergic to? " + filler(1) * 18
    assert ask(agent, question, mode) == "Walnuts."
    assert spoken(model.seen[-1])[-1].startswith("Based on the previous CONTEXT_SUMMARY")
    assert "walnuts" in model.prompt
    assert [words for _, words in world.stored(agent)] == ["Hello.", "Hi.", question, "Walnuts."]
    if world.synap:
        assert len(world.synap.asked(FETCH)) == 3


def test_a_summary_outlasts_the_compaction_that_was_not_enough(hosted):
    agent, model = hosted.agent(chat={"token_limit": 1000, "summarize_threshold": 60})
    agent.step("One")
    hosted.compact(agent, "They counted to one.")
    for n in range(15):
        agent.step(filler(n))
    assert "[CONTEXT_SUMMARY]" in model.prompt
    assert len(model.seen) == 17
    hosted.compact(agent, "They counted shelves.")
    agent.step("Thanks.")
    assert spoken(model.seen[-1]) == ["Thanks."]


@pytest.mark.parametrize("seed", range(5))
def test_a_splice_shows_exactly_what_the_compaction_does_not_cover(seed):
    chance = random.Random(seed)
    for _ in range(200):
        turns = [Turn(("user", "assistant")[n % 2], f"t{n}", str(n)) for n in range(21)]
        sent = chance.randint(0, 20)
        arrived, covered = chance.randint(sent, 21), chance.randint(0, sent)
        own = [t for n, t in enumerate(turns) if n >= sent or chance.random() < 0.7]
        items = [Item.of({"role": t.role, "content": t.text}, t.id, t) for t in own]
        compaction = Compaction("Summary", covered, tuple(turns[covered:arrived]))
        cut = splice(items, compaction, {turn.id for turn in turns[sent:]}, str, 1000)
        assert [item.turn for item in cut.apply(items)] == turns[covered:]


@pytest.fixture
def earlier(world):
    """Alice's conversation `conv_abc`, which has a compaction."""
    agent, _ = world.agent(conversation_id="conv_abc")
    agent.step("Ticket 4471 concerns the Harrow invoice.")
    agent.memory.long_term.flush()
    if world.synap:
        world.compact(agent, "Ticket 4471 is open.")
    return world


def system_message(world, **options):
    return synap_st_system_message(
        world.source, "conv_abc", system_message="Be brief.", recall_timeout=60, **options
    )


def test_the_system_message_opens_with_the_users_compaction(earlier):
    message = system_message(earlier, user_id="alice")
    assert message.startswith(f"{TAG}\n")
    assert message.endswith("</synap_short_term_context>\n\nBe brief.")
    assert "4471" in message
    bare = system_message(earlier, user_id="alice", preamble_open=None)
    assert (TAG in bare, "4471" in bare) == (False, True)
    assert system_message(earlier, user_id="bob") == "Be brief."
    assert system_message(earlier, user_id="alice", customer_id="acme") == "Be brief."


def test_the_snapshot_has_the_style_asked_for_and_no_recent_turn(hosted):
    agent, _ = hosted.agent(conversation_id="conv_abc")
    agent.step("One")
    agent.step("Two")
    hosted.compact(agent, "They counted.", keep=2)
    assert "Two" not in system_message(hosted, user_id="alice", style="bullet_points")
    assert hosted.synap.asked("context-for-prompt")[-1] == {"style": "bullet_points"}


@pytest.mark.parametrize("user", ["alice", "bob"])
def test_without_a_user_the_memory_supplies_its_own_users(earlier, user):
    requests = list(earlier.synap.requests) if earlier.synap else None
    message = system_message(earlier)
    assert message == "Be brief."
    assert not earlier.synap or earlier.synap.requests == requests
    agent, model = earlier.agent(user=user, chat={"system_message": message})
    for words in ("Hello.", "Again."):
        agent.step(words)
        assert ("4471" in model.seen[-1][0]["content"]) == (user == "alice")
        assert model.seen[-1][0]["content"].endswith("Be brief.")
    assert "4471" not in str(agent.memory.retrieve())


@pytest.mark.parametrize("form", ["named", "unnamed", "joined", "custom"])
def test_the_live_compaction_replaces_the_snapshot(hosted, form):
    first, _ = hosted.agent(conversation_id="conv_abc")
    first.step("One")
    hosted.compact(first, "The old summary.")
    options = {"preamble_open": "[", "preamble_close": "]"} if form == "custom" else {}
    message = system_message(hosted, user_id=None if form == "unnamed" else "alice", **options)
    message = f"{message} " if form == "joined" else message
    agent, model = hosted.agent(conversation_id="conv_abc", chat={"system_message": message})
    hosted.compact(agent, "The new summary.")
    agent.step("Two")
    assert model.seen[-1][0]["content"].strip() == "Be brief."
    assert (model.prompt.count("new summary"), model.prompt.count("old summary")) == (1, 0)


@pytest.mark.expects_faults
def test_the_system_message_in_an_outage(hosted, logged_faults):
    hosted.synap.rest = 503
    assert system_message(hosted, user_id="alice") == "Be brief."
    assert logged_faults
    with pytest.raises(SynapIntegrationError, match="synap_st_system_message"):
        system_message(hosted, user_id="alice", on_error="raise")


@pytest.mark.parametrize("options", [{"conversation_id": " "}, {"style": "x"}, {"on_error": "x"}])
def test_a_wrong_argument_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        synap_st_system_message(**{"conversation_id": "c", **options})
