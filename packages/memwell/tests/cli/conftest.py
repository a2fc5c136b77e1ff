import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from memwell.cli import main


class Cli:
    """Runs commands in this process. Any exception that would print a traceback is raised."""

    def __call__(self, *arguments, status=0, input=None):
        runner = CliRunner()
        runner.mix_stderr = False  # click 8.1; later ones always keep the streams apart
        result = runner.invoke(main, arguments, input=input, catch_exceptions=False)
        assert result.exit_code == status, result.stdout + result.stderr
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def error(self, *arguments, status=1):
        return self(*arguments, status=status).stderr

    def load(self, *values, name="chat.jsonl", options=()):
        """Import a file with one value a line."""
        Path(name).write_text("".join(json.dumps(value) + "\n" for value in values))
        return self.json("import", name, *options)

    def chats(self):
        return [
            [turn["text"] for turn in self.json("history", each["id"])]
            for each in self.json("conversations")
        ]


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cli()
