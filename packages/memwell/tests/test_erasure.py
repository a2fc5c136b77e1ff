"""An erase outranks every write made before it, and no later one, whatever the clocks say."""

import time
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from engine_helpers import bytes_in, open_memory, say, texts

from integrations_common import Admin, BackendUnavailable, InvalidInput, Refused, Turn
from integrations_common._outbox.queue import Outbox, backlogs
from integrations_common.contract import moments
from integrations_common.contract.moments import Moment, made_at
from integrations_common.contract.types import Batch

FERRET = "My ferret is called Zquilbert."
YEAR = 365 * 86400


def batch(text, **more):
    return Batch("c1", (Turn("user", text),), datetime.now(UTC), **more)


def queue(memory, path, queued):
    """Leave a batch in an outbox, as a process does that cannot reach the store."""
    backend = memory.backend
    outbox = Outbox(path, backend.destination if backend.remote else backend.name, backend.name)
    outbox.put(memory.scope, queued, deduplicate=False)


def set_clock(monkeypatch, seconds, *, restart=None):
    """Move the wall clock and, with `restart`, also start the machine anew."""
    true = time.time_ns

    monkeypatch.setattr(time, "time", lambda: true() / 1e9 + seconds)
    if restart:
        monkeypatch.setattr(moments, "_run", lambda: restart)


@pytest.mark.parametrize("error", [0, -YEAR, YEAR])
def test_another_machines_outbox_brings_only_later_turns(memory, url, tmp_path, monkeypatch, error):
    with monkeypatch.context() as patch:
        set_clock(patch, error)  # the writer's clock is wrong, and is put right before delivery
        queue(memory, tmp_path / "other", batch(FERRET))
    memory.erase()
    with monkeypatch.context() as patch:
        set_clock(patch, error)
        old = Turn("user", "Imported later", at="2001-01-01")
        queue(memory, tmp_path / "other", replace(batch(""), turns=(old,)))
    open_memory(url, outbox=tmp_path / "other").flush()
    assert texts(memory.history("c1")) == ["Imported later"]
    assert backlogs(tmp_path / "other") == []


@pytest.mark.parametrize("error", [-YEAR, YEAR])
def test_an_erase_by_a_wrong_clock_costs_no_later_write(memory, monkeypatch, error):
    with monkeypatch.context() as patch:
        set_clock(patch, error, restart="another machine")
        memory.erase()
    later = batch("Hello")
    assert memory.backend.record(memory.scope, later) == 1


def test_postgres_goes_by_its_own_clock_for_another_machines_erase(postgres_url, monkeypatch):
    memory, earlier = open_memory(postgres_url), batch(FERRET)
    with monkeypatch.context() as patch:
        set_clock(patch, -YEAR, restart="another machine")
        memory.erase()
    earlier = replace(earlier, made=replace(earlier.made, steady=earlier.made.steady - 60))
    assert memory.backend.record(memory.scope, earlier) == 0


@pytest.mark.expects_faults
def test_turns_that_only_a_doubtful_clock_dates_are_set_aside(sqlite_url, tmp_path, monkeypatch):
    memory = open_memory(sqlite_url)
    memory.erase()
    with monkeypatch.context() as patch:
        set_clock(patch, -YEAR, restart="before the restart")
        queue(memory, tmp_path / "other", batch("Hello"))
    other = open_memory(sqlite_url, outbox=tmp_path / "other", on_error="fallback")
    other.flush()
    assert memory.history("c1") == []
    assert "--retry-refused" in backlogs(tmp_path / "other")[0].refusal
    other.flush(retry_refused=True)
    assert texts(memory.history("c1")) == ["Hello"]


def test_a_slow_note_or_restore_is_refused_and_leaves_no_id(sqlite_url, tmp_path):
    memory = open_memory(sqlite_url, "Zquilbert")
    say(memory, FERRET)
    backup, before = list(memory.export()), Moment.now()
    memory.erase()
    for write in (lambda: memory.remember(FERRET), lambda: memory.restore(backup)):
        with made_at(before), pytest.raises(Refused, match="erased after"):
            write()
    assert b"zquilbert" not in bytes_in(tmp_path)
    assert memory.restore(backup) == 1  # a later restore is a new write


def test_a_tenants_erase_covers_users_who_are_only_queued(url, tmp_path):
    ours, theirs = (open_memory(url, "new", tenant_id=tenant) for tenant in ("acme", "other"))
    earlier = batch(FERRET)
    queue(ours, tmp_path / "here", earlier)
    # Opening the outbox may deliver the turn first, so the count of users is 0 or 1.
    Admin(url, outbox=tmp_path / "here").erase_tenant("acme")
    assert backlogs(tmp_path / "here") == [] and ours.history("c1") == []
    assert [each.backend.record(each.scope, earlier) for each in (ours, theirs)] == [0, 1]
    assert ours.record([Turn("user", "Hello")]) == 1


@pytest.mark.expects_faults
@pytest.mark.parametrize("how", ["turn", "conversation"])
def test_forgetting_a_queued_turn_leaves_a_tombstone(sqlite_url, tmp_path, monkeypatch, how):
    def down(*_):
        raise BackendUnavailable("It is down.")

    memory = open_memory(sqlite_url, on_error="fallback")
    with monkeypatch.context() as patch:
        patch.setattr(memory.backend, "record", down)
        said = say(memory, FERRET, flush=False)
        assert memory.forget(said[0].id) if how == "turn" else memory.forget_conversation("c1")
    assert memory.record(said, "c1") == 0
    memory.flush()
    assert b"zquilbert" not in bytes_in(tmp_path)


def test_a_redelivered_turn_with_no_id_is_stored_once(memory):
    first = batch("Yes")
    for each in (first, batch("Shall I go on?"), first, batch("Yes")):
        memory.backend.record(memory.scope, each)
    assert texts(memory.history("c1")) == ["Yes", "Shall I go on?", "Yes"]


@pytest.mark.parametrize("also_here", [False, True])
def test_a_newer_export_carries_a_fact_that_was_cut_from_a_turn(memory, url, also_here):
    say(memory, f"Hello. {FERRET} I work as a baker. Any tips?")
    older, copy = list(memory.export()), open_memory(url, "copy")
    copy.restore(older)
    ferret, baker = memory.facts()
    memory.forget(ferret.id)
    if also_here:
        copy.forget(baker.id)
    for export in (list(memory.export()), older):
        assert copy.restore(export) == 0
    copy.flush()
    kept = [] if also_here else [baker.text]
    assert texts(copy.history("c1")) == [" ".join(["Hello.", *kept, "Any tips?"])]
    assert texts(copy.facts()) == kept
    assert "Zquilbert" not in repr(copy.recall("ferret Zquilbert"))


@pytest.mark.parametrize("fault", ["malformed", "taken", "twice"])
def test_a_refused_restore_stores_nothing(sqlite_url, fault):
    source, copy = open_memory(sqlite_url), open_memory(sqlite_url, "copy")
    say(source, "Step", role="tool")
    [entry] = source.export()
    entries = [replace(entry, turn=replace(entry.turn, id=str(n))) for n in range(501)]
    if fault == "taken":
        copy.record([Turn("user", "Other words", "500")], "c1")
    else:
        entries.append(replace(entries[0], fingerprint="" if fault == "malformed" else "other"))
    before = copy.history("c1")
    with pytest.raises(InvalidInput):
        copy.restore(iter(entries))
    assert copy.history("c1") == before
