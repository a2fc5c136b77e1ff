"""Reading who said what from the text that CrewAI hands to its memory after each answer."""

import re

from crewai.context import get_current_task_id

from integrations_common import Turn

# Each part ends at the first heading after it, so nothing in a result can pass for the input.
_TASK = re.compile(r"Task: (.*?)\nAgent: (.*?)\nExpected result: .*?\nResult: (.*)", re.DOTALL)
_KICKOFF = re.compile(r"Input: (.*?)\nAgent: (.*?)\nResult: (.*)", re.DOTALL)
_LONGEST_NAME = 100


class Exchange(str):
    """A text from `extract_memories`, which `remember_many` is to store as these turns."""

    turns: list[Turn]


def exchange_in(text: str) -> Exchange | None:
    """Return the request and the answer that `text` reports, or None if it reports neither."""
    pattern = _TASK if text.startswith("Task: ") else _KICKOFF
    # The test before the match keeps it linear on a long text that has no result.
    if "\nResult: " not in text or not (match := pattern.fullmatch(text)):
        return None
    asked, role, answer = match.groups()
    # An agent that delegates writes a task, and so can an application. CrewAI joins a list of
    # messages by lines, whoever said them. So only a one-line input is sure to be the user's, and
    # only outside a task, where a tool may have passed on an agent's words.
    if pattern is _KICKOFF and "\n" not in asked.strip() and not get_current_task_id():
        request = Turn("user", asked)
    else:
        request = Turn("user", asked, speaker="task", relayed=True)
    if answer.startswith("Thought:"):  # an LLM that calls tools in text also thinks in it
        answer = answer.split("Final Answer:", 1)[-1].strip()
    exchange = Exchange(text)
    exchange.turns = [request, Turn("assistant", answer, speaker=speaker_of(role))]
    return exchange


def speaker_of(role: str | None) -> str | None:
    """Return an agent's role as a name. A role from a YAML file often has line breaks."""
    return " ".join((role or "").split())[:_LONGEST_NAME] or None
