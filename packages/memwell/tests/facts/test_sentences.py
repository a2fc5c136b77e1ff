from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memwell.text.sentences import sentences


def split(text):
    return [text[start:end] for start, end in sentences(text)]


@pytest.mark.parametrize(
    "expected",
    [
        ["I see Dr. Rao at 9 a.m. on Mondays.", "She is kind!", "Is she?"],
        ["we run v2.1 on example.com.", "it costs 3.50 a day"],
        ["I like figs, plums, etc.", "My son does not."],
        ["Ich bin am 3. Mai geboren.", "Ich mag z.B. Tee."],
        ['She said "no."', "I left."],
    ],
)
def test_stops_end_sentences_but_abbreviations_do_not(expected):
    assert split(" ".join(expected)) == expected


@pytest.mark.parametrize(
    "expected",
    [["我住在杭州。", "你呢？"], ["猫がいます！", "犬もいます"], ["I keep bees.", "I sail."]],
)
def test_sentences_need_no_space_between_them(expected):
    assert split("".join(expected)) == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_list_items_lose_their_markers_and_wrapped_lines_are_joined(newline):
    wrapped = (
        f"I have worked for the same small firm of architects in Leeds since{newline}last May."
    )
    text = newline.join(["- vegan", "2. two kids", wrapped])
    assert split(text) == ["vegan", "two kids", wrapped]


@pytest.mark.parametrize(
    "machine",
    [
        "```\nI am in a fence.\n```",
        "2025-01-01 12:00:01 worker started",
        "ERROR could not connect",
        "def greet(name):\n    return say(name)",
        '{"text": "I am a string"}',
        "| name | town |",
    ],
)
def test_code_logs_and_tables_are_not_prose(machine):
    assert split(f"Look.\n{machine}\nI sail.") == ["Look.", "I sail."]


def test_odd_marks_in_one_sentence_spare_the_next():
    assert split("<|endoftext|> {x}. I sail.") == ["I sail."]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text('aI .!?。我\n\r\t-`"1…\x00'))
def test_spans_are_trimmed_ordered_and_apart(text):
    spans = sentences(text)
    assert all(text[start:end] == text[start:end].strip() != "" for start, end in spans)
    assert all(one[1] <= other[0] for one, other in pairwise(spans))
