"""The block's links and `now`, through the HTTP client and the TDAM routes."""

from datetime import UTC, datetime

from integrations_common import Turn

OLDER, LATER = "the offsite is on 3 May in Bruges", "offsite got pushed to the 17th"


def test_links_and_the_time_of_asking_cross_the_wire(server, token):
    inside = server.inside()
    inside.record([Turn("user", OLDER, at="2024-01-10T12:00")], "c1")
    inside.record([Turn("user", LATER, at="2024-02-20T12:00")], "c2")
    inside.flush()
    memory = server.client()
    assert LATER in memory.context("Bruges", limit=1)
    assert LATER in server.post("/recall", token, {"query": "Bruges", "session_key": "s"}).text

    asked, now = "what did we talk about yesterday", datetime(2024, 1, 11, tzinfo=UTC)
    assert OLDER in [hit.text for hit in memory.search(asked, now=now)]
    assert memory.search(asked) == []
