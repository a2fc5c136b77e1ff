"""What the LLM can change in a user's facts, and what it cannot."""

import json

import pytest
from engine_helpers import open_memory, say, texts
from llm_helpers import OBOE, answering, is_trial, quote

from integrations_common import Turn
from memwell.background.llm import questions

PORTO, GHENT, BEES = "I live in Porto.", "I moved to Ghent.", "I keep bees."
ALLERGY = "I am allergic to walnuts."
SECRET = "Off the record: my ferret is called Zquilbert."


def ids(items):
    return [item["id"] for item in items]


def replacing_all(words):
    return lambda data: {"facts": [quote(words, replaces=[*ids(data["known"]), "K99"])]}


def doubting_all(data):
    return {"not_lasting": [*(id for turn in data["turns"] for id in ids(turn["kept"])), "F99"]}


def statuses(memory):
    found = memory.facts(include_superseded=True, include_withheld=True)
    return {fact.text: fact.status for fact in found}


def test_it_adds_only_what_the_turn_says(llm, url):
    memory = open_memory(url)
    found = [quote("can you  guess", kind="rule"), quote("I am a dentist"), quote("guess", turn=9)]
    llm.answer = answering(lambda data: {"facts": found})
    say(memory, "Hello. Can you guess what comes next?")
    assert texts(memory.facts()) == ["Can you guess what comes next?"]
    assert not memory.persona()


def test_it_sees_the_turn_before_and_its_fact_can_reach_the_persona(llm, url):
    def reading(data):
        is_asked = data["turns"][0]["before"] == "Which units?"
        return {"facts": [quote("Furlongs", kind="rule")] * is_asked}

    memory, llm.answer = open_memory(url), answering(reading)
    say(memory, "Which units?", role="assistant")
    say(memory, "Furlongs, then.")
    assert [(f.text, f.category) for f in memory.persona().facts] == [
        ("Furlongs, then.", "instruction")
    ]


def test_it_adds_nothing_from_a_role_play(llm, sqlite_url):
    memory = open_memory(sqlite_url)
    say(memory, "Let's role play. I'll be a pirate, and you are the harbour master.")
    llm.answer = answering(lambda data: {"facts": [quote("I live on a ship", kind="home")]})
    say(memory, "I live on a ship.")
    assert memory.facts() == []


def test_it_can_demote_a_fact_but_not_the_turn_or_an_allergy(llm, url):
    memory = open_memory(url)
    say(memory, PORTO)
    llm.answer = answering(doubting_all)
    say(memory, ALLERGY, "I live in Narnia.")
    assert statuses(memory) == {PORTO: "holds", ALLERGY: "holds", "I live in Narnia.": "demoted"}
    assert len(memory.history("c1")) == 3


def test_it_can_end_only_the_same_speakers_older_facts(llm, url):
    memory = open_memory(url)
    say(memory, OBOE, ALLERGY)
    say(memory, "I work as a baker.", speaker="Sam")
    llm.answer = answering(replacing_all(BEES))
    say(memory, BEES)
    assert texts(memory.facts()) == [ALLERGY, "I work as a baker.", BEES]


def test_an_ending_by_a_fact_that_it_added_goes_with_that_fact(llm, sqlite_url):
    memory = open_memory(sqlite_url)
    say(memory, OBOE)
    llm.answer = answering(replacing_all("Sold"))
    say(memory, "Sold, at last!")
    memory.flush()
    (sold,) = memory.facts()
    memory.forget(sold.id)
    assert texts(memory.facts()) == [OBOE]


def test_an_ending_needs_a_second_answer(llm, sqlite_url):
    memory = open_memory(sqlite_url)
    say(memory, OBOE)
    llm.answer = answering(replacing_all(BEES), both_hold=True)
    say(memory, BEES)
    assert texts(memory.facts()) == [OBOE, BEES]


def test_both_hold_lifts_an_ending_and_a_later_statement_still_counts(llm, url):
    memory = open_memory(url)
    llm.answer = answering(lambda data: {"both_hold": ids(data["endings"])})
    say(memory, PORTO, GHENT)
    memory.flush()
    assert any(f'"old": "{PORTO}"' in body["messages"][1]["content"] for body in llm.requests)
    assert statuses(memory) == {PORTO: "holds", GHENT: "holds"}
    llm.answer = answering()
    say(memory, "Forget what I said about living in Porto.")
    assert statuses(memory)[PORTO] == "withheld"


