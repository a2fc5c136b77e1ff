"""The model names a memory by its words, and a doubtful name withholds nothing."""

import pytest

from integrations_common import Backend, Memory, Turn, tools
from integrations_common.adapter import NOT_WITHHELD, Adapter, Chat

FACTS = ["I am allergic to cashews.", "I am allergic to wasps.", "I live in Tartu."]


class SearchOnly(Backend):
    name = destination = "search-only"
    remote = queued = False

    def recall(self, scope, query, deadline):
        return []


@pytest.fixture
def memory():
    memory = Memory("alice", recall_timeout=60)
    for fact in FACTS:
        memory.remember(fact)
    memory.flush()
    return memory


def holding(memory):
    return [fact.text for fact in memory.facts()]


@pytest.mark.parametrize(
    "quoted", [FACTS[0], f"- [2026-03-02] user: {FACTS[0]}", "Allergic to cashews"]
)
def test_a_quotation_withholds_that_fact_alone(memory, quoted):
    assert tools.withhold(memory, quoted).startswith("Memory withheld")
    assert holding(memory) == FACTS[1:]


@pytest.mark.parametrize("quoted", ["I am allergic to", "the user's nut allergy", "Tartu"])
def test_a_doubtful_quotation_withholds_nothing_and_offers_a_choice(memory, quoted):
    answer = tools.withhold(memory, quoted)
    assert answer.startswith("Nothing was withheld")
    assert any(fact in answer for fact in FACTS)
    assert holding(memory) == FACTS


def test_a_turn_that_made_no_fact_can_be_withheld(memory):
    memory.record([Turn("user", "Which clinics treat shingles?")])
    memory.flush()
    assert tools.withhold_tool(memory)("Which clinics treat shingles?").startswith(
        "Memory withheld"
    )
    assert "shingles" not in memory.context("shingles clinics")


@pytest.mark.expects_faults
def test_a_backend_that_cannot_withhold_gets_no_tool_and_claims_no_success():
    assert (Adapter().can_withhold, Adapter(SearchOnly()).can_withhold) == (True, False)
    assert Chat(Memory("alice", SearchOnly())).withhold(FACTS[0]) == NOT_WITHHELD
