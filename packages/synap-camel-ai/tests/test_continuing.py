"""Continuing a named conversation, as a web server does with a new agent for each request."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from camel.agents import ChatAgent
from scripted import MODES, RAIN, aask, ask
from stand_ins.synap import WRITE
from test_compaction import filler, spoken

from synap_camel_ai import SynapChatAgent, set_auto_listen

ASKED, DRAFT = "Write a toast for Marta.", "To Marta, who crossed three seas to be here."


def request(world, words, *replies, mode="step", **options):
    """Answer one request with a new agent, and return the messages that its model read first."""
    agent, model = world.agent(*replies, **{"conversation_id": "c1", **options})
    ask(agent, words, mode)
    return model.seen[0]


@pytest.mark.parametrize("mode", MODES)
def test_a_new_agent_for_each_request_sees_the_earlier_turns_once(world, mode):
    with ThreadPoolExecutor(2) as server:
        for words, replies in ((ASKED, [RAIN, DRAFT]), ("Make it shorter.", ["To Marta."])):
            server.submit(request, world, words, *replies, mode=mode).result()
        seen = server.submit(request, world, "Now the toast for Marta in French.").result()
    assert spoken(seen)[:-1] == [ASKED, DRAFT, "Make it shorter.", "To Marta."]
    assert [m["role"] for m in seen if m["role"] != "system"][:-1] == ["user", "assistant"] * 2
    assert str(seen).count("three seas") == 1


def test_requests_on_one_event_loop_each_continue_their_own_conversation(world):
    async def chat(name):
        for words in (f"Draft {name}.", "Make it shorter."):
            agent, model = world.agent(kind=SynapChatAgent, conversation_id=name)
            await aask(agent, words)
        return spoken(model.seen[-1])

    async def serve():
        return await asyncio.gather(*map(chat, "abc"))

    assert asyncio.run(serve()) == [[f"Draft {n}.", "Noted.", "Make it shorter."] for n in "abc"]


def test_two_workers_that_keep_their_agents_see_each_others_turns(world):
    workers = [world.agent(*"AC", conversation_id="c1"), world.agent(*"BD", conversation_id="c1")]
    for number, words in enumerate("12345"):
        agent, model = workers[number % 2]
        agent.step(words)
    assert "".join(spoken(model.seen[-1])) == "1A2B3C4D5"


def test_a_memory_that_is_kept_continues_under_a_new_agent(world):
    agent, model = world.agent(DRAFT, conversation_id="c1")
    agent.step(ASKED)
    ChatAgent("Be brief.", model, agent.memory).step("Make it shorter.")
    assert spoken(model.seen[-1]) == [ASKED, DRAFT, "Make it shorter."]


def test_a_loaded_history_is_not_shown_twice(world):
    first, _ = world.agent(DRAFT, conversation_id="c1")
    first.step(ASKED)
    first.memory.long_term.flush()
    agent, model = world.agent(conversation_id="c1")
    agent.load_memory(first.memory)
    agent.step("Make it shorter.")
    assert spoken(model.seen[-1]) == [ASKED, DRAFT, "Make it shorter."]


@pytest.mark.parametrize("limit", [2000, 128_000])
def test_a_long_conversation_continues_as_a_summary_and_its_last_turns(local, limit):
    first, _ = local.agent(conversation_id="c1")
    for words in ("Ticket 4471 concerns the Harrow invoice.", *map(filler, range(30))):
        first.step(words)
    agent, model = local.agent(conversation_id="c1", chat={"token_limit": limit})
    agent.step("Go on.")
    [seen] = model.seen
    assert spoken(seen)[-3:] == [filler(29), "Noted.", "Go on."]
    assert filler(0) not in spoken(seen)
    assert "4471" in model.prompt


@pytest.mark.expects_faults
def test_turns_that_still_wait_in_the_outbox_are_continued(hosted):
    set_auto_listen(hosted.source, False)
    hosted.synap.statuses[WRITE] = 503
    request(hosted, ASKED, DRAFT)
    assert spoken(request(hosted, "Make it shorter.")) == [ASKED, DRAFT, "Make it shorter."]


def test_facts_are_never_shown_as_earlier_turns(local):
    request(local, "I am allergic to walnuts.", facts_only=True)
    local.memory().flush()
    assert spoken(request(local, "Go on.", facts_only=True)) == ["Go on."]


def test_popped_turns_stay_out_of_the_history(world):
    agent, model = world.agent("Hello.", "Wrong.", conversation_id="c1")
    agent.step("Hi.")
    agent.step("Oops.")
    agent.memory.pop_records(2)
    agent.step("Thanks.")
    assert spoken(model.seen[-1]) == ["Hi.", "Hello.", "Thanks."]


@pytest.mark.parametrize("name", [None, "c1"])
def test_a_reset_is_not_undone(world, name):
    agent, model = world.agent(conversation_id=name)
    agent.step("One")
    agent.step("Two")
    for words in ("Three", "Four"):
        if world.synap:
            world.compact(agent, "They counted.", keep=2)
        if words == "Three":
            agent.step("Before the reset")
            agent.reset()
        agent.step(words)
    assert spoken(model.seen[-1]) == ["Three", "Noted.", "Four"]
    assert "They counted." not in model.prompt
    assert len(world.stored(agent)) == 10


def test_assigning_the_memory_again_is_no_reset(hosted):
    agent, model = hosted.agent()
    agent.step("One")
    agent.memory = agent.memory
    hosted.compact(agent, "They counted.")
    agent.step("Two")
    assert "They counted." in model.prompt


@pytest.mark.parametrize("with_memory", [False, True])
def test_clones_get_none_of_each_others_turns(world, with_memory):
    request(world, "Zero", "Nil.")
    agent, model = world.agent(*"ABCD", kind=SynapChatAgent, conversation_id="c1")
    if world.synap:
        world.compact(agent, "They began.", keep=2)
    agent.step("One")
    first, second = agent.clone(with_memory), agent.clone(with_memory)
    first.step("Apples")
    first.memory.long_term.flush()
    second.step("Pears")
    inherited = ["Zero", "Nil.", "One", "A"]
    assert spoken(model.seen[-1]) == [*(inherited if with_memory else []), "Pears"]
    agent.step("Two")
    assert spoken(model.seen[-1]) == [*inherited, "Two"]
