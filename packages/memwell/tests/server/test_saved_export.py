from click.testing import CliRunner
from engine_helpers import open_memory, say

from memwell.cli import main


def test_a_saved_reply_of_the_export_route_can_be_imported(server, token, tmp_path):
    original = server.inside()
    say(original, "Hello. I play the oboe.", "I keep bees.")
    saved, copy = tmp_path / "saved.jsonl", f"sqlite:///{tmp_path}/copy.db"
    saved.write_bytes(server.post("/v1/export", token, {}).content)
    result = CliRunner().invoke(main, ["import", str(saved), "--user", "alice", "-b", copy])
    assert "2 new" in result.output
    assert list(open_memory(copy, "alice").export()) == list(original.export())
