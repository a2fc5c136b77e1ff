import threading

import pytest
from engine_helpers import everything, open_memory, say, texts
from llm_helpers import OBOE, answering, quote

from integrations_common.testing.fixtures import eventually
from memwell.background.llm import client

faults = pytest.mark.expects_faults


def test_the_stand_in_speaks_what_the_vendors_client_does(llm):
    from openai import OpenAI

    llm.answer = lambda messages: messages[0]["content"].upper()
    with OpenAI(base_url=llm.url, api_key="none") as vendor:
        chat = vendor.chat.completions.create(
            model="m", messages=[{"role": "user", "content": "a"}]
        )
        vectors = vendor.embeddings.create(model="m", input=["a", "b"], encoding_format="float")
    assert chat.choices[0].message.content == "A"
    assert [len(item.embedding) for item in vectors.data] == [64, 64]


def test_titles_and_summaries_must_be_supported_and_go_with_a_forget(llm, url):
    points = ["Shelf 3 of Zquilbert was checked.", "Shelf 999 was checked.", "Dragons ate Paris."]
    llm.answer = answering(title="Zquilbert the ferret", points=points)
    memory = open_memory(url)
    say(memory, "My ferret is called Zquilbert.", *(f"Check shelf {n}." for n in range(25)))
    assert "Zquilbert the ferret" in [scene.title for scene in memory.scenes()]
    block = memory.compaction("c1", budget=2000).text
    assert [point for point in points if point in block] == points[:1]
    llm.answer = answering(points=["Shelf 3 was checked."])
    memory.forget(memory.facts()[0].id)
    assert "Zquilbert" not in everything(memory, "Zquilbert")
    memory.flush()
    assert "Shelf 3 was checked." in memory.compaction("c1", budget=2000).text


@faults
def test_failures_are_logged_and_retried_while_the_built_in_result_stands(
    llm, url, caplog, monkeypatch
):
    monkeypatch.setattr(client, "_SECONDS", 0.2)
    memory, never = open_memory(url), threading.Event()
    llm.answer = lambda messages: never.wait(2) or "too late"
    say(memory, OBOE)
    assert "did not answer within" in caplog.text
    monkeypatch.setattr(client, "_SECONDS", 60)
    llm.answer = lambda messages: '{"facts": [{"quo'
    memory.flush()
    eventually(lambda: "did not answer with the JSON" in caplog.text)
    assert texts(memory.recall("oboe")) == texts(memory.facts()) == [OBOE]
    assert memory.backend.status()["waiting_for_llm"] == 1
    llm.answer = answering(lambda data: {"facts": [quote(OBOE)]})
    memory.flush()
    assert (texts(memory.facts()), memory.backend.waiting()) == ([OBOE], [])


@faults
def test_endless_nonsense_does_not_block_later_turns(llm, sqlite_url):
    llm.answer = lambda messages: "As a language model..."
    memory = open_memory(sqlite_url)
    say(memory, OBOE)
    eventually(lambda: memory.flush() or not memory.backend.waiting())
    assert texts(memory.facts()) == [OBOE]


def test_only_flush_waits_for_it(llm, url):
    go_on, answer = threading.Event(), llm.answer
    llm.answer = lambda messages: go_on.wait(60) and answer(messages)
    memory = open_memory(url)
    say(memory, OBOE, flush=False)
    eventually(lambda: llm.requests)
    say(memory, "I keep bees.", flush=False)
    assert "oboe" in memory.context("oboe")
    eventually(lambda: len(memory.facts()) == 2)
    go_on.set()
    memory.flush()
    assert memory.backend.waiting() == []


def test_content_may_be_a_list_of_parts(llm, sqlite_url):
    answer, thought = answering(lambda data: {"facts": [quote("guess")]}), "{Hm}"
    llm.answer = lambda messages: [
        {"type": "thinking", "thinking": [{"type": "text", "text": thought}]},
        {"type": "text", "text": answer(messages)},
    ]
    memory = open_memory(sqlite_url)
    say(memory, "Can you guess?")
    assert texts(memory.facts()) == ["Can you guess?"]


def test_a_service_that_takes_no_schema_is_asked_without_one(llm, sqlite_url):
    chat = llm.chat
    llm.chat = lambda body: (400, {}) if "response_format" in body else chat(body)
    memory = open_memory(sqlite_url)
    say(memory, OBOE)
    assert memory.backend.waiting() == []
    assert sum("response_format" in body for body in llm.requests) == 1


@faults
def test_a_wrong_key_reported_as_400_costs_no_turn(llm, sqlite_url, caplog):
    llm.failure = (400, [{"error": {"code": 400, "message": "API key not valid."}}], {})
    llm.answer = answering(lambda data: {"facts": [quote("guess")]})
    memory = open_memory(sqlite_url)
    say(memory, "Can you guess?")
    for _ in range(12):
        memory.flush()
    assert "API key not valid" in caplog.text
    llm.failure = None
    eventually(lambda: memory.flush() or texts(memory.facts()) == ["Can you guess?"])


@faults
def test_a_turn_that_the_service_refuses_costs_no_other(llm, sqlite_url):
    answer = answering(lambda data: {"facts": [quote("guess")]})
    llm.answer = lambda messages: 400 if '"text": "Poison' in str(messages) else answer(messages)
    memory = open_memory(sqlite_url)
    say(memory, "Poison?", "Can you guess?")
    eventually(lambda: memory.flush() or texts(memory.facts()) == ["Can you guess?"])


@pytest.mark.parametrize("sentence", ["I own lamp {}. ", "我有{}盏灯。", "\x01\x02 {} "])
def test_every_prompt_leaves_room_in_a_window_of_4096_tokens(llm, sqlite_url, sentence):
    long = "".join(sentence.format(number) for number in range(8)) + sentence[:3] * 1200
    memory = open_memory(sqlite_url)
    say(memory, *[f"{n} {long}" for n in range(3)], speaker="名" * 500)
    say(memory, *[f"Step {n}: {long}" for n in range(17)], role="assistant")
    assert memory.backend.waiting() == []
    prompts = ["".join(each["content"] for each in body["messages"]) for body in llm.requests]
    assert any("Summarise" in prompt for prompt in prompts)
    assert max(len(prompt.encode()) for prompt in prompts) <= 3 * 3000


def test_a_copied_message_is_no_title(llm, sqlite_url):
    question = "What is a good pasta shape for pesto?"
    memory, llm.answer = open_memory(sqlite_url), answering(title=question)
    say(memory, question)
    assert any("titles" in str(body) for body in llm.requests)
    assert [scene.title == question for scene in memory.scenes()] == [False]