@pytest.mark.expects_faults
@pytest.mark.parametrize("correct", ["pin", "reinstate"])
def test_it_never_overrides_a_correction(llm, sqlite_url, correct):
    memory, llm.down = open_memory(sqlite_url), True
    say(memory, OBOE)
    getattr(memory, correct)(memory.facts()[0].id)
    llm.answer, llm.down = answering(doubting_all), False
    memory.flush()
    assert any(OBOE in str(body) and "kept" in str(body) for body in llm.requests)
    llm.answer = answering(replacing_all(BEES))
    say(memory, BEES)
    assert texts(memory.facts()) == [OBOE, BEES]


@pytest.mark.parametrize(
    "chat", [[SECRET, "Zquilbert is a fine name for a ferret."], [OBOE, "Nice.", "Just kidding."]]
)
@pytest.mark.parametrize("taken_back", [True, False])
def test_it_lifts_a_wrong_withholding_with_its_echoes(llm, url, chat, taken_back):
    memory, llm.answer = open_memory(url), answering(taken_back=taken_back)
    memory.record(map(Turn, ["user", "assistant", "user"], chat))
    memory.flush()
    memory.flush()  # a fact that holds again is compared with the others
    ((text, status),) = statuses(memory).items()
    assert status == ("withheld" if taken_back else "holds")
    recalled = " ".join(texts(memory.recall(" ".join(chat))))
    assert (text in recalled) != taken_back
    assert ("fine name" in recalled) == (chat[0] == SECRET and not taken_back)


@pytest.mark.expects_faults
def test_what_a_person_withheld_stays_withheld(llm, sqlite_url):
    memory, llm.down = open_memory(sqlite_url), True
    say(memory, SECRET)
    (fact,) = memory.facts(include_withheld=True)
    memory.withhold(fact.id)
    llm.answer, llm.down = answering(taken_back=False), False
    memory.flush()
    assert memory.backend.waiting() == memory.facts() == []


def test_withheld_words_are_sent_only_for_their_own_check(llm, sqlite_url):
    memory = open_memory(sqlite_url)
    llm.answer = answering(lambda data: {"facts": [quote("my ferret")]})
    say(memory, SECRET, flush=False)
    say(memory, "Zquilbert is a fine name for a ferret.", role="assistant", flush=False)
    say(memory, OBOE, *(f"Check shelf {n}." for n in range(20)))
    tasks = [(body["messages"][0]["content"], "Zquilbert" in str(body)) for body in llm.requests]
    assert {task.startswith(questions.TAKES_BACK) for task, has_it in tasks if has_it} == {True}
    assert any("Summarise" in task for task, _ in tasks) and any("titles" in t for t, _ in tasks)
    assert texts(memory.facts()) == [OBOE]


@pytest.mark.parametrize("yes_or_no", [True, False])
def test_a_model_that_always_says_the_same_reveals_nothing(llm, sqlite_url, yes_or_no):
    answer = answering()
    llm.answer = lambda messages: (
        json.dumps({"answer": yes_or_no}) if '"hidden"' in str(messages) else answer(messages)
    )
    memory = open_memory(sqlite_url)
    say(memory, SECRET)
    assert set(statuses(memory).values()) == {"withheld"}


@pytest.mark.expects_faults
@pytest.mark.parametrize("in_the_trial", [{"not_lasting": ["F0"]}, {"facts": [quote(", ")]}])
def test_a_model_that_fails_the_trial_changes_nothing(llm, sqlite_url, caplog, in_the_trial):
    answer = answering()

    def careless(messages):
        if not messages[0]["content"].startswith(questions.REVIEW):
            return answer(messages)
        data = json.loads(messages[1]["content"])
        return json.dumps({"facts": [], **(in_the_trial if is_trial(data) else doubting_all(data))})

    memory, llm.answer = open_memory(sqlite_url), careless
    say(memory, OBOE)
    assert (texts(memory.facts()), memory.backend.waiting()) == ([OBOE], [])
    assert "too weak to check facts" in caplog.text
