"""Facts of format version 1, which has no kinds, are judged again. An export shows it best."""

from datetime import UTC, datetime

from engine_helpers import open_memory, texts

from integrations_common.contract.types import Entry, Mention, Turn


def old(id, text, month, ended_by=None, kind="turn", **more):
    at, ended = (datetime(2025, m, 1, tzinfo=UTC) for m in (month, month + 1))
    mention = Mention(id, 0, len(text), "identity", ended if ended_by else None, ended_by)
    conversation = None if kind == "note" else id
    return Entry(kind, conversation, Turn("user", text, id, at=at, **more), mentions=(mention,))


def test_wrong_endings_are_lifted_and_junk_is_demoted_under_its_id(url):
    memory = open_memory(url)
    memory.restore(
        [
            old("car", "I drive a Skoda.", 1, ended_by="boat"),
            old("boat", "I sold my boat.", 2),
            old("porto", "I live in Porto.", 3, ended_by="ghent"),
            old("ghent", "I moved to Ghent.", 4),
            old("junk", "keep writing", 5),
            old("note", "make it shorter", 6, kind="note"),
            old("kept", "go on", 7, kind="facts"),
            old("finding", "The cache is slow.", 8, speaker="profiler", relayed=True),
        ]
    )
    memory.flush()
    found = memory.facts(include_superseded=True, include_withheld=True)
    changed = {fact.id: fact.status for fact in found if fact.status != "holds"}
    assert changed == {"porto": "ended", "junk": "demoted"}
    assert {"car", "note", "kept", "finding"} <= {fact.id for fact in memory.facts()}
    assert "keep writing" in texts(memory.recall("keep writing"))
    memory.reinstate("junk")
    memory.flush()
    assert "keep writing" in texts(memory.facts())
