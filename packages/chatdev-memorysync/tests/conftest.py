import pytest
from stand_ins.memorysync import KEY, MemorySyncStandIn

from integrations_common import Memory
from integrations_common._policy.shared_state import close_all


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    """ChatDev writes its runs and logs where it is started."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def service():
    with MemorySyncStandIn() as stand_in:
        yield stand_in
        stand_in.faults.clear()
        close_all()  # or a write that is under way would fail as the service goes


# The long timeouts keep a busy machine from failing a test. The default has tests of its own.
@pytest.fixture
def hosted(service):
    return {"user_id": "alice", "api_key": KEY, "base_url": service.base_url, "recall_timeout": 60}


@pytest.fixture
def local():
    return {"user_id": "alice", "recall_timeout": 60}


@pytest.fixture(params=["local", "hosted"])
def config(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def memory(request):
    """Alice's memory where the test's config keeps it."""
    uses_service = "service" in request.fixturenames or (
        "config" in request.fixturenames and "api_key" in request.getfixturevalue("config")
    )
    return Memory("alice", request.getfixturevalue("service").url if uses_service else None)
