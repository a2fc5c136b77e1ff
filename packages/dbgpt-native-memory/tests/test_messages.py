import asyncio
import re
import sqlite3
from contextlib import closing

import pytest
from dbgpt.agent import AgentContext, AgentMemory, AgentMessage, UserProxyAgent
from dbgpt.storage.metadata import db
from scripted import KEY, answer, call, echoes, files_with, filler, table

from dbgpt_native_memory import NativeReActAgent, NoAnswer, erase_conversation
from integrations_common import ConfigurationError

STEPS = "SELECT count(action_report) FROM gpts_messages"


def observations(llm):
    return [text.splitlines()[0] for text in llm.seen[0] if text.startswith("Observation: ")]


@pytest.mark.parametrize(
    ("mine", "other"), [("c-1", "c-10"), ("c-1", "C-1"), ("c%", "c-1"), ("c_1", "cx1")]
)
def test_history_and_deletion_match_the_id_exactly(turn, mine, other):
    turn("Theirs.", answer("walrus"), conversation=other)
    agent, llm = turn("Mine.", answer(), conversation=mine)
    messages = agent.memory.message_memory
    assert "walrus" not in llm.prompts[0]
    assert {m.conv_id for m in messages.get_by_agent(mine, agent.role)} == {mine}
    messages.delete_by_conv_id(mine)
    assert (len(messages.get_by_conv_id(mine)), len(messages.get_by_conv_id(other))) == (0, 2)


@pytest.mark.parametrize(("mine", "other"), [("sales_1", "sales_2"), ("user_42_hr", "user_7_it")])
def test_an_id_is_not_cut_at_its_digits(turn, mine, other):
    turn("Theirs.", answer("walrus"), conversation=other)
    turn("Mine.", answer("heron"), conversation=mine)
    _, llm = turn("Again.", answer(), conversation=mine)
    assert ("heron" in llm.prompts[0], "walrus" in llm.prompts[0]) == (True, False)


def test_a_blank_id_does_not_read_every_conversation(turn):
    agent, _ = turn("Mine.", answer())
    assert agent.memory.plans_memory.get_by_conv_id("") == []
    with pytest.raises(ConfigurationError, match="blank"):
        agent.memory.message_memory.get_by_conv_id("")


@pytest.mark.parametrize("way", ["itself", "proxy", "proxy with its own memory", "proxy as sender"])
def test_a_new_agent_recovers_every_step_once_and_in_order(build, turn, root, way):
    async def put(agent, question):
        proxy = UserProxyAgent().bind(agent.agent_context).bind(agent.memory)
        if way == "proxy with its own memory":
            proxy.bind(AgentMemory()).memory.gpts_memory.init("c1")
        if way == "itself" or way == "proxy as sender":
            sender = agent if way == "itself" else proxy
            await agent.generate_reply(AgentMessage(content=question), sender=sender)
        else:
            await (await proxy.build()).initiate_chat(agent, message=question)

    for texts in (("one", "two"), ("three", "four")):
        asyncio.run(put(build(*echoes(*texts), answer())[0], "Count."))
    assert table(root, STEPS) == [(6,)]
    _, llm = turn("Next?", answer())
    assert observations(llm) == [
        f"Observation: {n}" for n in ["one", "two", "three", "four", "Next?"]
    ]


def test_a_direct_answer_is_stored(turn):
    turn("Our revenue table is fin_ledger.", answer("Understood."))
    agent, llm = turn("Which table?", answer("That one."))
    assert "fin_ledger" in llm.prompts[0]
    assert "Understood." in llm.prompts[0]
    assert "That one." in agent.memory.message_memory.get_last_message("c1").content


@pytest.mark.parametrize("given", ['{"result": "42 lamps"}', '{"output": "42 lamps"}', "42 lamps"])
def test_ask_returns_the_answer_however_the_model_gives_it(build, given):
    agent, _ = build(f"Thought: Done.\nAction: terminate\nAction Input: {given}")
    assert asyncio.run(agent.ask("How many?")) == "42 lamps"


def test_running_out_of_steps_is_no_answer_and_keeps_the_last_step(build, turn):
    agent, _ = build(*echoes("one", "two"), agent=NativeReActAgent(max_retry_count=2))
    with pytest.raises(NoAnswer, match="ran out of steps"):
        asyncio.run(agent.ask("Count."))
    _, llm = turn("Go on.", answer())
    assert llm.seen[0][0].count("✅ Step") == 2


def test_a_cancelled_run_keeps_its_steps(build, turn):
    agent, _ = build(*echoes("one"), asyncio.CancelledError())
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(agent.ask("Count."))
    assert "Observation: one" in observations(turn("Go on.", answer())[1])


def stopped(agent, question):
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(agent.ask(question))


@pytest.mark.parametrize("same_agent", [True, False])
@pytest.mark.parametrize(
    ("question", "ticked"), [("Count.", True), ("Go on.", True), ("Who is on leave?", False)]
)
def test_a_cancelled_runs_steps_are_ticked_only_until_a_new_question(
    build, same_agent, question, ticked
):
    agent, llm = build(*echoes("one"), asyncio.CancelledError())
    stopped(agent, "Count.")
    if not same_agent:
        agent, llm = build()
    asyncio.run(agent.ask(question))
    system = llm.seen[-1][0]
    assert "Step 1: Action=echo" in system
    assert ("✅" in system, "MUST NOT repeat" in system) == (ticked, ticked)


