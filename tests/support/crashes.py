"""A daemon process that can be killed, and is quick to start again."""

import os
import sqlite3
from contextlib import closing, suppress
from types import SimpleNamespace

import psutil

from gardener import lock
from gardener.clients.http import daemon_url
from gardener.server.serve import serve
from tests.support.daemons import PROCESSES, SETTINGS, Garden, until


class Mortal(Garden):
    """A `Garden` in a process of its own. It only ever stops by SIGKILL."""

    def __init__(self, folder):
        super().__init__(folder)
        self._process = None
        self.home.create()
        patient = "[tending]\nbarrier_timeout_ms = 60000\n"
        self.home.settings.write_text(SETTINGS.format(embedding="false") + patient)

    def spawn(self):
        self.home.address.unlink(missing_ok=True)  # so that `start` waits for the new one
        self._process = PROCESSES.Process(target=_serve, args=[self.home])
        self._process.start()

    async def start(self):
        self.spawn()
        await until(lambda: daemon_url(self.home) or not self._process.is_alive())
        assert self._process.is_alive(), self.home.log.read_text()
        self.daemon = SimpleNamespace(url=daemon_url(self.home))
        self.operator = await self.client((self.home.tokens / "operator").read_text())

    async def kill(self):
        children = psutil.Process(self._process.pid).children()
        self._process.kill()
        await until(lambda: not self._process.is_alive() and not lock.is_held(self.home))
        await until(lambda: all(map(_has_ended, children)))

    async def stop(self):
        if self._process and self._process.is_alive():
            await self.kill()
        await super().stop()


def left_behind(database, scratch, query, *values):
    """One value from a copy of the files, so that recovering them is left to the next daemon."""
    for suffix in ("", "-wal", "-journal"):
        copy = scratch / f"copy.db{suffix}"
        copy.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            copy.write_bytes(database.with_name(database.name + suffix).read_bytes())
    with closing(sqlite3.connect(scratch / "copy.db")) as connection:
        if connection.execute("SELECT * FROM sqlite_master").fetchall():
            return connection.execute(query, values).fetchone()[0]
    return None


def _serve(home):
    for name in [name for name in os.environ if name.startswith("GARDENER_")]:
        del os.environ[name]
    with home.log.open("ab") as log:
        os.dup2(log.fileno(), 2)
    serve(home)


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
