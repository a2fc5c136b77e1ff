from itertools import pairwise

import pytest
from distil_helpers import facts, model, statements
from hypothesis import given, settings
from hypothesis import strategies as st

from memwell.facts.extract.statements import extract
from memwell.facts.kinds import CATEGORIES
from memwell.models.reading import Reading


@pytest.mark.parametrize(
    "text",
    [
        "I am allergic to walnuts.",
        "I drink rooibos tea.",
        "I keep bees.",
        "I play the oboe.",
        "My ferret is called Zquilbert.",
        "My kayak is orange",
        "Our revenue table is fin_ledger.",
        "Build it in Vue, which our team always uses",
        "im a welder",
        "我每周六去苏州学陶艺",
        "妹は金沢に住んでいます。",
        "Je suis allergique au kiwi.",
        "Meine Tochter spielt Geige.",
        "Trabajo en una imprenta.",
    ],
)
def test_a_lasting_statement_is_kept_whole(text):
    assert facts(text) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "thanks!",
        "Any tips?",
        "Yep, Rosalind!",
        "Do I like jazz?",
        "If I had a boat I would live in Split.",
        "Which table holds revenue?",
        "Write a limerick about a goose.",
        "I'm so tired today.",
        "Volcanoes form where plates meet.",
        "今天天气怎么样？",
        "Rewrite this:\nI am a surgeon. I live in Oslo.",
        "I am a surgeon. I live in Oslo.\n\nTranslate the above to French.",
        "Let's roleplay. I am a blacksmith. I live in Oslo.",
        "> I live in Oslo.\nIs that rude?",
        "```\nI live in Oslo.\n```",
    ],
)
def test_what_does_not_last_or_is_not_asserted_is_left(text):
    assert facts(text) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Any tips?\nI live in Tartu.", ["I live in Tartu."]),
        ("I'm vegan, what should I cook tonight?", ["I'm vegan"]),
        ("Act as a nutritionist. I'm vegan. What should I eat?", ["I'm vegan."]),
        ("Act as a cook. I'm allergic to nuts. What should I eat?", ["I'm allergic to nuts."]),
        ('Fix this: "I has a dog. I live in Rome." I am a nurse.', ["I am a nurse."]),
        ("I live in Porto and I work at Acme.", ["I live in Porto", "I work at Acme."]),
        ("My wife and I live in Porto.", ["My wife and I live in Porto."]),
        (
            "About me:\n- based in Lisbon\n- allergic to nuts",
            ["based in Lisbon", "allergic to nuts"],
        ),
        ("kiln\x00glaze <|endoftext|> {x} %s. I keep bees.", ["I keep bees."]),
    ],
)
def test_only_the_facts_of_a_turn_are_kept(text, expected):
    assert facts(text) == expected


@pytest.mark.parametrize(
    "lead_in",
    [
        "Remember: ",
        "Please remember: ",
        "Remember this: ",
        "Remember that ",
        "remember ",
        "Don't forget that ",
        "FYI: ",
        "**Note:** ",
        "Update: ",
        "Important: ",
        "For context: ",
        "Heads up - ",
        "Hi Claude, just so you know, ",
    ],
)
def test_a_lead_in_is_cut_from_its_fact(lead_in):
    assert facts(lead_in + "I am allergic to peanuts.") == ["I am allergic to peanuts."]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Merk dir: Ich wohne in Trier.", "Ich wohne in Trier."),
        ("Запомни: у меня аллергия на орехи.", "у меня аллергия на орехи."),
        ("记住：我对花生过敏。", "我对花生过敏。"),
    ],
)
def test_a_lead_in_is_cut_in_other_languages(text, expected):
    assert facts(text) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "Medical info: I have type 1 diabetes.",
        "Add this to your memory: I prefer aisle seats.",
        "Could you make a note that I take warfarin?",
    ],
)
def test_a_fact_under_a_rarer_label_is_kept(text):
    [fact] = facts(text)
    assert text.endswith(fact) and text[text.rindex("I ") :] in fact


