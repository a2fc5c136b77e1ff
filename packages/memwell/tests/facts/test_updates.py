from itertools import permutations

import pytest
from distil_helpers import model, verdict

from memwell.facts.relate.limits import plain_words
from memwell.facts.relate.similar import SimilarFacts, traits_of


def indexed(text, kind="self"):
    return text, kind, traits_of(model().embed(text))


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("I live in Porto.", "I moved to Ghent."),
        ("I live in Porto.", "I live in Ghent."),
        ("I moved to Ghent.", "I moved back to Porto."),
        ("I love olives.", "I don't like olives any more."),
        ("I work at Acme.", "I work at Initech now."),
        ("My bike is teal.", "My bike is red now."),
        ("My sister lives in Riga.", "My sister moved to Malmö."),
        ("Always answer in Czech.", "From now on, answer in Slovak."),
        ("Ich wohne in Trier.", "Ich bin nach Rostock gezogen."),
        ("我住在苏州。", "我搬到宁波了。"),
    ],
)
def test_a_new_value_ends_the_old(older, newer):
    assert verdict(older, newer) == "ends"


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("I work at Brightloom.", "My sister works at Quarrytech."),
        ("I speak Finnish.", "I also speak Polish."),
        ("I drink rooibos tea.", "I drink oat milk."),
        ("I live in Porto.", "I work in Porto."),
        ("I live in Austin.", "I live in Texas."),
        ("i live in porto", "i live in portugal"),
        ("i live in porto", "i moved to linux"),
        ("I live in Porto.", "My brother moved to Ghent."),
        ("I live in Porto.", "I plan to move to Ghent."),
        ("My work laptop is a Dell.", "My gaming laptop is a Razer."),
        ("My sister lives in Porto and works at Acme.", "My sister moved to Ghent."),
        ("I'm a nurse living in Porto.", "I moved to Ghent."),
        ("data/raw is read only.", "cleaned stuff goes to data/interim, always"),
    ],
)
def test_facts_that_can_both_hold_both_stay(older, newer):
    assert verdict(older, newer) == "both"


def cases(table):
    return [(older, newer) for older, newers in table.items() for newer in newers]


OF_OTHERS = {
    "I'm allergic to peanuts.": ["He is no longer allergic to peanuts."],
    "I live in Porto.": [
        "Anna moved to Ghent.",
        "She moved to Madrid.",
        "The conference moved to Berlin.",
        "Our office moved to Lisbon.",
        "I heard Jess moved to Phoenix.",
        "I have a friend who moved to Leeds.",
        "My sister moved to Leeds and I miss her.",
    ],
    "I work at Acme.": ["Tom left Acme.", "Priya works at Globex now.", "Lena started at Globex."],
    "I work at Initech.": ["I'm sad that Tom left Initech."],
    "I'm allergic to sesame.": [
        "The doctor says my son isn't allergic to sesame anymore.",
        "I'm glad Tom isn't allergic to sesame anymore.",
    ],
    "Priya works at Globex.": ["I work at Acme now.", "I left Globex."],
    "My name is Alice.": ["My last name is Smith.", "My dog's name is Rex.", "Her name is Beth."],
    "My last name is Smith.": ["My name is Alice."],
    "My birthday is 3 May.": ["Anna's birthday is 9 June."],
    "Ich wohne in Trier.": ["Anna ist nach Rostock gezogen."],
    "東京に住んでいます。": ["田中さんは大阪に引っ越しました。"],
}
NOT_NOW = {
    "I live in Porto.": [
        "I moved here from Lisbon.",
        "I moved to Porto from Lisbon.",
        "I moved to Lisbon in 2009.",
        "I moved to Omaha when I was twelve.",
        "We moved to Dallas ten years ago.",
        "I almost moved to Ghent.",
        "I live on Almada Street.",
    ],
    "I work at Acme.": ["I left Google in 2015.", "I left Google.", "I almost quit."],
    "I smoke.": ["I tried to quit smoking."],
    "I moved to Ghent in 2020.": ["I moved to Lisbon in 2009."],
    "Vivo en Sevilla.": ["Casi me mudé a Bilbao.", "Me mudé a Bilbao en 2009."],
}
STILL_UPDATES = {
    "I live in Porto.": [
        "Moved to Ghent.",
        "I moved to Ghent from Porto.",
        "I moved to Ghent two weeks ago.",
        "My wife and I moved to Ghent.",
    ],
    "i live in porto": ["i moved to ghent", "i live in ghent now", "I moved to Ghent."],
    "I have a dog named Rex.": ["Rex died last week."],
    "I work at Acme.": ["I left Acme.", "My new employer is Globex."],
    "Anna lives in Rome.": ["Anna moved to Ghent."],
    "I'm allergic to eggs.": ["The doctor says I'm not allergic to eggs anymore."],
    "I earn 50k.": ["My salary went up to 60k."],
    "I smoke.": ["I don't smoke any more."],
}


