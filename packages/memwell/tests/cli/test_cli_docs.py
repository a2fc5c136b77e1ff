import re
import shlex
from pathlib import Path

import click

from memwell.cli import main

PAGE = (Path(__file__).parents[4] / "docs" / "cli.md").read_text(encoding="utf-8")


def test_the_examples_print_what_the_page_shows(cli):
    for name, content in re.findall(r'```json title="(.+?)"\n(.*?)```', PAGE, re.DOTALL):
        Path(name).write_text(content)
    examples = re.findall(r"^\$ memwell (.+)\n((?:[^$`].*\n)*)", PAGE, re.MULTILINE)
    assert len(examples) == PAGE.count("$ memwell") > 0
    for command, shown in examples:
        pattern = ".*".join(map(re.escape, shown.split("...")))
        result = cli(*shlex.split(command))
        output = result.stdout + result.stderr
        assert re.fullmatch(pattern, output, re.DOTALL), output


def test_the_page_lists_each_command_with_its_options():
    context, shared = click.Context(main), {"--user", "--tenant", "--backend", "--json"}
    shared.add("--namespace")
    for name in set(main.list_commands(context)) - {"serve", "token", "mcp"}:
        row = re.search(rf"^\| `{name}[ `].*", PAGE, re.MULTILINE)[0]
        parameters = main.get_command(context, name).params
        options = {each.opts[0] for each in parameters if isinstance(each, click.Option)}
        assert set(re.findall(r"--[a-z-]+", row)) == options - shared
