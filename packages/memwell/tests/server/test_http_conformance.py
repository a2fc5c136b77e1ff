import pytest

from integrations_common.testing.backends import BackendConformance


class TestOverHttp(BackendConformance):
    @pytest.fixture
    def backend(self, server):
        return server.url_with(server.token())
