"""The hook, from built wheels in a clean environment, and runs in processes of their own."""

import json
from pathlib import Path

import pytest
from environments import PROJECTS, VENDOR, Environments, unpack_chatdev
from workflows import FACT, NEW_PROCESS, QUESTION, RUN, call, run

from chatdev_memorysync import register

STORES = [
    {"node": "DesignConfig", "field": "graph"},
    {"node": "GraphDefinition", "field": "memory"},
]
FORM = [*STORES, {"node": "MemoryStoreConfig", "field": "config", "value": "memorysync"}]
SCHEMA = f"""
import json
from runtime.bootstrap.schema import ensure_schema_registry_populated
ensure_schema_registry_populated()
from utils.schema_exporter import build_schema_response
print(json.dumps([build_schema_response(each)["fields"] for each in {[STORES, FORM]}]))
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = unpack_chatdev(tmp_path_factory.mktemp("checkout"))
    (folder / "run.py").write_text(RUN)
    (folder / "schema.py").write_text(SCHEMA)
    return folder


@pytest.fixture(scope="module")
def environments(tmp_path_factory):
    return Environments(tmp_path_factory.mktemp("environments"))


@pytest.fixture(scope="module")
def bare(environments):
    return environments.make()


@pytest.fixture(scope="module")
def python(environments):
    return environments.make(*environments.wheels())


def test_a_second_process_recalls_the_first_for_that_user_alone(config, python, checkout):
    command = (python, checkout / "run.py")
    assert run(config, FACT, python=command).answer == "Noted."
    assert FACT in run(config, QUESTION, python=command).prompts[0]
    assert FACT not in run(config | {"user_id": "bob"}, QUESTION).prompts[0]
    assert Path("faults.log").read_text() == ""


def test_a_write_just_before_exit_is_delivered_by_an_installed_chatdev(hosted, service):
    run(hosted, FACT, python=NEW_PROCESS)
    assert service.texts("alice") == [FACT]


def test_the_console_lists_the_type_and_its_fields(python, checkout):
    store, form = json.loads(call(python, checkout / "schema.py").splitlines()[-1])
    assert {"memorysync", "simple"} <= {name for each in store for name in each.get("enum", ())}
    assert [field["name"] for field in form if field["required"]] == ["user_id"]
    assert {"api_key", "session_id", "backend", "user_sources"} < {each["name"] for each in form}


def test_an_unrelated_program_gets_one_module_and_no_message(bare, python):
    modules = "import sys; sys.stderr = sys.stdout; import json; print(*sys.modules)"
    without, with_hook = (set(call(each, "-c", modules).split()) for each in (bare, python))
    assert with_hook - without == {"chatdev_memorysync_hook"}


@pytest.mark.parametrize(
    ("source", "logged"), [("", ""), ("register_memory_store = 1", "could not be registered")]
)
def test_a_module_that_only_shares_chatdevs_name_still_loads(python, source, logged):
    module = Path("runtime/node/agent/memory/builtin_stores.py")
    module.parent.mkdir(parents=True)
    module.write_text(source)
    load = "import sys; sys.stderr = sys.stdout; import runtime.node.agent.memory.builtin_stores"
    output = call(python, "-c", load)
    assert logged in output if logged else not output


def test_chatdev_in_another_environment_rejects_the_type(bare, checkout, local):
    with pytest.raises(AssertionError, match="unsupported memory store type 'memorysync'"):
        run(local, FACT, python=(bare, checkout / "run.py"))


def test_an_editable_install_registers_whatever_is_imported_first(environments, checkout):
    python = environments.make(*(part for project in PROJECTS for part in ("-e", project)))
    for first in ("chatdev_memorysync.store", "chatdev_memorysync.config"):
        assert '"memorysync"' in call(python, "-c", f"import {first}\n{SCHEMA}", cwd=checkout)


def test_registering_again_is_harmless(local):
    assert register() and register()
    assert run(local, QUESTION).answer == "Noted."


def test_the_vendors_adapter_shares_the_stand_in_with_ours(environments, checkout, hosted, memory):
    # It has our import name, and finds ChatDev only if that is on the path from the start.
    vendor = ("env", f"PYTHONPATH={checkout}", environments.make(VENDOR), "-c", RUN)
    run(hosted, "I keep bees.")
    memory.flush()
    assert "I keep bees." in run(hosted, f"{FACT} Any tips on bees?", python=vendor).prompts[0]
    assert FACT in run(hosted, QUESTION).prompts[0]
