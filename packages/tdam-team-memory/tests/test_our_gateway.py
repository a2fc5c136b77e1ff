"""The TDAM backend on a memwell server's gateway routes."""

import pytest
from programs import tdam_url

from integrations_common import ConfigurationError, Memory
from integrations_common.testing.backends import BackendConformance, say


@pytest.fixture
def backend(server):
    return tdam_url(server.url, server.token)


class TestConformance(BackendConformance):
    user_id = "billing-team"
    single_user = True


def test_the_persona_is_the_users_own(backend):
    memory = Memory("billing-team", backend, recall_timeout=30)
    say(memory, "Always answer in metric units.")
    block = memory.context("How tall is Mont Blanc?")
    assert "- [2025-03-01] user: Always answer in metric units." in block


def test_another_users_token_is_refused(backend):
    with pytest.raises(ConfigurationError, match=r"token .* is not for"):
        Memory("bob", backend.replace("billing-team", "bob"))
