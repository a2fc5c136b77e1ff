"""What one namespace's statements do to facts outside it."""

import pytest
from engine_helpers import open_memory, say, texts

OLDER, NEWER = "I work at Acme.", "I no longer work at Acme."


@pytest.fixture
def readers(url):
    return [open_memory(url, namespace=name) for name in (None, "billing", "support")]


def test_facts_merge_and_end_only_within_a_namespace(readers):
    whole, billing, support = readers
    say(support, OLDER)
    say(billing, OLDER, NEWER)
    assert (texts(billing.facts()), texts(support.facts())) == ([NEWER], [OLDER])
    assert [fact.mentions for fact in whole.facts(include_superseded=True)] == [1, 1, 1]


@pytest.mark.parametrize("order", [1, -1])
def test_a_statement_outdates_an_older_fact_for_its_own_readers(readers, url, order):
    whole, billing, support = readers
    for memory, text, at in [(whole, OLDER, "2024-01-01"), (billing, NEWER, "2024-06-01")][::order]:
        say(memory, text, at=at)
        billing.context("Where do I work?")  # which fills the caches
    assert texts(billing.facts()) == [NEWER]
    assert NEWER in billing.context("Where do I work?")
    assert OLDER not in billing.context("Where do I work?")
    assert (texts(support.facts()), texts(whole.facts())) == ([OLDER], [OLDER, NEWER])
    assert NEWER not in support.context("Where do I work?")

    copy = open_memory(url, "copy", namespace="billing")
    copy.restore(billing.export())
    copy.flush()
    assert texts(copy.facts()) == [NEWER]


@pytest.mark.parametrize("how", ["forget", "reinstate", "say again"])
def test_an_outdated_fact_can_hold_again(readers, how):
    whole, billing, _ = readers
    say(whole, OLDER)
    say(billing, NEWER)
    older, newer = billing.facts(include_superseded=True)
    assert older.superseded_by == newer.id
    if how == "forget":
        billing.forget(newer.id)
    elif how == "reinstate":
        billing.reinstate(older.id)
    else:
        say(whole, OLDER)
    billing.flush()
    assert OLDER in texts(billing.facts())
    assert OLDER in billing.context("Where do I work?")
