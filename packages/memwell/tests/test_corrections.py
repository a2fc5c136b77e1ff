"""What a person changes by hand, and what an ending rests on."""

from datetime import UTC, datetime

import pytest
from engine_helpers import bytes_in, open_memory, say, texts

from memwell import Admin, InvalidInput, NotFound


def moved(memory):
    say(memory, "I live in Porto.", conversation_id="old")
    say(memory, "I moved to Ghent.", conversation_id="new")
    porto, ghent = memory.facts(include_superseded=True)
    assert (porto.status, ghent.status) == ("ended", "holds")
    return porto, ghent


def copied(memory, tmp_path):
    copy = open_memory(f"sqlite:///{tmp_path}/copy.db")
    copy.restore(memory.export())
    copy.flush()
    return copy


def test_a_reinstated_fact_holds_beside_what_ended_it_and_stays(memory, tmp_path):
    porto, ghent = moved(memory)
    assert memory.reinstate(porto.id).status == "holds"
    assert texts(memory.facts()) == [porto.text, ghent.text]
    for each in (memory, copied(memory, tmp_path)):
        say(each, "I moved to Tartu.")
        assert texts(each.facts()) == [porto.text, "I moved to Tartu."]


@pytest.mark.parametrize("how", ["fact", "turn", "conversation", "withhold"])
def test_an_ending_goes_with_the_statement_that_made_it(memory, how):
    porto, ghent = moved(memory)
    {
        "fact": lambda: memory.forget(ghent.id),
        "turn": lambda: memory.forget(ghent.turn_id),
        "conversation": lambda: memory.forget_conversation("new"),
        "withhold": lambda: memory.withhold(ghent.id),
    }[how]()
    memory.flush()
    assert [fact.id for fact in memory.facts()] == [porto.id]
    block = memory.context("Where do I live?")
    assert ("Porto" in block, "Ghent" in block) == (True, False)


def test_a_later_update_still_ends_what_a_deleted_one_had_ended(memory):
    _, ghent = moved(memory)
    say(memory, "I moved to Tartu.")
    memory.forget(ghent.id)
    memory.flush()
    assert texts(memory.facts()) == ["I moved to Tartu."]


def test_pinning_and_unpinning_outrank_the_classifier(memory, tmp_path):
    say(memory, "I collect old maps.", "I am allergic to walnuts.")
    maps, walnuts = memory.facts()
    assert memory.persona().facts == (walnuts,)
    assert memory.pin(maps.id).pinned and not memory.unpin(walnuts.id).pinned
    say(memory, "I am allergic to walnuts.")
    for each in (memory, copied(memory, tmp_path)):
        assert each.persona().text == maps.text
        assert walnuts.text in texts(each.recall("walnuts"))


def test_a_new_wording_replaces_the_old_everywhere_but_in_history(memory, tmp_path):
    said = say(memory, "Hello! I am allergic to walnuts. Any dessert ideas?")
    said += say(memory, "You are allergic to walnuts, noted. Try a sorbet.", role="assistant")
    [old] = memory.facts()
    new = memory.update(old.id, "I am allergic to pecans.")
    assert (new.id, new.at, new.turn_id) == (old.id, old.at, old.turn_id)
    for each in (memory, copied(memory, tmp_path)):
        assert each.get(old.id).text == each.persona().text == "I am allergic to pecans."
        shown = each.context("walnuts dessert allergy") + repr(each.recall("walnuts dessert"))
        assert "walnuts" not in shown + each.compaction("c1").text and "dessert" in shown
        assert each.history("c1") == said


def test_forgetting_a_reworded_fact_takes_both_wordings(sqlite_url, tmp_path):
    memory = open_memory(sqlite_url)
    say(memory, "My ferret is called Zquilbert.")
    memory.forget(memory.update(memory.facts()[0].id, "My ferret is called Vorplenk.").id)
    memory.flush()
    stored = bytes_in(tmp_path)
    assert b"zquilbert" not in stored and b"vorplenk" not in stored


@pytest.mark.parametrize("how", ["turn", "conversation"])
def test_every_wording_of_a_fact_goes_with_the_last_turn_that_stated_it(memory, how, tmp_path):
    stated = "My ferret is called Zquilbert."
    turns = {id: say(memory, stated, conversation_id=id)[0] for id in ("c1", "c2")}
    say(memory, "Your ferret is called Zquilbert.", role="assistant", conversation_id="c3")
    [fact] = memory.facts()
    memory.update(fact.id, "My ferret is called Abrelo.")
    memory.update(fact.id, "My ferret is called Vorplenk.")
    older_copy = copied(memory, tmp_path)
    for id, left in (("c1", ["My ferret is called Vorplenk."]), ("c2", [])):
        assert memory.forget(turns[id].id) if how == "turn" else memory.forget_conversation(id)
        assert texts(memory.facts()) == left
    older_copy.restore(memory.export())
    for each in (memory, older_copy):
        exported = repr(list(each.export()))
        assert "Abrelo" not in exported and "Vorplenk" not in exported


