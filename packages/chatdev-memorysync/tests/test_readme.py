import re
import tomllib
from pathlib import Path

from environments import install_as_the_readme_says
from stand_ins.openai import OpenAIStandIn
from workflows import prompts_of

from chatdev_memorysync.config import MemorySyncMemoryConfig
from integrations_common import Memory

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", README, re.DOTALL))


def undated(text):
    return re.sub(r"\[\d{4}-\d\d-\d\d\]", "", text).strip()


def test_the_example_prompts_the_model_as_shown(monkeypatch):
    # The model is loaded first, so that a busy machine cannot use up the default budget.
    warm = Memory("someone-else")
    warm.remember("My bike is teal.")
    warm.flush(60)
    Path("assistant.yaml").write_text(BLOCKS["yaml"])
    with OpenAIStandIn() as model:
        monkeypatch.setenv("BASE_URL", model.url)
        monkeypatch.setenv("API_KEY", "unused")
        exec(BLOCKS["python"], {})
    assert undated(BLOCKS["text"]) in undated(prompts_of(model)[1])


def test_every_key_is_documented():
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", README)) == set(MemorySyncMemoryConfig.FIELD_SPECS)


def test_the_install_command_keeps_chatdevs_pin_on_click(tmp_path):
    project = 'name = "devall"\nversion = "1"\nrequires-python = ">=3.12"'
    Path("pyproject.toml").write_text(f'[project]\n{project}\ndependencies = ["click<8.3"]')
    install_as_the_readme_says(tmp_path, UV_NO_SYNC="1")
    locked = {
        p["name"]: p["version"] for p in tomllib.loads(Path("uv.lock").read_text())["package"]
    }
    assert locked["click"].startswith(("8.1.", "8.2."))
    assert {"chatdev-memorysync", "memwell"} <= locked.keys()
