from pathlib import Path

import pytest
from dbgpt.agent.core.memory.gpts import GptsPlan
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import Words, answer, call, echoes, files_with, table

from dbgpt_native_memory import erase_conversation
from dbgpt_native_memory.conversation import folder_of
from dbgpt_native_memory.settings import Settings
from dbgpt_native_memory.vectors import StepVectors
from integrations_common import ConfigurationError


def work(word):
    return [
        call("todowrite", todos=[{"content": word}]),
        call("echo", text=f"SELECT {word} FROM zoo"),
        answer(word),
    ]


@pytest.mark.parametrize(("gone", "kept"), [("c-1", "c-10"), ("c%", "c_"), ("..", "a/..")])
def test_erasing_removes_all_of_one_conversation_and_none_of_another(turn, build, root, gone, kept):
    models = Words(), Words(size=64)
    for name, word in ((gone, "walrus"), (kept, "heron")):
        agent, _ = turn("Look.", *work(word), conversation=name, embeddings=models[0])
        agent.memory.plans_memory.batch_save([GptsPlan(name, 1, word, word)])
        build(conversation=name, embeddings=models[1])
    assert files_with(root, "walrus")
    erase_conversation(gone)
    assert not files_with(root, "walrus")
    for model in models:
        vectors = [StepVectors(root / "vectors/chromadb", model, name) for name in (gone, kept)]
        assert [len(each.steps()) for each in vectors] == [0, 3]
    assert table(root, "SELECT sub_task_content FROM gpts_plans") == [("heron",)] * 2
    assert len(list(root.glob("runtime/op_snapshots/*/*.json"))) == 2
    emptied, other = (build(conversation=name, embeddings=models[0])[0] for name in (gone, kept))
    assert (emptied.todos, emptied.query_results, emptied.task_progress_summary) == ([], [], None)
    assert (len(other.todos), len(other.query_results)) == (1, 1)


def test_erasing_an_unknown_conversation_is_fine_and_a_blank_one_is_refused(turn, root):
    erase_conversation("never-used")
    turn("Look.", answer("heron"))
    with pytest.raises(ConfigurationError, match="blank"):
        erase_conversation("")
    assert files_with(root, "heron")


def test_an_id_that_is_a_path_stays_in_its_folder(turn, root, tmp_path):
    for name in ("../../../out", str(tmp_path / "out"), "..\\out", "销售" * 120):
        turn("Look.", *echoes("walrus"), answer(), conversation=name, embeddings=Words())
    snapshots = list(tmp_path.rglob("step_*.json"))
    assert [path.parents[1] for path in snapshots] == [root / "runtime/op_snapshots"] * 4


@settings(derandomize=True, database=None)
@given(st.sets(st.text("aA./\\~_% é", min_size=1), min_size=2))
def test_no_two_ids_share_a_folder(names):
    places = Settings("memwell", Path("/data"), True, True, False)
    folders = {folder_of(places, name).resolve() for name in names}
    assert len(folders) == len(names)
    assert {folder.parent for folder in folders} == {places.snapshots.resolve()}
