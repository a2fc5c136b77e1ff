"""The real Codex CLI and Gemini CLI, with a scripted model. `nox -s coding_hosts` runs these."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from helpers import AGAIN, FIX, HOOK, MEMWELL, PROBLEM, RULE, git, repository
from memwell_server import ServerProcess, create_token
from scripted import ScriptedModel

from integrations_common import Memory
from memwell.models.files import cached_folder

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]

CODEX_SETTINGS = """
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
sandbox_mode = "danger-full-access"
chatgpt_base_url = "{url}"
analytics.enabled = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
"""
GEMINI_SETTINGS = """{
  // Gemini CLI reads comments, so they must survive.
  "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false},
  "model": {"name": "gemini-2.5-pro"}
}
"""


class Machine:
    """A new home folder, in which programs run with no variables but those named here."""

    def __init__(self, home, model, model_folder):
        self.home, self.model = home, model
        self.programs = Path(os.environ["CODING_HOSTS"])
        self.store = f"sqlite:///{home}/.local/share/memwell/memory.db"
        self.variables = {
            "HOME": home,
            "PATH": f"{Path(shutil.which('node')).parent}:/usr/bin:/bin",
            "GEMINI_API_KEY": "unused",
            "GOOGLE_GEMINI_BASE_URL": model.base_url,
        }
        shutil.copytree(model_folder, cached_folder(home / ".cache/huggingface/hub"))
        self.write(".codex/config.toml", CODEX_SETTINGS.format(url=model.base_url))
        self.write(".gemini/settings.json", GEMINI_SETTINGS)

    def write(self, name, text):
        (self.home / name).parent.mkdir(exist_ok=True)
        (self.home / name).write_text(text)

    def run(self, *command, folder=None):
        options = {"env": self.variables, "stdin": subprocess.DEVNULL, "timeout": 180}
        done = subprocess.run(
            command, cwd=folder or self.home, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def codex(self, folder, *arguments):
        """Return the model's last prompt. The flag stands for a person's approval in /hooks."""
        return self._host(folder, "codex", "exec", "--dangerously-bypass-hook-trust", *arguments)

    def gemini(self, folder, prompt, *options):
        return self._host(folder, "gemini", *options, "--prompt", prompt)

    def _host(self, folder, name, *arguments):
        self.model.requests.clear()
        self.run(self.programs / name, *arguments, folder=folder)
        return self.model.requests[-1]


@pytest.fixture
def machine(home, model_folder):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run `nox -s coding_hosts`."
    with ScriptedModel() as model:
        yield Machine(home, model, model_folder)


def test_a_fix_from_codex_reaches_gemini_in_another_worktree_and_no_other_repository(machine):
    shop, other = repository(machine.home / "shop"), repository(machine.home / "other")
    worktree, model = machine.home / "shop-hotfix", machine.model
    git(shop, "worktree", "add", worktree)
    for host in ("codex", "gemini"):
        machine.run(HOOK, "install", host)
    machine.variables["CLAUDE_PROJECT_DIR"] = other  # as if a Claude Code there had started them

    model.reply, model.command = FIX, "echo TOOL$((6 * 7))OUTPUT"
    assert "TOOL42OUTPUT" in machine.codex(shop, f"{PROBLEM} {RULE}")
    model.reply = "I will try that."
    (worktree / "notes.txt").write_text("Always deploy on Fridays.")
    prompt = machine.gemini(worktree, f"{AGAIN} See @notes.txt")
    assert (prompt.count("keepalive to 75"), prompt.count(RULE)) == (1, 1)
    assert "deploy on Fridays" in prompt
    prompt = machine.gemini(other, AGAIN)
    assert AGAIN in prompt
    assert ("keepalive" in prompt, RULE in prompt) == (False, False)

    assert "No problems found" in machine.run(MEMWELL, "doctor")
    stored = [entry.turn for entry in Memory("default", machine.store).export()]
    assert [turn.text for turn in stored if turn.role != "system"] == [
        *(f"{PROBLEM} {RULE}", FIX),
        *(f"{AGAIN} See @notes.txt", model.reply),
        *(AGAIN, model.reply),
    ]
    assert subprocess.run(["pgrep", "-f", str(HOOK)]).returncode == 1
    machine.run(HOOK, "uninstall", "gemini")
    assert (machine.home / ".gemini/settings.json").read_text() == GEMINI_SETTINGS


def test_a_rule_is_in_the_prompt_once_after_a_resume_and_after_a_compaction(machine):
    shop = repository(machine.home / "shop")
    machine.run(HOOK, "install", "codex")
    machine.run(HOOK, "install", "gemini", "--project", shop)
    machine.gemini(shop, RULE)
    assert machine.gemini(shop, "Add a page for refunds.").count(RULE) == 1
    assert machine.gemini(shop, "Now add a test.", "--resume", "latest").count(RULE) == 1

    assert machine.codex(shop, "Add a page for returns.").count(RULE) == 1
    assert machine.codex(shop, "resume", "--last", "Now add a test.").count(RULE) == 1
    settings = machine.home / ".codex/config.toml"
    settings.write_text(f"model_auto_compact_token_limit = 1000\n{settings.read_text()}")
    assert machine.codex(shop, "resume", "--last", "Now document it.").count(RULE) == 1
    stored = [entry.turn.text for entry in Memory("default", machine.store).export()]
    assert stored.count("(context reset)") == 2  # Gemini's resume, and Codex's compaction


def test_both_hosts_get_the_mcp_tools_over_http_with_the_documented_settings(machine, sqlite_url):
    page = (Path(__file__).parents[3] / "docs/mcp.md").read_text("utf-8")
    shop = repository(machine.home / "shop")
    token = machine.variables["MEMWELL_TOKEN"] = create_token(sqlite_url, "--user", "alice")
    with ServerProcess(sqlite_url) as server:
        page = page.replace("http://127.0.0.1:8420", server.url).replace(
            "Bearer TOKEN", f"Bearer {token}"
        )
        with (machine.home / ".codex/config.toml").open("a") as settings:
            settings.write(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[0] + "required = true")
        servers = json.loads(re.findall(r"```json\n(.*?)```", page, re.DOTALL)[1])["mcpServers"]
        added = f'{{"mcpServers": {json.dumps(servers)},'
        machine.write(".gemini/settings.json", GEMINI_SETTINGS.replace("{", added, 1))
        assert "search_memory" in machine.codex(shop, "Hello")
        assert "search_memory" in machine.gemini(shop, "Hello", "--yolo")
