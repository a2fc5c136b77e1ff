import numpy as np
import pytest
from search_helpers import minilm

from memwell.models.minilm import unit
from memwell.recall.index import sentences


def gains(text, query):
    ids = minilm().tokenize(text)
    vectors = minilm().run(ids)
    stored = sentences.pack(ids, vectors[1:-1], unit(vectors.mean(axis=0)))
    assert len(stored) == sentences.SIZE
    signs = np.packbits(minilm().embed(query) > 0)
    return sentences.gains(signs, np.frombuffer(stored, np.uint8)[None])[:, 0]


def test_what_a_turn_states_is_told_from_what_it_asks():
    text = "I started learning the violin last week. Have you repaired your bicycle yet?"
    *stated, asked = gains(text, "musical instruments")
    assert max(stated) > 0 > asked
    *stated, asked = gains(text, "fixing a bike")
    assert max(stated) < 0 < asked


@pytest.mark.parametrize("text", ["", "?", "Hi! I keep bees.", "I keep bees on the roof. OK?"])
def test_a_single_sentence_is_no_different_from_its_turn(text):
    assert not gains(text, "bees").any()


def test_a_turn_that_only_asks_states_nothing():
    *stated, _ = gains("Do you keep any bees? Where can I buy some honey?", "bees")
    assert not any(stated)
