"""What the embedder's and the LLM's clients share."""

import time
from email.utils import formatdate

import pytest
from stand_ins.openai import OpenAIStandIn

from integrations_common import BackendUnavailable, Refused
from memwell.models.remote import service
from memwell.settings import Endpoint

BODY = {"model": "m", "input": "tea"}


@pytest.fixture
def vendor():
    with OpenAIStandIn() as stand_in:
        yield stand_in


def test_a_base_urls_query_stays_a_query(vendor):
    client = service("embedder", Endpoint(f"{vendor.url}/?api-version=2024-10-21", "m"))
    assert client.call("POST", "embeddings", BODY)["data"]
    assert vendor.paths == ["/v1/embeddings?api-version=2024-10-21"]


@pytest.mark.parametrize("as_date", [False, True])
def test_no_request_is_sent_until_retry_after_has_passed(vendor, monkeypatch, as_date):
    client = service("embedder", Endpoint(vendor.url, "m"))
    wait = formatdate(time.time() + 600, usegmt=True) if as_date else "600"
    vendor.failure = (429, {}, {"Retry-After": wait})
    for _ in range(3):
        with pytest.raises(BackendUnavailable):
            client.call("POST", "embeddings", BODY)
    assert len(vendor.paths) == 1
    vendor.failure, clock = None, time.monotonic
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: clock() + 601)
        assert client.call("POST", "embeddings", BODY)["data"]


def test_an_error_in_a_list_is_shown(vendor):
    vendor.failure = (400, [{"error": {"code": 400, "message": "API key not valid."}}], {})
    with pytest.raises(Refused, match="API key not valid"):
        service("LLM", Endpoint(vendor.url, "m")).call("POST", "chat/completions", {})
