import random

import pytest
from search_helpers import CHORES, Random, deleted, index_of, minilm, numbers, row, search

from memwell.recall.index.vectors import vector_of
from memwell.recall.search import Index

TEXTS = [*CHORES, "Did you clean the trailer?", "Yes, in June.", " ".join(CHORES * 9)]
QUERIES = ["clean ladder", "What did Ada insure in January?", "where are my fish", "freezer"]


def random_row(n, rng, model):
    return row(
        n,
        rng.choice(TEXTS),
        rng.choice([model, model, model, None]),
        chat=[None, "a", "b", "c"][n % 4],
        role=rng.choice(["user", "assistant", "tool"]),
        speaker=rng.choice([None, "user", "Ada", "Bo"]),
        day=rng.randrange(60),
        group=rng.choice([None, None, None, "x", "y"]),
    )


def results(index, model, exclude=()):
    return [search(index, query, model, 20, exclude) for query in QUERIES]


@pytest.mark.parametrize(("seed", "steps"), [(0, 3), (1, 12), (2, 40), (3, 40), (4, 900)])
@pytest.mark.parametrize("embedded", [True, False])
def test_ranking_depends_only_on_the_entries_that_are_there(seed, steps, embedded):
    """However they arrived, and whether the others were deleted, excluded or never added."""
    rng, model = random.Random(seed), minilm() if embedded else None
    index, rows, last = Index(), {}, 0
    for _ in range(steps):
        batch = {}
        for _ in range(rng.randint(1, 4)):
            last += rng.randint(1, 3)
            batch[last] = random_row(last, rng, model)
        for n in rng.sample(sorted(rows), int(bool(rows) and rng.random() < 0.3)):
            batch[n] = deleted(n) if rng.random() < 0.5 else random_row(n, rng, model)
        index.apply(rng.sample(list(batch.values()), len(batch)))
        rows |= batch
    alive = [each for each in rows.values() if each[6]]
    assert any(results(index, model))
    assert results(index, model) == results(index_of(alive), model)
    exclude = {each[0] for each in alive if each[3] != "Ada" and rng.random() < 0.3}
    rest = index_of(each for each in alive if each[0] not in exclude)
    assert results(index, model, exclude | {10**9}) == results(rest, model)


def test_terms_are_found_in_old_and_new_runs_of_postings():
    index = index_of(row(n, f"{CHORES[n % 30]} Item{n}", None) for n in range(4000))
    for n in range(4000, 4003):
        index.apply([row(n, f"Item7 moved to shelf {n}", None)])
    assert {match.n for match in search(index, "item7", None)} == {7, 4000, 4001, 4002}


def test_an_empty_or_emptied_index_finds_nothing():
    assert numbers([], "ladder", minilm()) == []
    index = index_of([row(1, "Clean the ladder.", minilm())])
    assert search(index, "ladder", minilm(), exclude=[1]) == []
    index.apply([deleted(1)])
    assert search(index, "ladder", minilm()) == []


def test_an_edit_forgets_the_old_words():
    index = index_of([row(1, "My ferret is called Zquilbert. I keep bees.", None)])
    index.apply([row(1, "I keep bees.", None)])
    assert search(index, "Zquilbert", None) == []
    assert search(index, "bees", None)[0].n == 1


def test_copies_of_a_fact_come_back_once_and_crowd_nothing_out():
    model = minilm()
    rows = [row(0, "I drink oat milk.", model)]
    rows += [row(n, "I drink rooibos tea.", model, group="tea") for n in range(1, 5001)]
    assert sorted(numbers(rows, "what do I drink", model)) == [0, 5000]


def test_a_large_limit_returns_every_match():
    rows = [row(n, f"Sourdough note {n}", None) for n in range(1500)]
    assert len(numbers(rows, "sourdough", None, limit=2000)) == 1500


def test_an_entry_that_is_not_embedded_yet_competes_by_its_words():
    model = minilm()
    rows = [row(n, text, model) for n, text in enumerate([*CHORES, "I love sailing boats."])]
    rows.append(row(99, "My kayak is orange.", None))
    assert numbers(rows, "What colour is my kayak?", model)[0] == 99
    assert numbers(rows, "Do I enjoy yachting?", model)[0] == 30


def test_vectors_of_another_shape_are_never_compared():
    rows = [row(n, text, Random(8)) for n, text in enumerate(CHORES)]
    by_keyword = search(index_of(rows), "label freezer", None)
    assert search(index_of(rows), "label freezer", Random(16)) == by_keyword
    assert search(index_of(rows), "label freezer", minilm()) == by_keyword


def test_another_embedder_finds_by_meaning():
    class Wrapped:
        name = "wrapped"

        def embed_all(self, texts):
            return [minilm().embed(text) for text in texts]

    model = Wrapped()
    rows = [row(n, text, model) for n, text in enumerate(["I have a poodle.", *CHORES])]
    assert numbers(rows, "What breed is my dog?", model)[0] == 0


def test_a_stored_vector_is_close_to_the_model_s():
    text = "I moved to Porto in May."
    assert vector_of(row(1, text, minilm())[7]) @ minilm().embed(text) > 0.999


@pytest.mark.parametrize("column", [6, 7])
def test_a_newer_format_is_refused_by_name(column):
    newer = list(row(1, "Clean the ladder.", minilm()))
    newer[column] = b"\x02" + newer[column][1:]
    with pytest.raises(ValueError, match=r"format 2\. Upgrade"):
        index_of([tuple(newer)])
