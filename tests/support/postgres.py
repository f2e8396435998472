"""A PostgreSQL server that a test has to itself, and so may stop, crash and look into."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

PASSWORD = "tr0ub4dor" + "-and-3"


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    initdb = debian[0] if debian else shutil.which("initdb")
    return initdb and Path(initdb).resolve().parent


class Server:
    """It asks for a password, and commits durably."""

    def __init__(self, programs, folder):
        self.data = folder / "data"
        self._programs, self._folder = programs, folder
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://gardener:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self.running = False

    def create(self):
        if self._user:
            shutil.chown(self._folder, self._user)
        (password := self._folder / "password").write_text(PASSWORD)
        password.chmod(0o644)
        login = ("--username=gardener", "--auth=scram-sha-256", f"--pwfile={password}")
        self.run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync", self.data)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self._folder}"
        self.run("pg_ctl", "start", "-D", self.data, "-l", self._folder / "log", "-o", options)
        self.running = True

    def stop(self, mode="immediate"):
        """`immediate` is a crash: the next start recovers from the log."""
        self.run("pg_ctl", "stop", "-D", self.data, "-m", mode)
        self.running = False

    def run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True)
        assert done.returncode == 0, done.stderr


@pytest.fixture
def server():
    if not (programs := _programs()):
        pytest.skip("PostgreSQL's initdb is not installed here")
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other users
        server = Server(programs, Path(folder))
        server.create()
        server.start()
        yield server
        if server.running:
            server.stop()
