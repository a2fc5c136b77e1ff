import pytest
from camel.agents import ChatAgent
from scripted import Scripted, weather
from stand_ins.synap import SynapStandIn

from integrations_common import Memory
from integrations_common._policy.shared_state import close_all
from integrations_common.backends.synap import conversation_uuid, stream
from synap_camel_ai import SynapAgentMemory
from synap_camel_ai.connection import backend_of


@pytest.fixture(autouse=True)
def workdir(tmp_path, monkeypatch):
    """CAMEL's summarizer leaves files in the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def synap(private_home, monkeypatch):
    monkeypatch.setattr(stream, "OPEN_SECONDS", 30)  # a busy machine must not choose the route
    with SynapStandIn() as stand_in:
        for name, value in stand_in.env.items():
            monkeypatch.setenv(name, value)
        yield stand_in
        close_all()


class World:
    """Agents on one backend. `source` is the first argument that they are given."""

    def __init__(self, source, synap=None):
        self.source, self.synap = source, synap

    def agent(self, *replies, user="alice", kind=ChatAgent, chat=(), **options):
        """Return an agent and its model. `chat` is for the agent, and `options` for its memory."""
        model = Scripted(*replies)
        memory = SynapAgentMemory(self.source, user, **{"recall_timeout": 60, **options})
        chat = {"system_message": "Be brief.", "tools": [weather], **dict(chat)}
        return kind(model=model, memory=memory, **chat), model

    def memory(self, user="alice", customer=None):
        return Memory(user, backend_of(self.source), tenant_id=customer, recall_timeout=60)

    def tell(self, text, user="alice", **options):
        """Have an earlier agent hear something."""
        agent, _ = self.agent(user=user, **options)
        agent.step(text)
        agent.memory.long_term.flush()

    def stored(self, agent, conversation_id=None):
        """Return the role and text of each turn that the backend has of the conversation."""
        memory, name = agent.memory.long_term, conversation_id or agent.memory.conversation_id
        memory.flush()
        if not self.synap:
            return [(turn.role, turn.text) for turn in memory.history(name)]
        theirs = conversation_uuid(memory.scope, name)
        said = self.synap.said("conversation_id", "role", "content")
        return [(role, text) for where, role, text in said if where == theirs]

    def compact(self, agent, summary, keep=0):
        memory = agent.memory
        memory.long_term.flush()
        theirs = conversation_uuid(memory.long_term.scope, memory.conversation_id)
        self.synap.compact(theirs, summary, keep)


@pytest.fixture
def local(sqlite_url):
    return World(sqlite_url)


@pytest.fixture
def hosted(synap, tmp_path):
    return World(synap.sdk(tmp_path / "sdk"), synap)


@pytest.fixture(params=["local", "hosted"])
def world(request):
    return request.getfixturevalue(request.param)
