"""The fitted files, their manifest, and the signals that the ranking weights expect."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1]
TRAINING, SOURCE = PACKAGE / "training", PACKAGE / "src" / "memwell"
REBUILD = runpy.run_path(str(TRAINING / "rebuild.py"))
STEPS = REBUILD["MANIFEST"]["steps"]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("", None),
        ("lexical._K1 = 0.1", "keywords: best_bm25 was"),
        ("candidates._by_conversation = lambda *_: {}", "model: conversation_gap was"),
    ],
)
def test_the_probe_passes_only_on_the_signals_that_the_weights_were_fitted_on(change, complaint):
    folder = TRAINING / "ranking"
    done = python(
        "-c",
        "import runpy, sys; from memwell.recall.signals import candidates, lexical\n"
        f"{change}\nsys.path.append({str(folder)!r})\n"
        f"runpy.run_path({str(folder / 'probe.py')!r}, run_name='__main__')",
    )
    assert done.returncode == bool(complaint), done.stderr
    assert (complaint or "") in done.stderr


def test_the_manifest_has_a_script_for_every_fitted_file():
    kinds = ("*.onnx", "*.npy", "*.npz", "*.bin", "weights.json")
    shipped = {path.relative_to(SOURCE).as_posix() for each in kinds for path in SOURCE.rglob(each)}
    assert shipped == {name for step in STEPS for name in step["writes"]}
    assert all((TRAINING / step["script"]).is_file() for step in STEPS)


def test_the_notice_credits_the_manifest_s_sources():
    assert (PACKAGE / "NOTICE").read_text(encoding="utf-8") == REBUILD["notice"]()


def test_a_fit_cannot_see_the_sets_that_are_only_for_measuring(tmp_path, monkeypatch):
    for name in ("beam", "locomo", "prefeval"):
        (tmp_path / name).mkdir()
    seen = set()

    def look(command, check):
        seen.update(path.name for path in Path(command[-1]).iterdir() if path.exists())

    monkeypatch.setattr(subprocess, "run", look)
    for step in (each for each in STEPS if each["data"]):
        REBUILD["run"](step, tmp_path)
    assert seen == {"beam"}


def test_a_rebuild_names_missing_data_before_it_starts(tmp_path):
    done = python(TRAINING / "rebuild.py", tmp_path, "--only", "ranking")
    assert (done.returncode, done.stdout) == (1, "")
    assert "lacks valid_rare.json" in done.stderr
    assert "github.com/alexa/Topical-Chat, commit 7c93922" in done.stderr
    assert "tatoeba" not in done.stderr
