import io
import json
import random
from datetime import UTC, datetime
from pathlib import Path

import pytest

from integrations_common import Turn
from memwell.importers import stream
from memwell.importers.document import BadFile, Node
from memwell.importers.reading import Contents

pytestmark = pytest.mark.usefixtures("cli")

AT = datetime(2025, 3, 10, 14, 30, tzinfo=UTC)
HELLO = {"role": "user", "content": "Café at noon?"}
REPLY = {"role": "assistant", "content": "Yes."}


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def chats(text, encoding="utf-8"):
    Path("f").write_bytes(text.encode(encoding))
    contents = Contents(io.BytesIO())
    contents.read("f")
    return [(chat.id, [turn for turn, _ in chat.turns]) for chat in contents.chats]


def texts(text, encoding="utf-8"):
    return [[turn.text for turn in turns] for _, turns in chats(text, encoding)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        lines(HELLO, REPLY),
        "\r\n" + lines(HELLO, REPLY).replace("\n", "\r\n\r\n"),
        json.dumps([HELLO, REPLY], indent=2),
        json.dumps({"model": "any", "messages": [HELLO, REPLY]}, indent=2),
        json.dumps({"conversations": [{"turns": [HELLO, REPLY]}]}),
    ],
)
def test_every_layout_gives_the_same_chat(text, encoding):
    assert texts(text, encoding) == [["Café at noon?", "Yes."]]


def test_each_list_is_its_own_conversation():
    both = [["Café at noon?"], ["Yes."]]
    assert texts(lines([HELLO], [REPLY])) == both
    assert texts(lines({"messages": [HELLO]}, {"messages": [REPLY]})) == both
    assert texts(json.dumps([[HELLO], {"messages": [REPLY]}])) == both


def test_interleaved_conversations_are_told_apart_by_id():
    text = lines(HELLO | {"session_id": 1}, HELLO | {"session_id": 2}, REPLY | {"session_id": 1})
    assert [(id, len(turns)) for id, turns in chats(text)] == [("1", 2), ("2", 1)]


def test_a_log_of_whole_requests_is_read_once():
    requests = [[HELLO, REPLY], [HELLO, REPLY, HELLO], [REPLY]]
    text = lines(*({"thread_id": "t", "messages": each} for each in requests))
    assert texts(text) == [["Café at noon?", "Yes."] * 2]


def test_a_log_of_requests_may_open_with_one_message():
    chat = [HELLO, REPLY] * 3
    sizes = enumerate((1, 3, 3, 5), 1741617000)
    text = lines(*({"thread_id": "t", "ts": ts, "messages": chat[:size]} for ts, size in sizes))
    assert texts(text) == [[message["content"] for message in chat[:5]]]


def test_an_exchange_that_is_repeated_at_another_time_is_kept():
    days = ([HELLO | {"at": day}, REPLY | {"at": day}] for day in ("2025-03-10", "2025-03-11"))
    text = lines(*({"thread_id": "t", "messages": each} for each in days))
    assert texts(text) == [["Café at noon?", "Yes."] * 2]
    exchange = {"thread_id": "t", "messages": [HELLO, REPLY]}
    assert texts(lines(exchange | {"at": "2025-03-10"}, exchange | {"at": "2025-03-11"})) == texts(
        text
    )


def test_a_blank_key_hides_no_other_name_for_it():
    keys = {"content": "", "text": "hi", "conversation_id": " ", "session": "s"}
    assert chats(lines({"role": "user", **keys})) == [("s", [Turn("user", "hi")])]


@pytest.mark.parametrize(
    "keys",
    [
        {"role": "user", "text": "hi", "id": "7", "speaker": "Ana", "at": "2025-03-10T14:30:00"},
        {"role": "Human ", "content": "hi", "id": 7, "name": "Ana", "timestamp": 1741617000},
        {"role": "user", "message": "hi", "uuid": "7", "author": "Ana", "ts": 1741617000000},
        {
            "role": "user",
            "content": None,
            "text": "hi",
            "turn_id": "7",
            "name": "Ana",
            "created_at": "2025-03-10 23:30+09:00",
        },
    ],
)
def test_the_usual_names_of_keys_are_read(keys):
    assert chats(lines(keys)) == [(None, [Turn("user", "hi", "7", "Ana", AT)])]


