import pytest

from integrations_common.testing.backends import BackendConformance


class TestEngine(BackendConformance):
    @pytest.fixture
    def backend(self, url):
        return url
