"""A real Postgres for tests and benchmarks, started from the system's binaries on loopback."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg


def binaries():
    """Return the folder that holds `initdb`, or None. Debian keeps it off the PATH."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(installed, key=lambda path: float(path.parts[-3]), default=None)
    return newest and newest.parent


def pgbouncer_binary():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    def __init__(self):
        self._bin = binaries()
        self._names = itertools.count()
        # Postgres refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self.port = free_port()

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

    @contextmanager
    def frozen(self):
        """Suspend all of this cluster's processes. Its sockets stay open, and nothing answers."""
        postmaster = int((self._folder / "data" / "postmaster.pid").read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)
        children = subprocess.run(["pgrep", "-P", str(postmaster)], capture_output=True).stdout
        processes = [postmaster, *map(int, children.split())]
        try:
            _signal(processes, signal.SIGSTOP)
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    @contextmanager
    def pgbouncer(self, mode):
        """Run PgBouncer in front of the cluster, and give its port once it listens."""
        port = free_port()
        (self._folder / "users.txt").write_text('"memwell" ""\n')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = users.txt\npool_mode = {mode}\n"
            # Each transaction goes to another server connection, as it does under load.
            "server_round_robin = 1\nlog_connections = 0\nlog_disconnections = 0\n"
        )
        command = [pgbouncer_binary(), "pgbouncer.ini"]
        with subprocess.Popen(
            command, cwd=self._folder, user=self._user, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield port
            finally:
                process.kill()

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


def _signal(processes, number):
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)
