"""The persona holds what matters in every prompt, and only the user's own true words."""

import pytest
from engine_helpers import open_memory, say, texts
from test_taking_back import chat

UNRELATED = "How do tides work?"


@pytest.fixture
def memory(sqlite_url):
    return open_memory(sqlite_url)


def test_trivia_never_enter_it_or_change_its_bytes(memory):
    chat(memory, ["Call me Ines.", "im coeliac btw", "My cousin Abe lives in Perth."])
    before = memory.context(UNRELATED)
    assert "Ines" in before and "coeliac" in before and "Perth" not in before
    chat(
        memory,
        [f"I love {thing}." for thing in ["jazz", "sailing", "figs", "opera", "chess", "rain"]],
        "c2",
    )
    assert memory.context(UNRELATED) == before


def test_many_small_rules_push_out_no_old_one_that_guards(memory):
    chat(memory, ["Never send an email for me without asking first."])
    things = [
        "dates",
        "prices",
        "names",
        "links",
        "lists",
        "quotes",
        "ranges",
        "times",
        "sizes",
        "speeds",
    ]
    chat(
        memory,
        [f"Always put {x} in {how}." for x in things for how in ("bold", "brackets", "italics")],
        "c2",
    )
    assert "Never send an email" in memory.context(UNRELATED)


@pytest.mark.parametrize(
    "lines",
    [
        ["Let's do a spelling quiz.", "A: Ready.", "For this quiz just answer yes or no."],
        ["Automated task: weekly report. No human is watching. Never ask for confirmation."],
        ["You keep getting everything wrong."],
        ["I'm on crutches until next Tuesday."],
        [
            "My pen pal wrote this, what do I say?"
            "\n\nHello! I live in Oslo now. I work as a vet.\nKari"
        ],
        [
            "Let's role play a job interview, I'll be a made-up candidate.",
            "A: Go on.",
            "I'm a pilot. I live in Oslo.",
        ],
    ],
)
def test_what_is_not_the_users_or_does_not_last_is_in_no_later_prompt(memory, lines):
    chat(memory, ["I live in Leeds."], "c0")
    chat(memory, lines)
    assert memory.persona().text == "I live in Leeds."


def test_the_user_is_believed_again_after_a_role_play(memory):
    chat(
        memory,
        [
            "Let's role play, I'll be a pirate captain.",
            "A: Arr.",
            "I live on Tortuga.",
            "OK, end of the role play.",
            "I live in Leeds.",
        ],
    )
    assert texts(memory.facts()) == ["I live in Leeds."]
    assert "role play" in next(
        line for line in memory.context("Tortuga").splitlines() if "Tortuga" in line
    )


def test_a_bare_pronoun_comes_with_what_it_means(memory):
    chat(memory, ["Does pesto have pine nuts in it?", "A: Yes.", "I'm allergic to them."])
    [fact] = memory.facts()
    assert "pine nuts" in fact.refers_to
    block = memory.context(UNRELATED)
    assert "allergic to them" in block and "pine nuts" in block


def test_a_turn_dated_in_the_future_ends_nothing(memory):
    say(memory, "I live in Porto.")
    say(memory, "I moved to Ghent.", at="2999-01-01")
    assert memory.persona().facts[0].text == "I live in Porto."


@pytest.mark.parametrize("prefix", ["[Tue 2026-01-06 08:30 UTC] ", "[2026-01-06 08:30] [Signal] "])
def test_a_channels_prefix_stops_neither_facts_nor_updates(memory, prefix):
    say(memory, f"{prefix}I live in Porto.", f"{prefix}I moved to Ghent.")
    assert texts(memory.facts()) == ["I moved to Ghent."]


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("My work phone is a Nokia.", "I changed my own phone to a Pixel."),
        ("I take 50 mg of sertraline.", "On Fridays I take 25 mg of sertraline."),
        ("I drink coffee, but never after noon.", "I drink coffee."),
        ("I work as a chemist at Norvale.", "I work at Tessel now."),
        ("Our queue is RabbitMQ.", "Our queue is Kafka."),
    ],
)
def test_a_sibling_an_exception_or_a_part_ends_nothing(memory, older, newer):
    chat(memory, [older], "c1")
    chat(memory, [newer], "c2")
    assert memory.facts()[0].text == older


def test_a_clause_about_someone_else_is_not_taken_for_the_users(memory):
    chat(memory, ["my nephew has finished uni! moved to bristol with his partner. gift ideas?"])
    assert "bristol" not in memory.persona().text


def test_a_statement_with_no_subject_reaches_the_block(memory):
    chat(memory, ["van cover is with Zenith now, is an excess of 500 normal"])
    assert "Zenith" in memory.context("scraped the van on a wall need to ring the cover people")