def test_only_words_are_kept():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    text = lines(
        {"role": "user", "content": [{"type": "Text", "text": "My kayak"}, image]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "type": "function"}]},
        {"role": "tool", "tool_call_id": "c", "content": "orange"},
        {"type": "function_call", "name": "paint", "arguments": "{}"},
        {"type": "function_call_output", "output": "painted"},
        {"role": "assistant", "content": [{"type": "reasoning", "text": "Hm."}, "Done."]},
    )
    assert texts(text) == [["My kayak", "orange", "painted", "Done."]]


HEADER = {"format": "memwell-export", "version": 1, "user_id": "u"}
REFUSED = {
    "line 2: not JSON": lines(HELLO) + '{"role": oops}\n',
    "line 2, at role: a role is one of": lines(HELLO, {"role": "Ana", "content": "hi"}),
    "line 2: the message has no `content`": lines(HELLO, {"role": "user", "body": "hi"}),
    "line 2: expected a JSON object": lines(HELLO, "hi"),
    "line 1, at content: content is text": lines({"role": "user", "content": {"body": "hi"}}),
    "line 2, at content: a part of type `text`": lines(
        HELLO, {"role": "user", "content": [{"type": "text", "content": "hi"}]}
    ),
    'at date: write a time in ISO 8601.*"01/02/2024"': lines(HELLO | {"date": "01/02/2024"}),
    "at date: write a time.*20240201": lines(HELLO | {"date": 20240201}),
    "line 1: A turn's id has 513": lines(HELLO | {"id": "x" * 513}),
    "line 1: A turn's text is too large": lines({"role": "user", "content": "x" * 5_000_000}),
    "line 2: the file holds users": lines(HELLO | {"user_id": "a"}, HELLO | {"user_id": "b"}),
    r"line 8, at messages\[1\].role": json.dumps({"messages": [HELLO, {"role": 3}]}, indent=1),
    "at messages: expected a list": lines({"messages": "hi"}),
    "breaks or loops": lines({"current_node": "a", "mapping": {"a": {"parent": "a"}}}),
    "nests too deeply": "[" * 200_000,
    "holds no message": "\n",
    "Upgrade memwell": lines(HEADER | {"version": 3}),
    "cut short: it has 0 of 3": lines(HEADER | {"entries": 3}),
    "line 2: a second export": lines(HEADER, HEADER),
    "cut short: its last line": lines({"entry": {"turn": {}}}),
    "line 3: not JSON. Expecting ',' or ']' at column 2": "[\n{}\n {}]",
    r"at results\[1\].memory: Field required": lines({"results": [{"memory": "a"}, {"id": "b"}]}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_with_its_line_and_cause(cause):
    with pytest.raises(BadFile, match=cause):
        chats(REFUSED[cause])


def test_a_legacy_encoding_is_refused_and_not_guessed():
    with pytest.raises(BadFile, match=r"line 2: .*Save it as UTF-8"):
        chats(lines(REPLY, HELLO), "cp1252")


def parsed(data):
    try:
        values = stream.JsonStream("f", io.BytesIO(data)).values()
        return [v.value if isinstance(v, Node) else [item.value for item in v] for v in values]
    except BadFile as error:
        return str(error)


def test_values_and_errors_do_not_depend_on_where_a_read_ends(monkeypatch):
    chance = random.Random(3)
    pieces = [HELLO, -12345.678e9, 'é😀\\"' * 9, None, False, [], [[REPLY], 7]]
    for _ in range(300):
        values = [chance.choices(pieces, k=4), chance.choice(pieces)]
        layout = {"indent": chance.choice([None, 1]), "ensure_ascii": chance.random() < 0.5}
        text = "\n".join(json.dumps(value, **layout) for value in values)
        cut, encoding = chance.randrange(len(text)), chance.choice(["utf-8", "utf-16"])
        damaged = (text[:cut] + text[cut + 1 :]).encode(encoding)
        in_one_read = parsed(damaged)
        with monkeypatch.context() as patch:
            patch.setattr(stream, "_CHUNK_BYTES", chance.randint(1, 40))
            assert parsed(text.encode(encoding)) == values
            assert parsed(damaged) == in_one_read
