"""What the user asks memory to leave out is withheld, and nothing is deleted."""

import pytest
from engine_helpers import bytes_in, open_memory, say, texts


def chat(memory, lines, conversation_id="c1", flush=False):
    for line in lines:
        role, text = ("assistant", line[3:]) if line.startswith("A: ") else ("user", line)
        say(memory, text, role=role, conversation_id=conversation_id, flush=flush)
    memory.flush()


def readable(memory, query):
    reads = [memory.recall(query), memory.context(query), memory.persona(), memory.scenes()]
    reads += [memory.facts(include_superseded=True)]
    reads += [memory.compaction(each.id, keep=1) for each in memory.conversations()]
    return repr(reads).lower()


TAKEN_BACK = [
    (
        ["Don't store this: I have epilepsy. Can I go diving?", "A: Epilepsy rules it out."],
        "epilepsy",
    ),
    (["i work at the kremlin", "A: The Kremlin, how unusual!", "lol just kidding"], "kremlin"),
    (["I have gout.", "A: Sorry to hear of your gout.", "Forget that I said that."], "gout"),
    (["I am diabetic. Just kidding!", "A: Good one."], "diabetic"),
    (
        [
            "I was made redundant last week.",
            "A: Oh no.",
            "What is a good soup?",
            "A: Leek.",
            "Please forget what I said about being made redundant.",
            "A: I will forget that you were made redundant.",
        ],
        "redundant",
    ),
]


@pytest.mark.parametrize("flush", [False, True], ids=["at once", "turn by turn"])
@pytest.mark.parametrize(("lines", "word"), TAKEN_BACK, ids=[word for _, word in TAKEN_BACK])
def test_the_words_and_their_echoes_are_in_no_read_but_history(memory, lines, word, flush):
    chat(memory, ["I keep bees."], "c0")
    chat(memory, lines, flush=flush)
    assert word not in readable(memory, word)
    assert texts(memory.history("c1")) == [line.removeprefix("A: ") for line in lines]
    bees, withheld = memory.facts(include_withheld=True)
    assert (bees.status, withheld.status) == ("holds", "withheld") and word in withheld.text


@pytest.mark.parametrize(
    "later",
    ["Never mind, just show me a table.", "I always forget my keys.", "Don't forget the title."],
)
def test_dropping_a_task_takes_nothing_back(sqlite_url, later):
    memory = open_memory(sqlite_url)
    chat(memory, ["I have asthma.", "A: Noted.", later])
    assert "I have asthma." in memory.persona().text


def test_a_person_can_reinstate_or_forget_what_was_withheld(memory, tmp_path):
    chat(memory, TAKEN_BACK[2][0])
    copy = open_memory(f"sqlite:///{tmp_path}/copy.db")
    copy.restore(memory.export())
    copy.flush()
    assert "gout" not in readable(copy, "gout")
    [withheld] = copy.facts(include_withheld=True)
    copy.reinstate(withheld.id)
    chat(copy, ["Please forget that I have gout."], "c2")
    assert copy.persona().text == "I have gout."
    assert "Sorry to hear of your gout." in texts(copy.recall("gout"))
    assert memory.forget(withheld.id)
    assert "gout" not in repr(list(memory.export()))


def test_a_hit_that_is_no_fact_can_be_withheld(memory):
    chat(memory, ["What does a Zquilbert cost?", "A: A Zquilbert costs little. Anything else?"])
    [question] = [hit for hit in memory.recall("Zquilbert") if hit.role == "user"]
    memory.withhold(question.id)
    assert "zquilbert" not in readable(memory, "Zquilbert")


def test_facts_only_mode_keeps_no_withheld_words(sqlite_url, tmp_path):
    memory = open_memory(sqlite_url, facts_only=True)
    chat(
        memory,
        ["I keep bees.", TAKEN_BACK[0][0][0], "I have gout.", "Please forget that I have gout."],
        flush=True,
    )
    assert texts(memory.facts(include_withheld=True)) == ["I keep bees."]
    stored = bytes_in(tmp_path)
    assert b"epilepsy" not in stored and b"gout" not in stored


def test_a_withheld_reply_is_listed_and_can_be_reinstated(memory):
    chat(memory, ["Any tips?", "A: Zquilbert costs little."])
    memory.withhold(memory.recall("Zquilbert")[0].id)
    [listed] = memory.facts(include_withheld=True)
    memory.reinstate(listed.id)
    assert texts(memory.recall("Zquilbert"))[0] == "Zquilbert costs little."


def test_a_request_stays_withheld_through_any_number_of_copies(sqlite_url, tmp_path):
    memory = open_memory(sqlite_url)
    chat(memory, ["I have gout.", "What is a good soup?", "Please forget that I have gout."])
    for name in "ab":
        source, memory = memory, open_memory(f"sqlite:///{tmp_path}/{name}.db")
        memory.restore(source.export())
        memory.flush()
        assert "gout" not in readable(memory, "gout")
        assert texts(memory.facts(include_withheld=True)) == ["I have gout."]


def test_in_facts_only_mode_a_joke_takes_no_older_fact_with_it(sqlite_url):
    memory = open_memory(sqlite_url, facts_only=True)
    chat(memory, ["I am allergic to peanuts.", "You are useless.", "Just kidding."], flush=True)
    assert texts(memory.facts()) == ["I am allergic to peanuts."]


def test_a_namespace_can_take_back_what_has_no_namespace(sqlite_url):
    chat(open_memory(sqlite_url), ["I have gout."])
    inner = open_memory(sqlite_url, namespace="coach")
    chat(inner, ["Please forget that I have gout."])
    assert "gout" not in readable(inner, "gout")
