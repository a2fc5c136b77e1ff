"""A real Postgres for tests and benchmarks, started from the system's binaries on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg


def binaries():
    """Return the folder that holds `initdb`, or None. Debian keeps it off the PATH."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(installed, key=lambda path: float(path.parts[-3]), default=None)
    return newest and newest.parent


class Cluster:
    def __init__(self):
        self._bin = binaries()
        self._names = itertools.count()
        # Postgres refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="memwell-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-D", "data", "-U", "memwell", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c shared_buffers=32MB"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        """Stop as a crash would: with no checkpoint, and no word to the clients."""
        if (self._folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def new_database(self):
        name = f"test{next(self._names)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def new_schema(self):
        """Far quicker than a new database."""
        name = f"test{next(self._names)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self._url('postgres')}?options=-csearch_path%3D{name}"

    def tool(self, name, *arguments):
        """Run a client program such as `psql` or `pg_dump`, and return what it prints."""
        command = [self._bin / name, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def _url(self, database):
        return f"postgresql://memwell@127.0.0.1:{self.port}/{database}"

    def _run(self, name, *arguments):
        command = [self._bin / name, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)
