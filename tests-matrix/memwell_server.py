"""A real `memwell serve` process on loopback, for tests and benchmarks."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MEMWELL = [sys.executable, "-c", "from memwell.cli import main; main(prog_name='memwell')"]


def create_token(backend, *holder):
    """`holder` is `"--user", name` or `"--service"`."""
    command = [*MEMWELL, "token", "create", *holder, "--backend", backend]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


class ServerProcess:
    def __init__(self, backend, *options):
        self._command = [*MEMWELL, "serve", "--backend", backend, *options]
        self.port = 0

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="memwell-server-")
        self._log = Path(self._folder.name, "log")
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

    def start(self):
        """Start, on the same port as last time."""
        with self._log.open("w") as log:
            command = [*self._command, "--port", str(self.port)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        while not (found := re.search(r" at (http://\S+:(\d+))\n", self.log())):
            if self.process.poll() is not None:
                raise RuntimeError(f"The server did not start: {self.log()}")
            time.sleep(0.02)
        self.url, self.port = found[1], int(found[2])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return self._log.read_text()

    def url_with(self, token):
        return self.url.replace("://", f"://{token}@")
