"""LlamaIndex's messages as turns, and memories as parts of its messages."""

from llama_index.core.llms import ChatMessage, TextBlock

from integrations_common import Turn
from integrations_common.adapter import TOOL_TURN, Parts, joined

_CODE_RESULT = "Result of executing the code given:\n\n"


def turns_of(messages: list[ChatMessage]) -> list[Turn]:
    """Return one turn for each message. Those that nobody said are blank, and never stored."""
    return [_turn(message) for message in messages]


def is_open(seen: list[Turn]) -> bool:
    """Say whether the history holds a question that waits for its answer, as after a handoff."""
    roles = [turn.role for turn in seen if turn.role != "system"]
    return "user" in roles and roles[-1] != "assistant"


def showing(messages: list[ChatMessage], seen: list[Turn], parts: Parts) -> list[ChatMessage]:
    """Return a copy with the persona in the user's first message, and the rest in their latest.

    ReAct and CodeAct agents drop a system message of the history, and other agents send it as a
    second one, which some models refuse. Only an engine that adds the question itself gets one.
    """
    shown = list(messages)
    if is_open(seen):
        asked = [place for place, turn in enumerate(seen) if turn.role == "user"]
        for place, block in ((asked[-1], parts.recalled), (asked[0], parts.persona)):
            if block:
                own = [each.model_copy() for each in shown[place].blocks]  # agents write in them
                blocks = [TextBlock(text=f"{block}\n\n"), *own]
                shown[place] = shown[place].model_copy(update={"blocks": blocks})
    elif text := joined(*parts):
        system = shown.pop(0).content if shown and shown[0].role == "system" else None
        shown.insert(0, ChatMessage(role="system", content=joined(system, text)))
    return shown


def _turn(message: ChatMessage) -> Turn:
    text = message.content or ""
    # A CodeAct agent gets its code's output in the user's role.
    if message.role == "user" and not text.startswith(_CODE_RESULT):
        return Turn("user", text)
    if message.role == "assistant":
        # A ReAct agent saves its thoughts and its tools' results ahead of its answer.
        answer = text.rpartition("\nAnswer: ")[2] if text.startswith("Thought: ") else text
        return Turn("assistant", answer)
    return Turn("system", "") if message.role in ("system", "developer") else TOOL_TURN