@pytest.mark.parametrize("same_agent", [True, False])
def test_a_question_that_is_stopped_before_its_first_step_is_kept(build, turn, root, same_agent):
    agent, llm = build(asyncio.CancelledError())
    stopped(agent, f"Compare Lugo with Aveiro, with {KEY}.")
    shown = "Question: Compare Lugo with Aveiro, with [REDACTED]."
    assert table(root, "SELECT content FROM gpts_messages") == [(shown.partition(" ")[2],)]
    if not same_agent:
        agent, llm = build()
    asyncio.run(agent.ask("Only for lamps."))
    assert llm.seen[-1].count(shown) == 1
    assert turn("And kettles?", answer())[1].seen[0].count(shown) == 1


def test_a_run_that_is_stopped_at_once_keeps_its_question(build, root):
    agent, llm = build()

    async def stop_at_once():
        run = asyncio.create_task(agent.ask("Compare Lugo with Aveiro."))
        await asyncio.sleep(0)
        run.cancel()
        await run

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(stop_at_once())
    assert llm.seen == []
    assert table(root, "SELECT content FROM gpts_messages") == [("Compare Lugo with Aveiro.",)]


def test_a_store_with_no_rows_for_questions_tells_them_apart(build, turn, root):
    """Version 0.1.0 kept a question only in its first step."""
    stopped(build(*echoes("one"), asyncio.CancelledError())[0], "Count the lamps.")
    stopped(build(*echoes("two"), asyncio.CancelledError())[0], "Weigh the pallets.")
    with closing(sqlite3.connect(root / "meta/memwell-engine.db")) as database, database:
        delete = "DELETE FROM gpts_messages WHERE rounds = 0 AND action_report IS NULL"
        assert database.execute(delete).rowcount == 2
    system = turn("Weigh the pallets.", answer())[1].seen[0][0]
    assert re.findall(r"✅ Step (\d)", system) == ["2"]


def test_a_new_agent_has_the_task_progress_without_failed_steps(turn, build):
    turn("Count.", *echoes("one"), call("missing"), "No format.", *echoes("two"), answer())
    agent, _ = build()
    assert [(e["step"], e["action"]) for e in agent._task_progress] == [(1, "echo"), (4, "echo")]


def test_an_answered_questions_steps_do_not_forbid_using_a_tool_again(turn):
    turn("Count.", *echoes("one"), answer())
    _, llm = turn("Count again.", *echoes("two"), answer())
    assert '- Step 1: Action=echo | Input: {"text": "one"}' in llm.seen[1][0]
    assert "✅ Step 1" not in llm.seen[1][0]
    assert "✅ Step 3" in llm.seen[1][0]


def test_a_later_question_overwrites_no_snapshot(turn, root):
    for text in ("one", "two"):
        turn("Count.", *echoes(text), answer())
    names = sorted(path.name for path in (root / "runtime/op_snapshots/c1").iterdir())
    assert names == ["step_001_echo.json", "step_003_echo.json"]


def test_half_an_emoji_and_a_nul_lose_no_step(turn):
    turn("Sailing \ud83c?", *echoes("kiln\x00glaze \ud83c"), answer())
    assert "Observation: kiln glaze \ufffd" in observations(turn("And?", answer())[1])


@pytest.mark.expects_faults
@pytest.mark.parametrize("on_error", ["fallback", "raise"])
def test_a_failing_database_breaks_the_step_only_on_request(build, root, caplog, on_error):
    agent, _ = build(*filler(1), answer("Fine."), on_error=on_error)
    table(root, "DROP TABLE gpts_messages")
    reply = asyncio.run(agent.generate_reply(AgentMessage(content="Count."), sender=agent))
    assert reply.success is (on_error == "fallback")
    assert "no such table" in caplog.text


def test_views_are_drawn_only_for_a_listener(turn):
    agent, _ = turn("Count.", *echoes("walrus"), answer(), conversation=AgentContext("c1"))
    rows = agent.memory.gpts_memory
    assert rows.channels["c1"].empty()

    async def listen():
        await rows.complete("c1")
        return [view async for view in rows.chat_messages("c1")]

    (view,) = asyncio.run(listen())
    assert "walrus" in view


def test_dbgpts_global_database_is_not_set(turn):
    turn("Count.", answer())
    assert not db.is_initialized


def test_a_servers_database_is_used_and_not_repointed(turn, root, tmp_path, server_database):
    engine = db.engine
    turn("Count.", answer("walrus"))
    assert "walrus" in turn("Again.", answer())[1].prompts[0]
    assert (db.engine, table(tmp_path, STEPS, "server")) == (engine, [(2,)])
    assert not files_with(root, "walrus")
    erase_conversation("c1")
    assert table(tmp_path, STEPS, "server") == [(0,)]


def test_conversations_that_run_at_once_stay_apart(build):
    names = ["walrus", "heron", "otter", "stoat"]
    pairs = [build(*echoes(name), answer(), conversation=name) for name in names]

    async def together():
        await asyncio.gather(*(agent.ask("Look.") for agent, _ in pairs))

    asyncio.run(together())
    for own, (_, llm) in zip(names, pairs, strict=True):
        assert [name for name in names if name in llm.prompts[1]] == [own]
