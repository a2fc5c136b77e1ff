"""The adapter suite passes a sound adapter, and catches each common fault."""

import asyncio
import secrets

import pytest

from integrations_common import Turn
from integrations_common.adapter import Adapter, latest_exchange, turn_of
from integrations_common.adapter.messages import text_of
from integrations_common.testing.adapters import IMAGE, WEATHER, AdapterConformance, Driver, Outcome


class Loop(Driver):
    """A bare agent loop on the kit."""

    module = "integrations_common.adapter"
    lacks = dict.fromkeys(("stream", "astream", "windows"), "a bare loop has none")

    def __init__(self, url, **options):
        super().__init__(url, **options)
        self.adapter = Adapter(url, **options)
        self.histories = {}
        self.name = secrets.token_hex()

    def run(self, step):
        chat = self.chat(step)
        history = self.histories.setdefault((step.user, step.conversation), [])
        image = [{"type": "image", "data": IMAGE}] if step.image else []
        history.append(turn_of("user", [{"type": "text", "text": step.text}, *image]))
        prompts = [self.prompt(chat, history)]
        if step.calls:
            tools = {"weather": lambda city: WEATHER, "search": chat.search, "store": chat.store}
            history += [Turn("tool", tools[call.tool](**call.arguments)) for call in step.calls]
            prompts.append(self.prompt(chat, history))
        history.append(Turn("assistant", step.answer))
        self.record(chat, history)
        parameters = {"search": ["query"], "store": ["content"]}
        return Outcome(step.answer, prompts, str(history), parameters)

    async def arun(self, step):
        return await asyncio.to_thread(self.run, step)

    def replay(self, step):
        self.record(self.chat(step), self.histories[step.user, step.conversation])

    def chat(self, step):
        return self.adapter.chat({"user_id": step.user}, step.conversation)

    def prompt(self, chat, history):
        return "\n".join([self.instructions, chat.recall(history), *map(text_of, history)])

    def record(self, chat, history):
        spoken = [turn for turn in latest_exchange(history) if turn.role != "tool"]
        chat.record(spoken, f"{self.name}-{len(history)}")


class TestBareLoop(AdapterConformance):
    driver = Loop


class SavesTheRecall(Loop):
    def prompt(self, chat, history):
        history.insert(0, Turn("system", chat.recall(history)))
        return super().prompt(chat, history)


class RecordsTheWholeHistory(Loop):
    def record(self, chat, history):
        chat.record(history)


class TakesRepeatsForReplays(Loop):
    def record(self, chat, history):
        chat.record(latest_exchange(history), "the same run")


class RecallsWhatIsSeen(Loop):
    def prompt(self, chat, history):
        return super().prompt(chat, history) + chat.memory.context(history[-1].text)


class KeepsOneUser(Loop):
    def chat(self, step):
        return self.adapter.chat({"user_id": "team"}, step.conversation)


class PastesRawHits(Loop):
    def prompt(self, chat, history):
        hits = [hit.text for hit in chat.memory.recall(history[-1].text)]
        return "\n".join([self.markers[0], *hits, self.markers[1]])


@pytest.mark.parametrize(
    ("faulty", "test", "arguments"),
    [
        (SavesTheRecall, "test_a_new_agent_recalls_and_saves_no_recall", ["run"]),
        (RecordsTheWholeHistory, "test_each_turn_is_stored_once", ["run"]),
        (RecordsTheWholeHistory, "test_a_replay_stores_nothing", []),
        (TakesRepeatsForReplays, "test_a_real_repeat_is_kept", []),
        (RecallsWhatIsSeen, "test_what_the_model_sees_is_not_recalled", []),
        (KeepsOneUser, "test_concurrent_users_see_only_their_own", ["run"]),
        (PastesRawHits, "test_recalled_text_cannot_leave_its_block", []),
    ],
)
def test_a_faulty_adapter_is_caught(faulty, test, arguments, sqlite_url):
    suite = type("Suite", (AdapterConformance,), {"driver": faulty})()
    with pytest.raises(AssertionError):
        getattr(suite, test)(lambda: faulty(sqlite_url, recall_timeout=60), *arguments)


def test_a_feature_that_is_neither_driven_nor_declared_fails(sqlite_url):
    silent = type("Silent", (Loop,), {"lacks": {}})
    suite = type("Suite", (AdapterConformance,), {"driver": silent})()
    with pytest.raises(NotImplementedError, match="'stream'"):
        suite.test_each_turn_is_stored_once(lambda: silent(sqlite_url), "stream")