@pytest.mark.parametrize(("older", "newer"), cases(OF_OTHERS))
def test_news_of_someone_or_something_else_ends_nothing(older, newer):
    assert verdict(older, newer) == "both"


@pytest.mark.parametrize(("older", "newer"), cases(NOT_NOW))
def test_the_past_and_near_misses_end_nothing(older, newer):
    assert verdict(older, newer) == "both"


@pytest.mark.parametrize(("older", "newer"), cases(STILL_UPDATES))
def test_updates_that_look_like_those_end_the_old(older, newer):
    assert verdict(older, newer) == "ends"


@pytest.mark.parametrize(
    ("year", "ends"), [(2022, False), (2023, True), (2025, True), (2030, False)]
)
def test_a_dated_move_counts_only_between_the_two_turns(year, ends):
    found = verdict("I live in Porto.", f"I moved to Ghent in {year}.", (2023, 2025))
    assert (found == "ends") == ends


def test_plain_words_ignore_typing_but_not_where_words_and_figures_part():
    assert plain_words("Yes,  I’m ＯＫ！") == plain_words("yes im ok")
    assert plain_words("My codes are 1, 23.") != plain_words("My codes are 12, 3.")


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("I drink rooibos tea.", "i drink  rooibos tea"),
        ("I'm allergic to peanuts.", "i am allergic to peanuts!"),
        ("I don't have kids.", "I do not have kids"),
        ("我住在苏州。", "我住在苏州"),
    ],
)
def test_a_restatement_is_the_same_fact(older, newer):
    assert verdict(older, newer) == "same"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("My son is called Jon.", "My son is called Jan."),
        ("My dose is 2.5 mg.", "My dose is 25 mg."),
        ("The freezer is set to -18.", "The freezer is set to 18."),
        ("I eat fish.", "I don't eat fish."),
        ("I like tea.", "I used to like tea."),
        ("I prefer tea to coffee.", "I prefer coffee to tea."),
        ("Ann manages Tom.", "Tom manages Ann."),
        ("I write C.", "I write C++."),
        ("I take vitamin A daily.", "I take vitamin D daily."),
        ("The tape is on shelf A.", "The tape is on shelf I."),
        ("I have a dog.", "I am a dog."),
        ("Tom owes me.", "I owe Tom."),
        ("Tom is my boss.", "I'm Tom's boss."),
        ("Tom pays Ann.", "Tom is paid by Ann."),
        ("I like dogs.", "I like my dogs."),
        ("I have a house boat.", "I have a boat house."),
        ("I don't eat very spicy food.", "I don't eat spicy food."),
        ("我喜欢他。", "他喜欢我。"),
        ("My key is in the box.", "My key is on the box."),
        ("I drink tea. " * 60 + "I sail.", "I drink tea. " * 60 + "I row."),
    ],
)
def test_statements_that_differ_in_substance_never_merge(one, other):
    assert verdict(one, other) != "same"


@pytest.mark.parametrize(
    "template",
    [
        "Note {n}: the code for locker {n} is {code}",
        "Item {n} is stored on shelf {shelf}",
        "I own book number {n}",
        "I own crate 4x{n}.",
        "I like dish number {n}",
        "I moved crate {n} to shelf {shelf}",
        "我的第{n}条笔记",
    ],
)
def test_numbered_notes_stay_apart(template):
    notes = [template.format(n=n, code=n * 7919, shelf="ABC"[n % 3]) for n in range(6)]
    relations = {verdict(old, new) for old in notes for new in notes if old is not new}
    assert relations == {"both"}


def test_a_few_candidates_are_found_among_thousands_in_either_order():
    crowd = [indexed(f"Item {n} is stored on shelf B") for n in range(50)] * 100
    home, move = indexed("I live in Porto.", "home"), indexed("I moved to Ghent.", "home")
    for first, second in ((home, move), (move, home), (home, home)):
        candidates = SimilarFacts()
        for key, traits in enumerate([first, *crowd]):
            candidates.add(key, *traits)
        assert 0 in candidates.near(*second)
        assert len(candidates.near(*crowd[0])) < 20


@pytest.mark.parametrize("news", ["I moved to {}.", "I live in {} now."])
def test_a_new_home_ends_the_old_whatever_the_places(news):
    places = ["Porto", "Ghent", "Osaka", "Lima", "Nairobi"]
    found = {verdict(f"I live in {a}.", news.format(b)) for a, b in permutations(places, 2)}
    assert found == {"ends"}


def test_an_empty_index_offers_nothing():
    assert SimilarFacts().near(*indexed("I sail.")) == []


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("I used to love the theatre.", "I don't like the theatre any more."),
        ("I dislike westerns.", "I used to like westerns, but I have gone off them."),
        ("I love films from the 1950s.", "I've gone off films from the 1970s."),
        ("My uncle was a pilot.", "My uncle, a retired pilot"),
        ("I use Firefox.", "我对花生过敏。"),
    ],
)
def test_the_past_an_agreement_or_another_thing_ends_nothing(older, newer):
    assert verdict(older, newer) == "both"
