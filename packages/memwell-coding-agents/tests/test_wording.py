import pytest

from memwell_coding_agents.hook.wording import is_bounded, is_general, narrows_task, stated_rules


@pytest.mark.parametrize(
    "prompt",
    [
        "btw never edit the generated client",
        "dont ever touch ios/Pods",
        "You must always pass --frozen.",
        "Never merge until the checks pass.",
        "in this repo, always use uv",
        "from now on ask first, today too",
    ],
)
def test_these_state_a_rule(prompt):
    assert (stated_rules(prompt), is_bounded(prompt)) == ([prompt], False)


@pytest.mark.parametrize(
    "prompt",
    [
        "never mind, revert that",
        "always fails on the second run",
        "always returning 200 is wrong",
        "it should never show the banner",
        "always use tabs?",
        "never push anything today",
        "Review this page:\nNever share your password.",
        "```\nnever call this\n```",
    ],
)
def test_these_state_none(prompt):
    assert stated_rules(prompt) == []


def test_only_all_projects_are_general():
    general = ["in all of my repos", "for every project", "whatever the codebase"]
    local = ["everywhere", "globally", "in this project", "for all projects in the solution"]
    assert [text for text in general + local if is_general(f"Use tabs {text}.")] == general


def test_a_package_outlasts_a_task_and_a_pull_request_does_not():
    assert not is_bounded("no unwrap in this crate")
    assert is_bounded("no new tests in this PR")


def test_an_order_that_narrows_the_task_is_told_from_a_convention():
    assert narrows_task("ok only touch the parser")
    assert not narrows_task("colours come from the theme only")
    assert not narrows_task("only use tabs in all my projects")
