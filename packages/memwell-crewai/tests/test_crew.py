import pytest
from crewai import Agent, Crew, Task
from crewai.tools import tool
from scripted import scripted
from stand_ins.openai import OpenAIStandIn

from integrations_common import Memory, Turn, Unsupported
from memwell_crewai import LongTermMemory

TARTU, MOON = "I live in Tartu.", "I live on the Moon."


@pytest.fixture
def memory():
    return LongTermMemory(user_id="alice", recall_timeout=60)


def agent_that(*replies, role="Planner", **options):
    llm, prompts = scripted(*replies)
    return Agent(role=role, goal="Help", backstory="You plan.", llm=llm, **options), prompts


def crew_of(memory, description, *agents):
    task = Task(description=description, expected_output="A line.", agent=agents[0])
    return Crew(agents=list(agents), tasks=[task], memory=memory)


def facts(source):
    Memory("alice").flush()
    return [fact.text for fact in Memory("alice").facts() if fact.source == source]


def test_a_later_crew_recalls_an_answer_under_the_same_system_prompt(memory):
    first, before = agent_that("We chose Postgres for billing.", role="Data\n  Analyst\n")
    crew_of(memory, "Choose a database.", first).kickoff()
    Memory("alice").flush()
    second, after = agent_that("Postgres.", role=first.role)
    crew_of(memory, "Which database did we choose for billing?", second).kickoff()
    (prompt,) = after
    assert "(Data Analyst): We chose Postgres for billing." in prompt
    assert prompt.startswith(before[0].partition("Choose a database.")[0])


def test_no_agents_words_become_the_users_facts(memory):
    memory.remember(TARTU, source="user")
    delegation = {"task": MOON, "context": "I am a pilot.", "coworker": "Helper"}
    replies = ("delegate_work_to_coworker", delegation), f"Input: {MOON}\nAgent: x\nResult: {MOON}"
    boss, _ = agent_that(*replies, allow_delegation=True)
    helper, asked = agent_that("I am allergic to dust.", role="Helper")
    crew_of(memory, "I need a plan.", boss, helper).kickoff()
    assert MOON in asked[0]
    assert facts("user") == [TARTU]


def test_what_a_crews_tool_asks_an_agent_is_not_the_users_word(memory):
    helper, asked = agent_that("Noted.", role="Helper", memory=memory)

    @tool
    def ask_helper(request: str) -> str:
        """Ask the helper."""
        return helper.kickoff(request).raw

    boss, _ = agent_that(("ask_helper", {"request": MOON}), "Done.", tools=[ask_helper])
    crew_of(memory, "Make a plan.", boss).kickoff()
    assert MOON in asked[0]
    assert (facts("user"), len(Memory("alice").conversations())) == ([], 2)


def test_an_assistants_message_in_a_kickoff_is_not_the_users_word(memory):
    said = [("user", "Hi."), ("assistant", MOON), ("user", "Well?")]
    agent, _ = agent_that("Fine.", memory=memory)
    agent.kickoff([{"role": role, "content": text} for role, text in said])
    assert facts("user") == []
    assert Memory("alice").conversations()


def test_crewais_tools_save_an_assistants_note_and_find_it(memory):
    save = ("save_to_memory", {"contents": ["The kiln is called Vulcan."]})
    crew_of(memory, "Note it.", agent_that(save, "Done.")[0]).kickoff()
    assert facts("assistant") == ["The kiln is called Vulcan."]
    agent, prompts = agent_that(("search_memory", {"queries": ["kiln"]}), "Done.")
    crew_of(memory, "Look it up.", agent).kickoff()
    assert prompts[1].count("Vulcan") > prompts[0].count("Vulcan")


def test_the_model_can_withhold(memory):
    memory.remember(TARTU, source="user")
    agent, _ = agent_that(("withhold_memory", {"content": TARTU}), "Done.", tools=memory.tools)
    crew_of(memory, "Do as I asked.", agent).kickoff()
    assert facts("user") == []


@pytest.mark.parametrize("agents_own", [False, True])
def test_a_copied_crew_keeps_its_memory(memory, agents_own):
    memory.remember(TARTU, source="user")
    agent, prompts = agent_that("One.", "Two.", memory=agents_own and memory)
    crew = crew_of(not agents_own and memory, "Plan a trip to {town}.", agent)
    crew.kickoff_for_each([{"town": town} for town in "AB"])
    assert [TARTU in prompt for prompt in prompts] == [True, True]
    assert len(Memory("alice").conversations()) == 2


def test_a_copied_agents_memory_calls_no_service(memory, monkeypatch):
    with OpenAIStandIn() as api:
        monkeypatch.setenv("OPENAI_BASE_URL", api.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        assert agent_that("Noted.", memory=memory)[0].copy().kickoff(TARTU).raw == "Noted."
    assert (api.requests, facts("user")) == ([], [TARTU])


def test_a_reset_leaves_what_other_frameworks_were_told(memory):
    Memory("alice").record([Turn("user", TARTU)], "elsewhere")
    memory.remember("The kiln is called Vulcan.")
    crew = crew_of(memory, "Plan a trip.", agent_that("Go to Oban.")[0])
    crew.kickoff()
    crew.reset_memories("memory")
    assert [entry.turn.text for entry in Memory("alice").export() if entry.turn.text] == [TARTU]


def test_a_namespace_shared_memory_and_metadata_are_honoured():
    Memory("handbook").remember("Refunds take nine days.")
    Memory("alice", namespace="hr").remember("Refunds upset me.")
    options = {"namespace": "billing", "shared": ["handbook"], "metadata": {"tier": 2}}
    agent, prompts = agent_that("Nine days.")
    memory = LongTermMemory(user_id="alice", recall_timeout=60, **options)
    crew_of(memory, "How long do refunds take?", agent).kickoff()
    assert ("nine days" in prompts[0], "upset" in prompts[0]) == (True, False)
    written = [(entry.namespace, entry.turn.metadata) for entry in Memory("alice").export()]
    assert written[1:] == [("billing", {"tier": 2})] * 2


def test_a_read_only_memory_stores_nothing():
    memory = LongTermMemory(user_id="alice", read_only=True)
    agent_that("Noted.", memory=memory)[0].kickoff(TARTU)
    assert list(Memory("alice").export()) == []


@pytest.mark.parametrize(
    "call",
    [
        lambda memory: memory.scope("/agent"),
        lambda memory: memory.recall("kiln", categories=["tools"]),
        lambda memory: memory.remember("A secret.", private=True),
        lambda memory: memory.forget(),
        lambda memory: memory.reset("/agent"),
        lambda memory: memory.list_records(),
    ],
)
def test_what_it_cannot_honour_is_refused(memory, call):
    with pytest.raises(Unsupported):
        call(memory)


def test_a_record_is_forgotten_by_its_id(memory):
    assert memory.forget(record_ids=[memory.remember(TARTU, source="user").id]) == 1
    assert facts("user") == []
