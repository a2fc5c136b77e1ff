from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from integrations_common import InvalidInput, Turn
from integrations_common.contract.ids import new_turns, seed
from integrations_common.contract.types import Batch

NOON = datetime(2025, 1, 1, 12, tzinfo=UTC)


class Conversation:
    def __init__(self):
        self.prints, self.texts = {}, []

    def add(self, *turns):
        turns = tuple(Turn("user", turn) if isinstance(turn, str) else turn for turn in turns)
        for turn, mark in new_turns(Batch("c", turns, NOON), self):
            self.prints[turn.id] = mark
            self.texts.append(turn.text)
        return "".join(self.texts)

    def by_id(self, turn_id):
        return self.prints.get(turn_id)

    def first(self, count):
        return list(self.prints.values())[:count]

    def last(self, count):
        return list(self.prints.values())[-count:]

    def size(self):
        return len(self.prints)


@pytest.mark.parametrize(
    ("batches", "kept"),
    [
        (["ab", "ab"], "ab"),
        (["ab", "abc"], "abc"),
        (["abc", "bcd"], "abcd"),
        (["abcd", "ab"], "abcd"),
        (["a", "b", "a"], "aba"),
        (["abcd", "abce", "abcefg"], "abcdefg"),
        (["aa"], "aa"),
        (["abc", "ax"], "abcax"),
    ],
)
def test_turns_with_no_id_or_time(batches, kept):
    conversation = Conversation()
    assert [conversation.add(*batch) for batch in batches][-1] == kept


@settings(derandomize=True)
@given(st.text("abc", min_size=1), st.lists(st.integers(1, 30)))
def test_resending_a_growing_history_stores_it_once(history, lengths):
    conversation = Conversation()
    for length in sorted(lengths):
        conversation.add(*history[:length])
    assert conversation.add(*history) == history


def test_equal_turns_at_one_time_are_told_apart_by_occurrence():
    conversation, yes = Conversation(), Turn("user", "y", at=NOON)
    assert conversation.add(yes, yes) == conversation.add(yes, yes) == "yy"


def test_an_id_cannot_be_reused_for_other_text():
    with pytest.raises(InvalidInput, match="'t1' is already used"):
        Conversation().add(Turn("user", "a", "t1"), Turn("user", "b", "t1"))


def test_parts_cannot_run_together():
    assert len({seed("a", "b"), seed("ab"), seed("ab", ""), seed("ab", None)}) == 4
