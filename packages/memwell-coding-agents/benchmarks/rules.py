"""Which orders in coding chats become standing rules, and which rules reach a later request.

A chat file holds one turn a line, after a line `== REPOSITORY`. A turn starts with its label:
`O:` a one-off order, `R:` a rule for the repository, `G:` a rule for all repositories, `-:` another
prompt, or `A:` a reply. After a rule, `=>` gives a later request that touches it.
"""

import json
import os
import secrets
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from integrations_common import Memory
from integrations_common.adapter import subject_words
from memwell_coding_agents.hook.events import parse
from memwell_coding_agents.hook.responding import Responder

_EVERYDAY = ("commit this", "push it and open a PR", "run the tests", "fix the build")


@click.command(help=__doc__)
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(files: tuple[Path, ...]) -> None:
    for file in files or sorted(Path(__file__).with_name("chats").glob("*.txt")):
        counts: Counter[str] = Counter()
        totals: Counter[str] = Counter()
        click.echo(f"\n{file.name}")
        for measure, wanted, found, text in trials(file.read_text("utf-8")):
            counts[measure] += found
            totals[measure] += 1
            if wanted is not None and found != wanted:
                click.echo(f"  {measure}: {'yes' if found else 'no'}: {text}")
        for measure in sorted(totals):
            click.echo(f"| {measure} | {counts[measure]} of {totals[measure]} |")


def trials(chats: str) -> Iterator[tuple[str, bool | None, bool, str]]:
    """Yield each measure, the right outcome if there is one, the outcome, and the turn."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        os.environ |= {"MEMWELL_HOME": name, "MEMWELL_URL": "", "MEMWELL_USER": "default"}
        said = []
        for line in chats.splitlines():
            label, text = line[0], line[3:]
            if label == "=":
                folder = home / text
            elif label == "A":
                send("Stop", folder, "told", last_assistant_message=text)
            else:
                text, _, request = text.partition(" => ")
                send("UserPromptSubmit", folder, "told", prompt=text)
                send("Stop", folder, "told")
                said.append((label, folder, text, request))

        def later(folder: Path, request: str = "") -> str:
            """Return all that a new session is given, and leave no trace of that session."""
            session = secrets.token_hex(8)
            given = send("SessionStart", folder, session)
            given += send("UserPromptSubmit", folder, session, prompt=request)
            Memory("default", namespace=str(folder.resolve())).forget_conversation(session)
            return given

        starts = {folder: later(folder) for folder in {folder for _, folder, _, _ in said}}
        everyday = {f: "".join(later(f, request) for request in _EVERYDAY) for f in starts}
        elsewhere = later(home / "elsewhere")
        for label, folder, text, request in said:
            at_start = shows(starts[folder], text)
            if label == "O":
                yield "One-off orders given as rules", False, at_start, text
                recalled = shows(everyday[folder], text)
                yield "One-off orders recalled for everyday requests", None, recalled, text
            elif label == "-":
                yield "Other prompts given as rules", False, at_start, text
            else:
                yield "Rules given at the start", None, at_start, text
                yield "Rules there for a request", True, shows(later(folder, request), text), text
            if label == "G":
                yield "General rules in another repository", True, shows(elsewhere, text), text
            else:
                yield "Anything else in another repository", False, shows(elsewhere, text), text


def send(name: str, folder: Path, session: str, **fields: str) -> str:
    fields |= {"hook_event_name": name, "cwd": str(folder), "session_id": session}
    given: list[str] = []
    if event := parse(json.dumps(fields).encode()):
        Responder(event, time.monotonic() + 60).respond(given.append)
    return "".join(f"{block}\n" for block in given)


def shows(given: str, text: str) -> bool:
    """Say whether a line of the user's is this turn, or a part of it with two or more subjects."""
    for line in given.splitlines():
        words = line.partition("user: ")[2].partition(" (about: ")[0].strip("… ")
        if words and words in text and (words == text or len(subject_words(words)) >= 2):
            return True
    return False


if __name__ == "__main__":
    main()
