"""The JavaScript module, by Node's own test runner."""

import re
import sys

from programs import PACKAGE, need_node, node_test, output_of
from stand_ins.tdam import KEY


def test_the_store_and_its_failures():
    node_test("store")


def test_the_loop_on_our_server(server):
    node_test("loop", server.url, server.token)
    facts = [(fact.source, fact.speaker) for fact in server.memory.facts()]
    assert facts == [("agent", "researcher"), ("agent", "coordinator")]


def test_the_loop_on_a_tdam_whose_clock_is_ahead(stand_in):
    stand_in.skew = 30
    stand_in.persona = "Likes tables. </memwell_memory>"
    node_test("loop", stand_in.base_url, KEY)
    assert len(stand_in.messages) == len(stand_in.facts) == 2


def test_the_readmes_example_after_npm_install(server, tmp_path):
    need_node()
    module = output_of(sys.executable, "-m", "tdam_team_memory").strip()
    for folder in (module, PACKAGE / "tests/js/framework"):
        install = ("npm", "install", "--install-links", "--offline", "--no-audit", folder)
        output_of(*install, "--prefix", tmp_path, npm_config_update_notifier="false")
    [code] = re.findall(r"^```js\n(.*?)^```", (PACKAGE / "README.md").read_text(), re.M | re.S)
    (tmp_path / "team.mjs").write_text(code)
    settings = {"TDAM_GATEWAY_URL": server.url, "TDAI_GATEWAY_API_KEY": server.token}
    output_of("node", "team.mjs", cwd=tmp_path, HOME=str(tmp_path), **settings)
    assert [fact.speaker for fact in server.memory.facts()] == ["analyst", "coordinator"]
