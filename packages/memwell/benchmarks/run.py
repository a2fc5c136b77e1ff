"""memwell beside mem0 and MemPalace: the same turns, questions and embedding model, and no LLM."""

import json
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from statistics import mean, median
from typing import Any

import click
import histories
import languages
import report
from environments import PINS, Runner
from folders import FOLDER, cache_option
from histories import History
from measure import machine

from integrations_common.contract.ids import seed

SYSTEMS = ("memwell", *PINS)
_SPEED_TURNS, _STARTS = 600, 5


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(["quality", "speed"]), help="Run one part.")
@click.option("--system", "names", multiple=True, type=click.Choice(SYSTEMS), default=SYSTEMS)
@click.option("--histories", "most", type=click.IntRange(1), help="Use each set's first so many.")
@click.option("--rounds", type=click.IntRange(1), default=5, help="Timings of each system.")
@click.option("--languages", "foreign", is_flag=True, help="Time questions in other languages.")
@click.option("--reuse", is_flag=True, help="Take the others' quality from an identical run.")
@click.option(
    "--spacy-model",
    type=FOLDER,
    envvar="SPACY_MODEL",
    help="A folder in which spaCy's en_core_web_sm is installed, in place of its download.",
)
@click.option("--out", type=FOLDER, default="build/benchmarks", help="Where the results go.")
@cache_option
def main(
    data: Path,
    only: str | None,
    names: tuple[str, ...],
    most: int | None,
    rounds: int,
    foreign: bool,
    reuse: bool,
    spacy_model: Path | None,
    out: Path,
    cache: Path,
) -> None:
    sets = {name: found[:most] for name, found in histories.load(data).items() if found}
    if not sets:
        raise click.UsageError(f"{data} holds none of locomo/, beam/ and prefeval/.")
    out.mkdir(parents=True, exist_ok=True)
    timed = [name for name in names if name in ("memwell", *report.PEERS) and only != "quality"]
    judged = names if only != "speed" else ()
    runners = {name: Runner.prepare(name, cache, spacy_model) for name in {*timed, *judged}}
    history = min(next(iter(sets.values())), key=lambda each: abs(_size(each) - _SPEED_TURNS))
    if foreign:
        history = languages.added_to(history)
        runners = {name: runner.with_both_models(cache) for name, runner in runners.items()}
    # The systems take turns, so that a busy moment on the machine decides nothing.
    timings = [{n: _speed(runners[n], history, cache) for n in timed} for _ in range(rounds)]
    speed = {
        name: {key: median(each[name][key] for each in timings) for key in figures}
        for name, figures in timings[0].items()
    }
    results = {
        "machine": machine(),
        "versions": [f"memwell=={version('memwell')}"]
        + [PINS[name][0] for name in report.PEERS if name in runners],
        "turns": _size(history),
        "speed": speed,
        "rounds": timings,
        "ratios": report.ratios(speed),
        "questions": {name: sum(len(h.questions) for h in found) for name, found in sets.items()},
        "quality": {
            name: {
                title: mean(x for h in found for x in _quality(runners[name], h, cache, reuse))
                for title, found in sets.items()
            }
            for name in judged
        },
    }
    (out / "results.json").write_text(json.dumps(results, indent=2) + "\n")
    (out / "results.md").write_text(report.markdown(results))
    (out / "chart.svg").write_text(report.chart(results))
    click.echo(report.markdown(results))
    click.echo(f"Wrote results.md, results.json and chart.svg in {out}", err=True)


def _size(history: History) -> int:
    return sum(len(conversation.turns) for conversation in history.conversations)


def _speed(run: Runner, history: History, cache: Path) -> dict[str, float]:
    click.echo(f"Timing {run.name} on {history.name}", err=True)
    with tempfile.TemporaryDirectory(dir=cache) as store:
        figures: dict[str, float] = run("speed", Path(store), history)
        starts, hits = [], 0
        for question in history.questions[:_STARTS]:
            start = time.time()
            answer = run("first_answer", Path(store), question.text)
            starts.append(1000 * (answer["answered_at"] - start))
            hits += answer["hits"]
    if not hits:
        raise click.ClickException(f"{run.name} found nothing in its store after a restart.")
    block = figures["recall_p50_ms"]  # all that a peer does for a prompt
    if run.name == "memwell":
        with tempfile.TemporaryDirectory(dir=cache) as store:
            block = run("blocks", Path(store), history)
    return figures | {"context_p50_ms": block, "start_ms": median(starts)}


def _quality(run: Runner, history: History, cache: Path, reuse: bool) -> Any:
    modules = ("__init__", "minilm", run.name.lower())
    code = [(Path(__file__).parent / "systems" / f"{name}.py").read_text() for name in modules]
    asked = [(question.text, sorted(question.evidence)) for question in history.questions]
    inputs = repr((PINS.get(run.name), run.model, history.conversations, asked))
    kept = cache / f"quality-{run.name}-{seed(inputs, *code)}.json"
    if not (reuse and run.name != "memwell" and kept.exists()):
        with tempfile.TemporaryDirectory(dir=cache) as store:
            kept.write_text(json.dumps(run("quality", Path(store), history)))
    shares = json.loads(kept.read_text())
    click.echo(f"{run.name} on {history.name}: {mean(shares or [0]):.3f}", err=True)
    return shares


if __name__ == "__main__":
    main()
