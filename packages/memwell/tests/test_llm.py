import json
import threading

import pytest
from engine_helpers import everything, open_memory, say, texts
from stand_ins.openai import OpenAIStandIn

from integrations_common.testing.fixtures import eventually
from memwell.background.llm import client

OBOE = "I play the oboe."
faults = pytest.mark.expects_faults


def answering(facts=lambda data: {"facts": []}, title="", points=()):
    def answer(messages):
        task, data = messages[0]["content"], json.loads(messages[1]["content"])
        if "not_lasting" in task:
            reply = facts(data)
        elif "titles" in task:
            reply = {"titles": [{"number": scene["number"], "title": title} for scene in data]}
        else:
            reply = {"points": list(points)}
        return f"<think>{{hmm}}</think>```json\n{json.dumps(reply)}\n```"

    return answer


def quote(words, **more):
    return {"turn": 0, "quote": words, "category": "identity", **more}


@pytest.fixture
def llm(monkeypatch):
    with OpenAIStandIn(answering()) as service:
        monkeypatch.setenv("MEMWELL_LLM_URL", service.url)
        monkeypatch.setenv("MEMWELL_LLM_MODEL", "mock")
        yield service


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


def test_it_adds_only_what_the_turn_says(llm, url):
    memory = open_memory(url)
    found = [quote("can you  guess"), quote("I am a dentist"), quote("guess", turn=9)]
    llm.answer = answering(lambda data: {"facts": found})
    say(memory, "Hello. Can you guess what comes next?")
    assert texts(memory.facts()) == ["Can you guess what comes next?"]


def test_it_can_take_back_a_fact_but_not_the_turn(llm, url):
    memory = open_memory(url)
    say(memory, "I live in Porto.")
    llm.answer = answering(lambda data: {"facts": [], "not_lasting": [0, 7]})
    say(memory, "I live in Narnia.")
    assert texts(memory.facts()) == ["I live in Porto."]
    assert len(memory.history("c1")) == 2


def test_it_can_supersede_only_the_same_speakers_older_facts(llm, url):
    def replacing_all(data):
        numbers = [known["number"] for known in data["known"]]
        return {"facts": [quote("I keep bees", replaces=[*numbers, 99])]}

    memory = open_memory(url)
    say(memory, OBOE)
    say(memory, "I work as a baker.", speaker="Sam")
    llm.answer = answering(replacing_all)
    say(memory, "I keep bees.")
    assert texts(memory.facts()) == ["I work as a baker.", "I keep bees."]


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
