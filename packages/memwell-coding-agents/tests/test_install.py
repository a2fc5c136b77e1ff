import json
import random
import subprocess

import pytest
from helpers import HOOK

from memwell_coding_agents.setup import jsonc
from memwell_coding_agents.setup.cli import run
from memwell_coding_agents.setup.hosts import HOSTS

THEIRS = {"type": "command", "command": "echo memwell-hook ran"}
PLAIN = {"model": "é // no comment", "hooks": {"Stop": [{"hooks": [THEIRS]}]}, "limit": 1.0}
SAVED = {
    "plain": json.dumps(PLAIN, indent=2, ensure_ascii=False) + "\n",
    "one line": json.dumps(PLAIN),
    "tabs": json.dumps(PLAIN, indent="\t"),
    "Windows": "\ufeff" + json.dumps(PLAIN, indent=4).replace("\n", "\r\n"),
    "comments": '// mine\n{\n  /* "hooks": {}, */\n  "url": "a//b" // last, ]}\n}\n',
    "only a comment": "{\n  // later\n}",
    "no members": "{}\n",
    "a key twice": '{"hooks": 1, "hooks": {"enabled": true}}',
}


@pytest.fixture(autouse=True)
def as_the_command(monkeypatch):
    monkeypatch.setattr("sys.argv", [str(HOOK)])


@pytest.fixture
def settings(home):
    (home / ".claude").mkdir()
    return home / ".claude/settings.json"


def commands(path, event):
    groups = jsonc.loads(path.read_text("utf-8-sig"))["hooks"][event]
    return [hook["command"] for group in groups for hook in group["hooks"]]


@pytest.mark.parametrize("form", SAVED)
def test_installing_twice_adds_one_hook_and_uninstalling_restores_each_byte(settings, form):
    settings.write_bytes(SAVED[form].encode())
    assert run(["install", "claude"]) == run(["install", "claude"]) == 0
    for event in HOSTS["claude"].events:
        assert commands(settings, event).count(f"{HOOK} || true") == 1
    content = settings.read_bytes()
    assert content.count(b"\r\n") == (content.count(b"\n") if form == "Windows" else 0)
    assert run(["uninstall", "claude"]) == 0
    assert settings.read_bytes() == SAVED[form].encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"a": 1,\n"b" 2}', "line 3"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"[]", "not an object"),
        (b'{"hooks": {"Stop": {}}}', "`hooks.Stop` is not a list"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_left_alone(settings, content, cause, capsys):
    settings.write_bytes(content)
    assert run(["install", "claude"]) == 1
    said = capsys.readouterr().err
    assert (cause in said, str(settings) in said, settings.read_bytes()) == (True, True, content)


def test_a_link_and_permissions_stay(settings, tmp_path, capsys):
    real = tmp_path / "dotfile"
    real.write_text(" \n")
    real.chmod(0o640)
    settings.symlink_to(real)
    assert run(["install", "claude"]) == 0
    assert (settings.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    real.chmod(0o440)
    assert (run(["uninstall", "claude"]), "read-only" in capsys.readouterr().err) == (1, True)
    assert commands(real, "Stop")


def test_a_write_that_fails_leaves_the_old_file_and_no_other(settings, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    settings.write_text("{}")
    monkeypatch.setattr("os.fsync", full)
    assert run(["install", "claude"]) == 1
    assert [file.read_text() for file in settings.parent.iterdir()] == ["{}"]


def test_a_moved_program_replaces_the_old_and_a_missing_one_blocks_nothing(settings, monkeypatch):
    old = {"type": "command", "command": "/old/memwell-hook"}
    settings.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [old, THEIRS]}]}}))
    monkeypatch.setattr("sys.argv", ["/it's $new/memwell-hook"])
    assert run(["install", "claude"]) == 0
    ours, theirs = commands(settings, "Stop")
    done = subprocess.run(ours, shell=True, capture_output=True, text=True)
    assert (theirs, done.returncode) == (THEIRS["command"], 0)
    assert "/it's $new/memwell-hook" in done.stderr


@pytest.mark.parametrize("program", ["memwell-hook", "'/o ld/memwell-hook' || true"])
@pytest.mark.parametrize("variables", ["MEMWELL_USER=bob ", "env A= MEMWELL_URL='sqlite:///a b' "])
def test_installing_again_keeps_what_the_user_set_for_the_hook(settings, variables, program):
    mine = {"type": "command", "command": variables + program, "timeout": 30}
    settings.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [mine]}]}}))
    assert run(["install", "claude"]) == 0
    for event in HOSTS["claude"].events:
        assert commands(settings, event) == [f"{variables}{HOOK} || true"]
    assert '"timeout": 30' in settings.read_text()
    assert (run(["uninstall", "claude"]), settings.read_text()) == (0, "{}")


@pytest.mark.parametrize(
    "command",
    ["notify-send done; /x/memwell-hook", "uv run memwell-hook || true", "memwell-hook 2>>log"],
)
def test_a_command_of_the_users_own_is_neither_deleted_nor_doubled(settings, command, capsys):
    saved = json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}})
    settings.write_text(saved)
    for action in ("install", "uninstall"):
        assert (run([action, "claude"]), settings.read_text()) == (1, saved)
        assert "command of your own, under `hooks.Stop`" in capsys.readouterr().err


def test_each_host_has_its_files(home, tmp_path, monkeypatch):
    def written(folder):
        return sorted(str(file.relative_to(folder)) for file in folder.rglob("*.json"))

    usual = [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"]
    for host in HOSTS.values():
        monkeypatch.setenv(host.variable, str(home / "moved"))
    assert [run(["uninstall", name]) for name in HOSTS] == [0] * 3
    assert [run(["install", name, "--project", str(tmp_path)]) for name in HOSTS] == [0] * 3
    assert (written(tmp_path), written(home)) == (usual, [])
    assert [run(["install", name]) for name in HOSTS] == [0] * 3
    assert written(home / "moved") == [".gemini/settings.json", "hooks.json", "settings.json"]
    assert run(["install", "emacs"]) == 1


def test_removing_any_member_keeps_the_others_and_every_comment():
    chance = random.Random(0)
    for _ in range(500):
        keys = list("abcd"[: chance.randint(1, 4)])
        tokens = "{ " + " , ".join(f'"{key}" : [1]' for key in keys) + " }"
        gaps = ["", " ", "\n  ", "\r\n", " // X, }\n", "/* X, ] */"]
        text = "".join(t + ("" if t[0] in '":' else chance.choice(gaps)) for t in tokens.split())
        keys.remove(gone := chance.choice(keys))
        left = jsonc.remove(text, [gone])
        assert (list(jsonc.loads(left)), left.count("X")) == (keys, text.count("X"))
        assert list(jsonc.loads(jsonc.add(left, [], "z", {}))) == [*keys, "z"]
