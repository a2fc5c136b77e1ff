"""Downloading a model, from a mirror on loopback."""

import hashlib
import os
from http.server import BaseHTTPRequestHandler

import pytest
from click.testing import CliRunner
from engine_helpers import run
from huggingface_hub import constants
from stand_ins.loopback import Loopback

from integrations_common import BackendUnavailable
from memwell.cli import main
from memwell.models import files
from memwell.models.download import download

CONTENT = bytes(range(256)) * 1000
FILE = files.File("onnx/weights.bin", len(CONTENT), hashlib.sha256(CONTENT).hexdigest())
SOURCE = files.Source("some/model", "abc", (FILE,))


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror = self.server.stand_in
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        mirror.asked.append((self.path, start))
        if mirror.token and self.headers.get("Authorization") != f"Bearer {mirror.token}":
            self.send_error(401)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(CONTENT) - start))
        self.end_headers()
        self.wfile.write(mirror.content[start:])

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    with Loopback(Mirror) as mirror:
        mirror.asked, mirror.token, mirror.content = [], None, CONTENT
        monkeypatch.setattr(constants, "ENDPOINT", mirror.base_url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield mirror


def test_a_mirror_gets_the_token(mirror, tmp_path, monkeypatch):
    mirror.token = "hf_made_up"
    with pytest.raises(BackendUnavailable, match=r"401\. Set HF_TOKEN"):
        download(SOURCE, tmp_path)
    monkeypatch.setenv("HF_TOKEN", mirror.token)
    download(SOURCE, tmp_path)
    assert (tmp_path / FILE.name).read_bytes() == CONTENT


def test_a_download_that_was_cut_off_goes_on(mirror, tmp_path):
    mirror.content = CONTENT[:100_000]
    with pytest.raises(BackendUnavailable):
        download(SOURCE, tmp_path)
    assert files.missing(tmp_path, SOURCE)
    mirror.content = CONTENT
    for _ in range(2):
        download(SOURCE, tmp_path)
    assert mirror.asked == [(f"/some/model/resolve/abc/{FILE.name}", at) for at in (0, 100_000)]
    assert (tmp_path / FILE.name).read_bytes() == CONTENT


def test_other_bytes_are_never_taken_for_the_model(mirror, tmp_path):
    mirror.content = CONTENT[::-1]
    with pytest.raises(BackendUnavailable, match="not the model's"):
        download(SOURCE, tmp_path)
    mirror.content = CONTENT
    download(SOURCE, tmp_path)
    assert (tmp_path / FILE.name).read_bytes() == CONTENT


def test_one_command_fills_a_folder_with_both_models(mirror, tmp_path, monkeypatch):
    monkeypatch.delenv("MEMWELL_MULTILINGUAL")
    for name in ("ENGLISH", "MULTILINGUAL"):
        monkeypatch.setattr(files, name, getattr(files, name)._replace(files=(FILE,)))
    done = CliRunner().invoke(main, ["models", "--to", str(tmp_path)])
    assert done.exit_code == 0, done.output
    for folder in (tmp_path, tmp_path / "multilingual"):
        assert (folder / FILE.name).read_bytes() == CONTENT


def test_the_hosts_environment_is_left_as_it_was(sqlite_url, tmp_path, model_folder):
    code = """
        before = dict(os.environ)
        memory = Memory('u1', url)
        memory.remember('I like tea.')
        memory.flush()
        print(set(os.environ) - set(before), 'OPENBLAS_THREAD_TIMEOUT' in before)
    """
    bare = {"HOME": str(tmp_path), "MEMWELL_MODEL_DIR": str(model_folder), "PATH": os.defpath}
    assert run(code, sqlite_url, env=bare).stdout == "set() False\n"
