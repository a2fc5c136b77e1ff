"""Importing ChatGPT's and Claude's exports."""

import json
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from integrations_common import Memory, Turn
from memwell.importers.reading import Contents

NO_PARENT = "00000000-0000-4000-8000-000000000000"


def message(role, text, content_type="text", **more):
    content = {"content_type": content_type, "parts": [text]}
    return {"author": {"role": role}, "content": content, "create_time": None, **more}


def chatgpt(id, *messages, **more):
    mapping = {"m0": {"parent": None, "message": None}}
    for number, each in enumerate(messages, 1):
        said = message("user", each) if isinstance(each, str) else each
        mapping[f"m{number}"] = {"parent": f"m{number - 1}", "message": said}
    last = f"m{len(messages)}"
    return {"id": id, "create_time": 1741617000.0, "current_node": last, "mapping": mapping, **more}


def claude(*rows, **more):
    keys = ("uuid", "parent_message_uuid", "sender", "text")
    messages = [
        dict(zip(keys, row, strict=True), created_at=f"2025-03-10T14:3{minute}:00Z")
        for minute, row in enumerate(rows)
    ]
    return {"uuid": "k", "chat_messages": messages, **more}


def test_chatgpt_gives_what_the_user_saw_on_the_current_branch(cli):
    export = chatgpt(
        "g",
        message("user", "Be brief.", metadata={"is_visually_hidden_from_conversation": True}),
        message("user", {"content_type": "audio_transcription", "text": "Tides in Oban?"}),
        message("assistant", "search('Oban')", recipient="web"),
        message("tool", "Accept all cookies. I am a harbour master.", "tether_quote"),
        message("tool", "The images are already visible, so do not describe them."),
        message("critic", "A role that may come one day."),
        message("assistant", "The user wants tides.", channel="analysis"),
        message("assistant", "At six."),
    )
    export["mapping"]["other"] = {"parent": "m2", "message": message("assistant", "No idea.")}
    cli.load([export])
    assert [(t["id"], t["role"], t["text"], t["at"]) for t in cli.json("history", "g")] == [
        ("m2", "user", "Tides in Oban?", "2025-03-10T14:30:00+00:00"),
        ("m8", "assistant", "At six.", "2025-03-10T14:30:00+00:00"),
    ]


def test_chatgpts_marks_go_and_the_words_that_they_show_stay(cli):
    marked = [
        "\ue200i\ue202turn0image2\ue201\ue203Sail to Oban.\ue204 \ue200cite\ue202turn0news2\ue201",
        'Sail to \ue200entity\ue202["city","Oban","in Scotland"]\ue201.',
        "Sail to \ue200url\ue202Oban\ue202https://example.com\ue201.",
        "Sail to Oban【3†source】【4:0†tides.pdf】.",
        "Sail to Oban.\ue200cite\ue202turn0",
    ]
    cli.load([chatgpt("g", *(message("assistant", text) for text in marked), "【重要】明日")])
    assert cli.chats() == [["Sail to Oban."] * len(marked) + ["【重要】明日"]]


EDITED = (
    ("a", NO_PARENT, "human", "I live in Prto."),
    ("b", NO_PARENT, "human", "I live in Porto."),
    ("c", "b", "assistant", "Noted."),
    ("d", "c", "human", "I have a cat."),
    ("e", "c", "human", "I have a dog."),
)


@pytest.mark.parametrize(("leaf", "last"), [(None, "I have a dog."), ("d", "I have a cat.")])
def test_claude_gives_only_the_current_branch(cli, leaf, last):
    cli.load([claude(*EDITED, current_leaf_message_uuid=leaf)])
    assert cli.chats() == [["I live in Porto.", "Noted.", last]]


@pytest.mark.parametrize("parents", [[None] * 3, [NO_PARENT] * 3, [None, "gone", "1"]])
def test_claudes_messages_with_no_known_parent_follow_one_another(cli, parents):
    export = claude(*zip("012", parents, ["human", "assistant", "human"], "xyz", strict=True))
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "At six."}]
    export["chat_messages"][1]["content"] = parts
    cli.load([export, {"uuid": "empty", "chat_messages": []}])
    assert cli.chats() == [["x", "At six.", "z"]]


def write_zip():
    with zipfile.ZipFile("export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x/conversations-000.json", json.dumps([chatgpt("new", "Later")]))
        old = chatgpt("old", "Earlier", create_time=1600000000)
        archive.writestr("x/conversations-001.json", json.dumps([old]))
        archive.writestr("x/shared_conversations.json", '[{"id": "s"}]')
        archive.writestr("__MACOSX/x/._conversations-000.json", b"\0\5\xff")
        archive.extractall("folder [1]")


@pytest.mark.parametrize("name", ["export.zip", "folder [1]", "*/x/conversations-*.json"])
def test_a_zip_or_its_folder_is_read_oldest_conversation_first(cli, name):
    write_zip()
    assert [cli.json("import", name)["added"] for _ in range(2)] == [2, 0]
    assert [entry.turn.text for entry in Memory("default").export()] == ["Earlier", "Later"]


def test_a_zip_that_is_cut_short_or_holds_no_chats_is_refused(cli):
    write_zip()
    Path("half.zip").write_bytes(Path("export.zip").read_bytes()[:300])
    with zipfile.ZipFile("photos.zip", "w") as archive:
        archive.writestr("cat.jpg", "")
    assert "half.zip is a damaged or incomplete zip" in cli.error("import", "half.zip")
    assert "holds no conversations.json" in cli.error("import", "photos.zip")
    assert "does not exist" in cli.error("import", "typo.zip", status=2)


def test_odd_and_private_conversations_are_left_out_and_counted(cli):
    export = [
        None,
        chatgpt("broken", "a", current_node="gone"),
        chatgpt("private", "b", is_do_not_remember=True),
        chatgpt("good", "c", is_do_not_remember=False),
        {"id": "bare", "title": "d"},
    ]
    counts = cli.load(export)
    assert (counts["added"], counts["skipped"], counts["private"]) == (1, 3, 1)
    assert cli.chats() == [["c"]]
    remarks = cli("import", "chat.jsonl").stderr
    assert "Skipped 3 conversations" in remarks and "at [1].mapping: the chain" in remarks


def test_it_imports_over_the_texts_that_the_first_release_stored(cli):
    kept, forgotten = "\ue203At six.\ue204", "At noon【1†source】."
    memory = Memory("default", on_error="raise")
    memory.record([Turn("assistant", kept, "m1"), Turn("assistant", forgotten, "m2")], "g")
    memory.forget("m2")
    export = chatgpt("g", message("assistant", kept), message("assistant", forgotten), "Thanks")
    assert cli.load([export])["added"] == 1
    assert cli.chats() == [[kept, "Thanks"]]


def test_an_export_is_not_held_in_ram(tmp_path, monkeypatch):
    monkeypatch.setattr("memwell.importers.stream._CHUNK_BYTES", 2**14)
    text = "word " * 3000
    export = [chatgpt(f"c{number}", text, title=text) for number in range(120)]
    (path := tmp_path / "conversations.json").write_text(json.dumps(export))
    with (tmp_path / "scratch").open("w+b") as scratch:
        contents = Contents(scratch)
        (tmp_path / "first.json").write_text(json.dumps(export[0]))
        contents.read(str(tmp_path / "first.json"))  # what is built on first use does not count
        tracemalloc.start()
        try:
            contents.read(str(path))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert contents.app_chats.turns == 121
    assert peak < path.stat().st_size / 3
