"""What the prompt block shows, and what it leaves out."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from engine_helpers import open_memory, texts

from integrations_common import InvalidInput, Persona, Turn
from memwell.layers import cached

NOW = datetime(2025, 6, 20, 15, tzinfo=UTC)
OTHER_CHATS = [
    ["how do i get candle wax out of a rug", "A: Iron it through brown paper."],
    ["convert 14 stone to kilos", "A: About 88.9 kg."],
    ["Why do cats knead blankets?", "A: It is a habit from nursing."],
    ["write a limerick about a forgetful heron", "A: A heron who stood in the Dee..."],
    ["is it ok to refreeze bread", "A: Yes, though it dries out a little."],
    ["What causes the northern lights?", "A: Charged particles from the sun."],
]


@pytest.fixture
def memory(sqlite_url):
    memory = open_memory(sqlite_url)
    for days, lines in enumerate(OTHER_CHATS, 50):
        chat(memory, days, *lines)
    return memory


def chat(memory, days_ago, *lines, **more):
    """Record one conversation. A line is the user's, unless it starts with "A: "."""
    start, name = NOW - timedelta(days=days_ago), f"c{len(memory.conversations())}"
    turns = [
        Turn(
            "assistant" if line.startswith("A: ") else "user",
            line.removeprefix("A: "),
            f"t{place}",
            at=start + timedelta(seconds=20 * place),
            **more,
        )
        for place, line in enumerate(lines)
    ]
    memory.record(turns, name)
    memory.flush()
    return name