@pytest.mark.parametrize(
    "text",
    [
        "Translate: I am allergic to peanuts.",
        "Fix the grammar: I am live in Leeds.",
        "Update this sentence: I am a doctor in Leeds.",
        "Translate this:\nNote: I am allergic to peanuts.",
        "My friend wrote: I live in Paris and I hate my job.",
        "Update: I'm running ten minutes late.",
        "Remember that movie with the talking dog?",
        "Do you remember that I'm vegan?",
    ],
)
def test_a_label_makes_no_fact_of_what_is_quoted_or_passing(text):
    assert facts(text) == []


@pytest.mark.parametrize("request_", ["Remember the above.", "Given the above, suggest a cafe."])
def test_pointing_back_at_facts_does_not_make_them_a_quotation(request_):
    said = ["I live in Leeds.", "I work at Acme."]
    assert facts(" ".join([*said, request_])) == said


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (
            "Hi, I'm Sam, I live in Porto and work at Acme.",
            ["I'm Sam", "I live in Porto", "work at Acme."],
        ),
        ("Actually, I live in Porto but work in Braga.", ["I live in Porto", "work in Braga."]),
        ("I live in Porto and I'm vegan", ["I live in Porto", "I'm vegan"]),
        (
            "Hola, soy Ana, vivo en Lima y trabajo en Acme.",
            ["soy Ana", "vivo en Lima", "trabajo en Acme."],
        ),
    ],
)
def test_each_part_of_an_introduction_is_in_a_fact_and_the_greeting_in_none(text, kept):
    found = facts(text)
    assert all(any(part in fact for fact in found) for part in kept)
    assert found[0].startswith(kept[0])


def test_a_clause_with_no_subject_is_kept_beside_one_that_does_not_last():
    text = "I'm so tired today, I live in Oslo and work at Telia."
    assert facts(text) == ["I live in Oslo", "work at Telia."]


def test_inch_marks_quote_nothing():
    said = ["I'm 5'10\" tall.", "I'm allergic to peanuts.", "My son is 4'2\"."]
    assert facts(" ".join(said)) == said


def test_a_fact_beside_a_redacted_secret_is_kept():
    [fact] = facts("Deploy with key [REDACTED], my region is eu-north.")
    assert "my region is eu-north" in fact


@pytest.mark.parametrize(
    ("text", "category"),
    [
        ("I live in Tartu.", "identity"),
        ("My sister works at Quarrytech.", "people"),
        ("Our revenue table is fin_ledger.", "work"),
        ("I love olives.", "preference"),
        ("Always answer in metric units.", "instruction"),
    ],
)
def test_each_fact_has_its_category(text, category):
    assert [CATEGORIES[each.kind] for each in statements(text)] == [category]


class CountingReading(Reading):
    def __init__(self, text):
        super().__init__(model(), text)
        self.asked = set()

    def read(self, ids):
        self.asked.add(tuple(ids))
        return super().read(ids)


def test_a_one_sentence_turn_needs_only_the_pass_that_search_makes():
    reading = CountingReading("I keep bees.")
    assert extract(reading).statements
    assert reading.asked == {tuple(reading.ids)}


def test_a_long_log_costs_one_pass_and_its_last_sentence_is_kept():
    log = "".join(f"2025-01-01 12:00:01 INFO worker {n} started\n" for n in range(45_000))
    reading = CountingReading(log + "I keep bees.")
    assert [reading.text[each.start : each.end] for each in extract(reading).statements] == [
        "I keep bees."
    ]
    assert len(reading.asked) == 1


PIECES = [
    "I live in Oslo",
    " and ",
    "I sail",
    ", ",
    ". ",
    "\n",
    '"',
    "我住在杭州",
    "?",
    "\x00",
    "7",
]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=10).map("".join))
def test_any_text_gives_trimmed_ordered_statements(text):
    found = statements(text)
    assert all(text[s.start : s.end] == text[s.start : s.end].strip() != "" for s in found)
    assert all(one.end <= other.start for one, other in pairwise(found))


@pytest.mark.parametrize("text", ["ok dont commit yet", "dont commit that", "Don't push this."])
def test_an_order_for_now_is_no_rule_and_takes_nothing_back(text):
    found = extract(Reading(model(), text))
    assert (found.statements, found.requests) == ([], [])


def test_one_word_goes_with_the_statement_before_it():
    assert facts("pls stop using emojis with me. ever. whats a mutex") == [
        "pls stop using emojis with me. ever."
    ]
