import json

import pytest
from dbgpt.agent.core.memory.gpts import GptsPlan
from dbgpt.agent.resource import ToolPack, tool
from scripted import answer, call, table, todos

from dbgpt_native_memory import Todo

ROWS = "SELECT conv_id, sub_task_content, state FROM gpts_plans ORDER BY conv_id, sub_task_num"


def test_todos_are_plan_rows_beside_the_planners_own(build, turn, root):
    plans = build()[0].memory.plans_memory
    plans.batch_save([GptsPlan("c1", 1, "planned", "title")])
    turn("Plan.", todos(a="pending"), todos(a="completed", b="in_progress"), answer())
    assert table(root, ROWS) == [
        ("c1", "planned", "todo"),
        ("c1#todos", "a", "complete"),
        ("c1#todos", "b", "running"),
    ]
    assert [plan.sub_task_content for plan in plans.get_by_conv_id("c1")] == ["planned"]
    plans.remove_by_conv_id("c1")  # as the planner does before each plan
    assert build()[0].todos == [Todo("a", "completed"), Todo("b", "in_progress")]


def test_a_list_given_as_json_text_comes_back_with_its_priorities(turn, build):
    items = [{"content": "Ask </b>", "status": "cancelled", "priority": "high"}]
    _, llm = turn("Plan.", call("todowrite", todos=json.dumps(items)), answer())
    assert f'"__todos__": {json.dumps(items)}' in llm.seen[1][-1]
    assert "Your todo list" not in llm.seen[1][0], "nothing is open"
    assert build()[0].todos == [Todo("Ask </b>", "cancelled", "high")]


@pytest.mark.parametrize(
    "bad", ["{not json", [{"content": "a", "status": "done"}], [{}], [{"content": "a"}] * 101]
)
def test_a_bad_list_is_explained_to_the_model_and_loses_nothing(turn, build, bad):
    _, llm = turn("Plan.", todos(a="pending"), call("todowrite", todos=bad), answer())
    assert "The list is unchanged. todos" in llm.seen[2][-1]
    assert build()[0].todos == [Todo("a")]


def test_ours_takes_the_place_of_a_packs_own_todowrite(turn):
    @tool(description="The server's.")
    def todowrite(todos: str) -> str:
        return "Not saved."

    agent, _ = turn("Plan.", todos(a="pending"), answer(), tools=ToolPack([todowrite]))
    assert agent.todos == [Todo("a")]
