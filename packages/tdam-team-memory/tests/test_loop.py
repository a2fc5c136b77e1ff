"""A second run, in a new process, builds on the first."""

from programs import assert_the_second_run_builds_on_the_first, tdam_url
from stand_ins.tdam import KEY


def test_embedded(sqlite_url):
    assert_the_second_run_builds_on_the_first(sqlite_url)


def test_through_our_gateway_routes(server):
    assert_the_second_run_builds_on_the_first(tdam_url(server.url, server.token))
    speakers = [(fact.source, fact.speaker) for fact in server.memory.facts()]
    assert speakers == [("agent", name) for name in ("researcher", "analyst", "planner")]


def test_on_tdam(stand_in):
    assert_the_second_run_builds_on_the_first(tdam_url(stand_in.base_url, KEY))
    assert len(stand_in.facts) == 3
