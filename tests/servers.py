"""Throwaway servers on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_initdb():
    return shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


class Postgres:
    # It refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None

    def __init__(self, folder, settings):
        self.folder, port = folder, free_port()
        self.url = f"postgresql://monitor@127.0.0.1:{port}"
        self.options = f"-p {port} -k {folder} -c listen_addresses=127.0.0.1 {settings}"
        if self.user:
            shutil.chown(folder, self.user)
        self._call("initdb", "-U", "monitor", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale")

    def start(self):
        self._call("pg_ctl", "-o", self.options, "-l", f"{self.folder}/log", "-w", "start")

    def stop(self):
        self._call("pg_ctl", "-m", "immediate", "stop")

    def _call(self, program, *arguments):
        command = [Path(find_initdb()).resolve().with_name(program), "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def postgres(settings=""):
    with tempfile.TemporaryDirectory(prefix="monitor-postgres-") as folder:
        server = Postgres(folder, settings)
        server.start()
        try:
            yield server
        finally:
            server.stop()


def new_database(server_url):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server_url}/{name}"