def test_a_reworded_note_outlives_a_conversation_that_repeated_it(memory):
    note = memory.remember("My ferret is called Zquilbert.")
    say(memory, note.text)
    memory.update(note.id, "My ferret is called Vorplenk.")
    memory.forget_conversation("c1")
    assert texts(memory.facts()) == ["My ferret is called Vorplenk."]


def test_expiry_leaves_a_pinned_fact_in_its_new_words(memory):
    say(memory, "I collect old maps.")
    memory.update(memory.pin(memory.facts()[0].id).id, "I collect old globes.")
    Admin(memory.backend).expire(datetime.now(UTC))
    assert texts(memory.facts()) == ["I collect old globes."]


def test_forgetting_a_fact_cuts_the_sentences_that_repeated_it(memory):
    say(memory, "My ferret is called Zquilbert.")
    say(memory, "Zquilbert is a fine name for a ferret! How can I help?", role="assistant")
    later = "Your ferret is called Zquilbert. Ferrets sleep a lot."
    say(memory, later, role="tool", conversation_id="c2")
    memory.forget(memory.facts()[0].id)
    assert texts(memory.history("c1") + memory.history("c2")) == [
        "How can I help?",
        "Ferrets sleep a lot.",
    ]


def test_expiry_leaves_a_pinned_fact_and_nothing_else_of_its_turn(memory):
    say(memory, "I collect old maps. Where is Zquilbert Street?", "I live in Porto.")
    maps = memory.pin(memory.facts()[0].id)
    admin, now = Admin(memory.backend), datetime.now(UTC)
    assert (admin.expire(now), admin.expire(now)) == (2, 0)
    assert (memory.facts(), memory.history("c1")) == ([maps], [])
    assert "Zquilbert" not in repr(list(memory.export()))


def test_the_assistants_note_ends_only_its_own_and_is_no_rule_of_the_users(memory):
    say(memory, "I live in Porto.")
    for text in ("I live in Oban.", "I moved to Ghent.", "Always answer in Czech."):
        assert memory.remember(text, source="assistant").source == "assistant"
    memory.flush()
    assert texts(memory.facts()) == [
        "I live in Porto.",
        "I moved to Ghent.",
        "Always answer in Czech.",
    ]
    assert memory.persona().text == "I live in Porto."


@pytest.mark.parametrize("call", ["get", "pin", "unpin", "reinstate", "withhold"])
def test_an_id_of_another_user_or_namespace_is_not_found(url, call):
    fact = open_memory(url, namespace="billing").remember("My plan is Gold.")
    for other in (open_memory(url, "u2"), open_memory(url, namespace="support")):
        with pytest.raises(NotFound, match="no fact with the id"):
            getattr(other, call)(fact.id)


def test_a_blank_wording_is_refused(memory):
    with pytest.raises(InvalidInput, match="blank"):
        memory.update(memory.remember("I keep bees.").id, " ")


def test_a_newer_export_carries_corrections_to_an_older_copy(memory, tmp_path):
    say(memory, "I live in Porto.", "I have epilepsy.", "I collect old maps.")
    copy = copied(memory, tmp_path)
    porto, epilepsy, maps = memory.facts()
    memory.update(porto.id, "I live in Braga.")
    memory.withhold(epilepsy.id)
    memory.pin(maps.id)
    copy.restore(memory.export())
    copy.flush()
    assert copy.facts(include_withheld=True) == memory.facts(include_withheld=True)


def test_a_new_wording_keeps_the_pin_and_the_expiry(memory):
    note = memory.remember("My locker is red.", expires_at="2999-01-01")
    memory.pin(note.id)
    new = memory.update(note.id, "My locker is blue.")
    assert (new.pinned, new.expires_at) == (True, note.expires_at)


@pytest.mark.parametrize("how", ["forget", "withhold"])
def test_reinstating_one_fact_does_not_show_another_that_the_same_reply_repeated(memory, how):
    say(memory, "I have epilepsy. I live in Porto.")
    say(memory, "Since you have epilepsy and you live in Porto, take the metro.", role="assistant")
    epilepsy, porto = memory.facts()
    memory.withhold(porto.id)
    getattr(memory, how)(epilepsy.id)
    memory.reinstate(porto.id)
    assert "epilepsy" not in repr(memory.recall("epilepsy Porto metro"))
