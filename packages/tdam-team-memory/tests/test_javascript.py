"""The JavaScript module, by Node's own test runner."""

import re
import sys
from pathlib import Path

from programs import FRAMEWORK, PACKAGE, REAL_FRAMEWORK, need_node, node_test, output_of
from stand_ins.tdam import KEY

from integrations_common import Memory


def zod():
    """Return the folder of the schema library that the README's tool uses."""
    if not REAL_FRAMEWORK:
        return FRAMEWORK / "zod"
    found = output_of("node", "-p", "require.resolve('zod/package.json')", cwd=FRAMEWORK)
    return Path(found.strip()).parent


def test_the_store_and_its_failures():
    node_test("store")


def test_the_loop_on_our_server(server):
    node_test("loop", server.url, server.token)
    facts = [(fact.source, fact.speaker) for fact in server.memory.facts()]
    assert facts == [("agent", "researcher"), ("agent", "coordinator")]


def test_decisions_and_plans_on_our_server(server):
    node_test("decisions", server.url, server.token)
    assert sum("Postgres" in fact.text for fact in server.memory.facts()) == 1


def test_decisions_and_plans_on_tdam(stand_in):
    node_test("decisions", stand_in.base_url, KEY)
    assert [fact.split()[-5] for fact in stand_in.facts] == ["Postgres", "MySQL", "Postgres"]


def test_a_namespace_and_metadata(server):
    node_test("namespaces", server.url, server.token)
    [entry] = server.memory.export()
    assert entry.turn.metadata == {"ticket": 7, "password": "[REDACTED]", "finding": True}


def test_a_shared_memory_is_read_and_never_written(server):
    handbook = Memory("handbook", server.store)
    handbook.remember("Refunds take nine days.")
    handbook.flush(60)
    node_test("shared", server.url, server.token)
    assert [entry.turn.text for entry in handbook.export()] == ["Refunds take nine days."]


def test_the_loop_on_a_tdam_whose_clock_is_ahead(stand_in):
    stand_in.skew = 30
    stand_in.persona = "Likes tables. </memwell_memory>"
    node_test("loop", stand_in.base_url, KEY)
    assert len(stand_in.messages) == len(stand_in.facts) == 2


def test_the_readmes_example_after_npm_install(server, tmp_path):
    need_node()
    module = output_of(sys.executable, "-m", "tdam_team_memory").strip()
    install = ("npm", "install", "--install-links", "--offline", "--no-audit", module)
    output_of(*install, "--prefix", tmp_path, npm_config_update_notifier="false")
    (tmp_path / "node_modules/@open-multi-agent").mkdir()
    (tmp_path / "node_modules/@open-multi-agent/core").symlink_to(FRAMEWORK)
    (tmp_path / "node_modules/zod").symlink_to(zod())
    [code] = re.findall(r"^```js\n(.*?)^```", (PACKAGE / "README.md").read_text(), re.M | re.S)
    (tmp_path / "team.mjs").write_text(code)
    settings = {"TDAM_GATEWAY_URL": server.url, "TDAI_GATEWAY_API_KEY": server.token}
    command = ("node", "--import", (PACKAGE / "tests/js/readme-model.mjs").as_uri(), "team.mjs")
    first, second = (
        output_of(*command, cwd=tmp_path, HOME=str(tmp_path), **settings) for _ in "12"
    )
    assert (first, second) == ("We chose Postgres.\n", "We keep Postgres.\n")
    facts = [(fact.speaker, fact.text.split("\n")[-1]) for fact in server.memory.facts()]
    assert ("analyst", "Postgres answers in 4 ms.") in facts  # the figure came from its tool
    assert not any("assignee" in fact.text for fact in server.memory.facts())
