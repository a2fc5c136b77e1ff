"""The side-by-side benchmark, on memwell alone: the peers' environments are too slow to build."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

RUN = Path(__file__).parents[1] / "benchmarks" / "run.py"


@pytest.fixture
def run(tmp_path):
    texts = ["I adopted a greyhound.", "My kayak is orange.", "We sail on Sundays."]
    chat = {
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [
            {"dia_id": f"D1:{n}", "speaker": "Ana", "text": text} for n, text in enumerate(texts)
        ],
    }
    asked = {"What colour is Ana's kayak?": "D1:1", "What is the capital of Mongolia?": "D1:0"}
    qa = [{"question": text, "evidence": [id], "category": 1} for text, id in asked.items()]
    (tmp_path / "locomo").mkdir()
    sample = {"sample_id": "s", "conversation": chat, "qa": qa}
    (tmp_path / "locomo" / "locomo10.json").write_text(json.dumps([sample]))
    command = [sys.executable, RUN, tmp_path, "--system", "memwell"]
    command += ["--out", tmp_path, "--cache", tmp_path]
    return lambda **env: subprocess.run(
        command, capture_output=True, text=True, env=os.environ | env
    )


def test_a_run_writes_the_table_the_data_and_the_chart(run, tmp_path):
    done = run()
    assert done.returncode == 0, done.stderr
    assert "| memwell | 0.500 |" in done.stdout
    speed = json.loads((tmp_path / "results.json").read_text())["speed"]["memwell"]
    assert len(speed) == 7 and all(value > 0 for value in speed.values())
    assert "0.50" in list(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())


def test_figures_without_vectors_are_refused(run, tmp_path):
    done = run(MEMWELL_MODEL_DIR=str(tmp_path / "no-model"))
    assert done.returncode == 1
    assert "figures are void" in done.stderr
    assert not (tmp_path / "results.json").exists()
