from pathlib import Path

from agents import set_default_openai_api
from stand_ins.openai import OpenAIStandIn

from integrations_common.testing.adapters_readme import printed_by


def test_the_examples_remember(monkeypatch):
    set_default_openai_api("chat_completions")  # the stand-in has no Responses API
    readme = Path(__file__).parents[1] / "README.md"
    assert printed_by(readme, OpenAIStandIn, monkeypatch) == ["Walnuts.", "Walnuts."]
