from datetime import date

import pytest
from search_helpers import CHORES, index_of, minilm, numbers, recall, row, search

from memwell.recall.signals.dates import periods

NOTES = {
    "I moved to Porto in May.": ["Where do I live?", "Porto"],
    "I am allergic to walnuts.": ["What snack should I bring?", "allergies"],
    "I upgraded to the Pro plan.": ["Remind me what plan I'm on"],
    "Our revenue table is fin_ledger.": ["Which table holds revenue?"],
    "I play the oboe.": ["What instrument do I play?"],
    "The Danube flows through ten countries.": ["How many nations does the Danube cross?"],
}
UNRELATED = [
    "What is the capital of Peru?",
    "Who wrote Moby-Dick?",
    "What is 48 divided by 6?",
    "How do I sort an array in Java?",
    "Explain how semaphores work.",
]


def day(text):
    return (date.fromisoformat(text) - date(1970, 1, 1)).days


@pytest.mark.parametrize(("note", "query"), [(n, q) for n, each in NOTES.items() for q in each])
def test_a_small_memory_answers_with_the_note_that_bears(note, query):
    assert recall([note], query, minilm()) == [note]
    found = recall([*NOTES], query, minilm())
    assert found[0] == note
    assert len(found) <= 2


@pytest.mark.parametrize("query", UNRELATED)
def test_an_unrelated_question_recalls_nothing(query):
    for notes in ([*NOTES][:1], [*NOTES], [*NOTES, *CHORES]):
        assert recall(notes, query, minilm()) == []


@pytest.mark.parametrize("embedded", [True, False])
def test_every_note_on_a_subject_comes_back_and_no_other(embedded):
    notes = ["Feed the sourdough daily.", "My sourdough was flat.", "Sourdough likes a cold proof."]
    found = recall([*notes, *NOTES], "sourdough", minilm() if embedded else None)
    assert sorted(found) == sorted(notes)


def test_later_news_in_other_words_is_not_cut_behind_an_exact_match():
    notes = ["I live in Porto.", "I play the oboe.", "I moved to Ghent."]
    assert sorted(recall(notes, "Where do I live?", minilm())) == [notes[0], notes[2]]


def test_a_close_match_scores_above_a_loose_one_of_another_query():
    index = index_of(row(n, text, minilm()) for n, text in enumerate(NOTES))
    close, loose = (
        search(index, q, minilm())[0] for q in ("allergic to walnuts", "Any snack for me?")
    )
    assert close.n == loose.n
    assert 0 < loose.score < close.score <= 1


def test_an_answer_is_found_by_the_question_before_it():
    texts = [*CHORES, "Have you ever been to Iceland?", "Yes, two summers ago.", *CHORES]
    rows = [row(n, text, minilm(), chat="c") for n, text in enumerate(texts)]
    assert 31 in numbers(rows, "When was I in Iceland?", minilm())[:2]


def test_a_person_s_statement_comes_before_an_offer_on_the_subject():
    chat = [
        ("user", "I work nights at the port."),
        ("assistant", "That sounds tiring. Shall I suggest some simple suppers?"),
        ("user", "Please do. I'm allergic to celery."),
    ]
    rows = [row(n, text, minilm(), "c", role) for n, (role, text) in enumerate(chat)]
    assert numbers(rows, "Is there any food that I should avoid?", minilm())[0] == 2


@pytest.mark.parametrize("embedded", [True, False])
def test_a_short_code_finds_its_turn_among_look_alikes(embedded):
    model = minilm() if embedded else None
    codes = [f"{shelf}x{place}" for shelf in range(4) for place in range(50)]
    index = index_of(row(n, f"I own crate {code}.", model, "c") for n, code in enumerate(codes))
    for n in range(0, len(codes), 7):
        assert search(index, f"crate {codes[n]}", model)[0].n == n


def test_a_named_speaker_s_turn_comes_first():
    rows = [
        row(1, "I adopted a beagle.", minilm(), speaker="Ada Byrne"),
        row(2, "I adopted a poodle.", minilm(), speaker="Will"),
    ]
    assert numbers(rows, "What did Ada adopt?", minilm())[0] == 1
    assert numbers(rows, "What is Will's dog?", minilm())[0] == 2
    assert index_of(rows).parse("Will it rain? I will adopt.").speakers == []


@pytest.mark.parametrize(("when", "n"), [("in March", 0), ("on 9 June 2024", 1), ("yesterday", 2)])
def test_a_date_picks_among_like_turns(when, n):
    days = ["2024-03-05", "2024-06-09", "2024-09-01"]
    rows = [row(n, "I cooked a curry.", minilm(), day=day(at)) for n, at in enumerate(days)]
    rows.append(row(9, "Good morning!", minilm(), day=day("2024-09-02")))
    assert numbers(rows, f"What did I cook {when}?", minilm())[0] == n


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on 2024-02-29", [("2024-02-29", "2024-02-29")]),
        ("the 3rd of may, 2023", [("2023-05-03", "2023-05-03")]),
        ("in feb", [("2024-02-01", "2024-02-29")]),
        ("during 2021", [("2021-01-01", "2021-12-31")]),
        ("last friday", [("2024-08-30", "2024-08-30")]),
        ("two weeks ago", [("2024-08-16", "2024-08-22")]),
        ("may i ask about 30 february or 0000-00-00", []),
    ],
)
def test_dates_are_read_against_the_memory_s_own_span(text, expected):
    found = periods(text, day("2024-03-05"), day("2024-09-02"))
    assert found == [(day(first), day(last)) for first, last in expected]
