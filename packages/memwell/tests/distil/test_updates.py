from itertools import permutations

import pytest
from distil_helpers import claim

from memwell.distil.updates import Candidates, Relation, relate


def relation(older, newer):
    return relate(claim(older), claim(newer))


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
    assert relation(older, newer) is Relation.ENDS


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("I work at Brightloom.", "My sister works at Quarrytech."),
        ("I speak Finnish.", "I also speak Polish."),
        ("I drink rooibos tea.", "I drink oat milk."),
        ("I live in Porto.", "I work in Porto."),
        ("I live in Austin.", "I live in Texas."),
        ("I live in Porto.", "My brother moved to Ghent."),
        ("I live in Porto.", "I plan to move to Ghent."),
        ("My work laptop is a Dell.", "My gaming laptop is a Razer."),
        ("My sister lives in Porto and works at Acme.", "My sister moved to Ghent."),
        ("I'm a nurse living in Porto.", "I moved to Ghent."),
    ],
)
def test_facts_that_can_both_hold_both_stay(older, newer):
    assert relation(older, newer) is Relation.BOTH


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("I drink rooibos tea.", "i drink  rooibos tea"),
        ("I live in Porto.", "As I said, I'm based in Porto."),
        ("I'm allergic to peanuts.", "I have a peanut allergy."),
        ("I have two cats.", "I have 2 cats."),
        ("I don't have kids.", "I have no children."),
        ("My brother is called Ravi.", "Ravi is my brother."),
        ("我住在苏州。", "我住在苏州"),
    ],
)
def test_a_restatement_is_the_same_fact(older, newer):
    assert relation(older, newer) is Relation.SAME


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
    assert relation(one, other) is not Relation.SAME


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
    notes = [claim(template.format(n=n, code=n * 7919, shelf="ABC"[n % 3])) for n in range(25)]
    relations = {relate(old, new) for old in notes for new in notes if old is not new}
    assert relations == {Relation.BOTH}


def test_a_few_candidates_are_found_among_thousands_in_either_order():
    crowd = [claim(f"Item {n} is stored on shelf B").traits for n in range(50)] * 100
    home, move = claim("I live in Porto.").traits, claim("I moved to Ghent.").traits
    for first, second in ((home, move), (move, home), (home, home)):
        candidates = Candidates()
        for key, traits in enumerate([first, *crowd]):
            candidates.add(key, traits)
        assert 0 in candidates.near(second)
        assert len(candidates.near(crowd[0])) < 20


@pytest.mark.parametrize("news", ["I moved to {}.", "I live in {}.", "I live in {} now."])
def test_a_new_home_ends_the_old_whatever_the_places(news):
    places = ["Porto", "Ghent", "Osaka", "Lima", "Nairobi", "New York"]
    found = {relation(f"I live in {a}.", news.format(b)) for a, b in permutations(places, 2)}
    assert found == {Relation.ENDS}


def test_an_empty_index_offers_nothing():
    assert Candidates().near(claim("I sail.").traits) == []