def recalled(memory, query, **options):
    """Return the block without its persona."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cached.Layers, "persona", lambda *_: Persona())
        return memory.context(query, **{"now": NOW, **options})


@pytest.mark.parametrize(
    ("older", "later", "query"),
    [
        ("pharmacy gave me sertraline, 50 mg", "gp upped the sertraline to 100", "pharmacy"),
        ("big fan of Elena Ferrante novels", "honestly ive gone off Ferrante lately", "novels"),
        ("the offsite is on 3 May in Bruges", "offsite got pushed to the 17th", "Bruges"),
    ],
)
def test_a_statement_comes_with_the_later_one_on_its_subject(memory, older, later, query):
    chat(memory, 200, older)
    chat(memory, 20, later)
    block = recalled(memory, query, limit=1)
    assert later in block
    assert older not in block or block.index(older) < block.index(later)
    assert "heron" not in block


def test_a_correction_in_the_next_turn_is_shown(memory):
    chat(memory, 30, "the gate code at the depot is 4471", "A: Got it.", "oops 4417")
    assert "4417" in recalled(memory, "depot gate code", limit=1)


def test_a_persona_line_brings_later_news_into_an_unrelated_prompt(memory, monkeypatch):
    fact = memory.remember("I take 50 mg of sertraline.", at=NOW - timedelta(days=99))
    chat(memory, 9, "can i drink wine now the gp raised my sertraline to 100?")
    monkeypatch.setattr(cached.Layers, "persona", lambda *_: Persona((fact,)))
    block = memory.context("Explain how a gearbox works.", now=NOW)
    assert block.index("50 mg") < block.index("to 100")
    assert "wax" not in block


def test_a_question_on_a_persona_line_s_subject_stays_out_of_other_prompts(memory):
    memory.pin(memory.remember("I work in data analysis.", at=NOW - timedelta(days=99)).id)
    chat(memory, 9, "Do many people work in data analysis?")
    block = memory.context("Explain how a gearbox works.", now=NOW)
    assert ("I work in" in block, "many people" in block) == (True, False)


def test_another_speaker_s_words_update_nothing(memory):
    chat(memory, 200, "the offsite is on 3 May in Bruges", speaker="Ana")
    chat(memory, 20, "offsite got pushed to the 17th", speaker="Bo")
    assert "17th" not in recalled(memory, "Bruges", limit=1)


def test_a_link_never_leaves_the_reader_s_namespace(sqlite_url):
    home, work = (open_memory(sqlite_url, namespace=name) for name in ("home", "work"))
    chat(home, 200, "the offsite is on 3 May in Bruges")
    chat(work, 20, "offsite got pushed to the 17th")
    assert "17th" not in recalled(home, "Bruges", limit=1)
    assert "17th" in recalled(open_memory(sqlite_url), "Bruges", limit=1)


def test_a_second_hop_follows_a_name(memory):
    chat(memory, 90, "my sister got engaged to Tobias")
    chat(memory, 40, "apparently Tobias restores pipe organs")
    assert "pipe organs" in recalled(memory, "who is my sister engaged to", limit=1)


def test_a_short_answer_comes_with_its_question_under_one_date(memory):
    chat(memory, 30, "help me plan a party", "A: Gladly. How many guests will come?", "about 45")
    lines = recalled(memory, "45", limit=1).splitlines()[2:-1]
    assert lines == [
        "- [2025-05-21] assistant: Gladly. How many guests will come?",
        "  user: about 45",
    ]


def test_a_pronoun_comes_with_what_it_stands_for(memory):
    chat(memory, 30, "does pesto have pine nuts in", "A: Usually.", "ugh those give me hives")
    assert "pine nuts" in recalled(memory, "hives", limit=1)


def test_a_problem_comes_with_how_it_ended(memory):
    chat(
        memory,
        30,
        "dishwasher shows E24 and wont drain",
        "A: Clean the filter first.",
        "did that, no luck",
        "A: Then check the hose for a kink.",
        "yep that fixed it",
    )
    block = recalled(memory, "dishwasher is showing E24 again", limit=1)
    assert block.index("E24") < block.index("kink") < block.index("that fixed it")


def test_a_short_chat_comes_with_all_that_the_user_went_on_to_say(memory):
    chat(
        memory,
        30,
        "boiler keeps losing pressure",
        "A: Look for a drip under the radiators.",
        "nah it was a split expansion vessel",
        "A: Glad you found it.",
        "cheers",
    )
    block = recalled(memory, "boiler pressure is low again", limit=1)
    assert ("expansion vessel" in block, "cheers" in block) == (True, False)


def test_a_fact_is_found_however_small_a_part_of_its_turn_it_is(memory):
    task = "Anyway, write a haiku about autumn rain, then translate it into French and Spanish."
    chat(memory, 30, f"I drive a 2016 Skoda Octavia. {task}")
    assert "Octavia" in recalled(memory, "which wiper blades fit my car")
    [fact] = memory.facts()
    memory.forget(fact.id)
    assert "Octavia" not in recalled(memory, "which wiper blades fit my car")


def test_yesterday_counts_from_when_the_question_is_asked(memory):
    chat(memory, 8, "how long should i proof focaccia", "A: Overnight in the fridge.")
    chat(memory, 1, "best way to sharpen a chisel?", "A: Use a whetstone at 25 degrees.")
    asked = "what were we discussing yesterday"
    block = recalled(memory, asked)
    assert ("chisel" in block, "whetstone" in block, "focaccia" in block) == (True, True, False)
    assert "focaccia" in memory.recall(asked, now=NOW - timedelta(days=7))[0].text
    assert memory.recall(asked) == memory.search(asked, now=NOW + timedelta(days=3)) == []
    assert "chisel" in recalled(memory, "where did we leave off last time?")


def test_yesterday_is_the_asker_s_own_day(memory):
    chat(memory, 0, "best way to sharpen a chisel?")  # already the 21st in Auckland
    auckland = datetime(2025, 6, 22, 9, tzinfo=timezone(timedelta(hours=12)))
    assert "chisel" in memory.recall("what did we talk about yesterday", now=auckland)[0].text
    with pytest.raises(InvalidInput, match="`now` is a datetime"):
        memory.context("chisel", now="today")


def test_a_turn_dated_in_the_future_outranks_nothing(memory):
    chat(memory, -9000, "parked the van in bay 12")
    chat(memory, 2, "parked the van in bay 31")
    assert "31" in memory.recall("which bay is the van parked in", now=NOW)[0].text
    lines = recalled(memory, "which bay is the van parked in").splitlines()[2:-1]
    assert lines[-1] == "- [2025-06-18] user: parked the van in bay 31"
    assert "2050" not in "".join(lines)


@pytest.mark.parametrize("given", ["exclude", "conversation_id"])
def test_a_vague_follow_up_is_recalled_with_the_turn_before(memory, given):
    chat(memory, 90, "router keeps dropping wifi", "A: Switch the router to channel 11.")
    name = chat(memory, 0, "wifi is dropping again", "A: Since when?", "ok and then what")
    options = {"conversation_id": name} if given != "exclude" else {"exclude": memory.history(name)}
    assert "channel 11" in recalled(memory, "ok and then what", **options)
    assert "channel 11" not in recalled(memory, "ok and then what")
    assert "channel 11" not in recalled(memory, "Why do cats purr?", **options)


def test_a_timer_s_flood_buries_nothing(memory):
    chat(memory, 30, "i need to renew the parking permit", "A: I put it in your reminders.")
    polls = []
    for number in range(150):
        at = NOW - timedelta(hours=number)
        polls += [
            Turn("user", f"[cron {at:%F %H:%M}] Go through my reminders.", f"u{number}", at=at),
            Turn("assistant", "No reminders are pending.", f"a{number}", at=at),
        ]
    memory.record(polls, "cron")
    memory.flush()
    block = recalled(memory, "what reminders do i have")
    assert "parking permit" in block
    assert block.count("cron") <= 1 and block.count("pending") <= 1
    assert "I put it in your reminders." in texts(memory.recall("what reminders do i have"))
    assert len(memory.recall("pending reminders", limit=40)) == 40


def test_earlier_askings_and_denials_give_way_to_the_answer(memory):
    asked = [
        ("whats my blood type", "A: I don't have your blood type on record."),
        ("Do you remember my blood type?", "A: You haven't told me your blood type."),
        ("which blood type am i?", "A: Sorry, I do not know your blood type."),
    ]
    for days in range(12):
        chat(memory, 200 - days, *asked[days % 3])
    chat(memory, 100, "donor card says im O negative")
    assert "O negative" in memory.recall("whats my blood type")[0].text
    block = recalled(memory, "whats my blood type")
    assert ("O negative" in block, "blood type" in block) == (True, False)


def test_an_earlier_asking_that_was_answered_gives_its_answer(memory):
    chat(memory, 40, "what size are the wiper blades?", "A: 24 and 16 inches.")
    assert memory.recall("what size are the wiper blades?")[0].text == "24 and 16 inches."
    block = recalled(memory, "what size are the wiper blades?")
    assert block.index("wiper") < block.index("24 and 16")


def test_the_block_is_not_padded(memory):
    chat(memory, 30, "the spare key is under the blue pot", "A: Noted.", "thanks, bye for now")
    assert recalled(memory, "where is the spare key").splitlines()[2:-1] == [
        "- [2025-05-21] user: the spare key is under the blue pot"
    ]


def test_a_new_task_gets_what_the_user_said_of_themselves_and_no_old_task(memory):
    chat(memory, 30, "write me a punchy slogan for a dog grooming van", "A: Paws on wheels!")
    chat(memory, 20, "i never eat dairy", "A: Understood.")
    block = recalled(memory, "write me a dinner menu for saturday")
    assert ("dairy" in block, "slogan" in block, "limerick" in block) == (True, False, False)


@pytest.mark.parametrize(
    ("told", "corrected", "is_shown"),
    [
        ("I'm allergic to sesame. Find a place for a team dinner on the 18th", "sorry the 19th", 0),
        ("I take 10 mg of ramipril daily. Find a place for a team dinner", "sorry, 20 mg", 1),
    ],
)
def test_a_corrected_figure_follows_only_a_persona_line_with_one(memory, told, corrected, is_shown):
    chat(memory, 9, told, corrected)
    block = memory.context("Write a haiku about fog", now=NOW)
    assert told.partition(".")[0] in block
    assert (corrected in block) == is_shown
