from pathlib import Path

from stand_ins.openai import OpenAIStandIn

from integrations_common.testing.adapters.readme import printed_by


def test_the_example_remembers(monkeypatch):
    readme = Path(__file__).parents[1] / "README.md"
    assert printed_by(readme, OpenAIStandIn, monkeypatch) == ["Walnuts."]
