"""Checked copies of a SQLite ledger, and the folder that keeps them. All of it blocks."""

import os
import re
import shutil
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from brains.disk import needing_room
from brains.errors import InvalidInput, Unavailable

DEFAULT_KEPT = 7

_DAY = timedelta(days=1)
_STAMP = "%Y%m%dT%H%M%S.%fZ"
_NAME = re.compile(r"(daily|migration|manual|replaced)-(\d{8}T\d{6}\.\d{6}Z)(?:-(\w+))?\.db")
_DRAFT = ".gardener-draft-"


class Unsound(Unavailable):
    """A file is not a whole ledger."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(
            f"{path} is not a sound ledger: {fault}. Nothing was changed.",
            "`gardener doctor` checks the ledger and names the latest backup.",
        )


@dataclass(frozen=True, slots=True)
class Backup:
    path: Path
    kind: str
    taken_at: datetime
    origin: str | None  # the start of its ledger's id


class BackupFolder:
    """The folder beside a ledger. Its files' names are all that is recorded of them."""

    def __init__(self, ledger: Path, kept: int = DEFAULT_KEPT) -> None:
        self.ledger = ledger
        self.folder = ledger.parent / "backups"
        self.kept = kept

    def all(self) -> list[Backup]:
        """Oldest first."""
        found = [
            Backup(path, name[1], datetime.fromisoformat(name[2]), name[3])
            for path in self.folder.glob("*.db")
            if (name := _NAME.fullmatch(path.name)) and os.path.isfile(path)
        ]
        return sorted(found, key=lambda backup: backup.taken_at)

    def last_taken_at(self, now: datetime) -> datetime | None:
        times = (each.taken_at for each in self.all() if each.kind != "replaced")
        return max((moment for moment in times if moment <= now), default=None)

    def is_due(self, ledger_id: str, now: datetime) -> bool:
        """By the last backup's age, not by uptime. One dated by a wrong clock does not count."""
        return not any(
            (each.kind, each.origin) == ("daily", ledger_id[:8])
            and now - _DAY < each.taken_at <= now
            for each in self.all()
        )

    def take(self, kind: Literal["daily", "migration"], ledger_id: str, now: datetime) -> Path:
        """Older ones go only once the new one has passed its check."""
        target = self._place(kind, now, f"-{ledger_id[:8]}")
        copy_ledger(self.ledger, target)
        others = [each for each in self.all() if each.kind == kind and each.path != target]
        # The empty ledger that follows a lost one must not push out all that is left of that.
        last_of_another = {each.origin: each for each in others if each.origin != ledger_id[:8]}
        for each in others[::-1][self.kept - 1 :]:
            if each != last_of_another.get(each.origin):
                each.path.unlink(missing_ok=True)
        return target

    def set_aside(self, now: datetime) -> Path:
        """Keeps a ledger that nobody has open and that is to be replaced, even a damaged one."""
        target = self._place("replaced", now)
        try:
            copy_ledger(self.ledger, target)
        except Unsound:
            with _writing(target):
                for suffix in ("", "-wal"):
                    if (part := Path(f"{self.ledger.resolve()}{suffix}")).exists():
                        shutil.copy(part, kept := Path(f"{target}{suffix}"))
                        _flush(kept)
                _flush(self.folder)
        return target

    def link_to(self, copy: Path, now: datetime) -> None:
        """Notes a copy that a person keeps elsewhere, so that a purge can name it."""
        link, copy = self._place("manual", now), copy.resolve()
        with _writing(self.folder):
            for each in self.all():
                if each.kind == "manual" and each.path.resolve() == copy:
                    each.path.unlink()
            link.symlink_to(copy)

    def holding(self, digests: Collection[str]) -> list[Path]:
        """The backups that hold one of these texts, or that are too damaged to tell."""
        return [each.path.resolve() for each in self.all() if _may_hold(each.path, digests)]

    def _place(self, kind: str, now: datetime, suffix: str = "") -> Path:
        with _writing(self.folder):
            self.folder.mkdir(mode=0o700, exist_ok=True)
        return self.folder / f"{kind}-{now.astimezone(UTC):{_STAMP}}{suffix}.db"


def not_for_postgres() -> InvalidInput:
    return InvalidInput(
        "This ledger is on PostgreSQL, and only a SQLite ledger is backed up and restored here.",
        "Use the database's own `pg_dump` and `pg_restore`.",
    )


def copy_ledger(source: Path, target: Path) -> None:
    """One moment of a ledger that may be in use. `target` appears whole, or not at all."""
    with drafting(target.parent) as draft:
        with (
            _explained(source, f"copied to {target}"),
            needing_room(target),
            reading(_readable(source, draft.parent)) as original,
            closing(sqlite3.connect(draft)) as copy,
        ):
            original.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # one file, which a read leaves alone
            if fault := integrity_fault(copy):
                raise Unsound(source, fault)
        put_in_place(draft, target)


def _readable(ledger: Path, scratch: Path) -> Path:
    """The ledger, or a copy of its files: even a reader has to make the WAL's index beside it.

    While there is no such index nobody has the ledger open, so its files stand still.
    """
    ledger = ledger.resolve()
    if os.access(ledger.parent, os.W_OK) or os.path.exists(f"{ledger}-shm"):
        return ledger
    for suffix in ("", "-wal"):
        if os.path.exists(part := f"{ledger}{suffix}"):
            shutil.copyfile(part, scratch / f"source.db{suffix}")
    return scratch / "source.db"


def put_in_place(draft: Path, target: Path) -> None:
    with _writing(target):
        _flush(draft)
        for suffix in ("-wal", "-shm", "-journal"):  # SQLite would apply them to the new file
            Path(f"{target}{suffix}").unlink(missing_ok=True)
        draft.replace(target)
        _flush(target.parent)


def integrity_fault(connection: sqlite3.Connection, *, may_be_empty: bool = False) -> str | None:
    """Why a ledger's file, or a copy of one, is not sound. None if it is."""
    try:
        # The quick check passes an index that has lost rows, which would hide their memories.
        found = connection.execute("PRAGMA integrity_check(1)").fetchall()[0][0]
    except UnicodeDecodeError:  # of SQLite's own message, which quotes the garbled bytes
        return "its schema is garbled"
    if found != "ok":
        return str(found.splitlines()[-1])
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    if not tables:
        return None if may_be_empty else "it is empty"
    if not {"schema_version", "head", "audit"} <= tables:
        return "it is some other program's database"
    if orphans := connection.execute("PRAGMA foreign_key_check").fetchall():
        return f"a row of {orphans[0][0]} refers to nothing"
    if connection.execute("SELECT count(*) FROM head, schema_version").fetchall() != [(1,)]:
        return "it does not say which ledger it is"
    return None


def check_soundness(path: Path) -> None:
    with _explained(path, "read"), needing_room(path), reading(path) as connection:
        if fault := integrity_fault(connection):
            raise Unsound(path, fault)


def is_ledger(path: Path) -> bool:
    with suppress(sqlite3.Error), reading(path) as connection:
        return bool(connection.execute("SELECT ledger_id FROM head").fetchall())
    return False


def reading(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", timeout=30, uri=True))


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """An empty, private file on the disk of `folder`, gone afterwards with all that is by it."""
    with _writing(folder):
        for left_by_a_crash in folder.glob(f"{_DRAFT}*"):
            with suppress(FileNotFoundError):
                if time.time() - left_by_a_crash.stat().st_mtime > 3600:
                    shutil.rmtree(left_by_a_crash, ignore_errors=True)
        scratch = TemporaryDirectory(prefix=_DRAFT, dir=folder)
    with scratch:
        draft = Path(scratch.name, "ledger.db")
        draft.touch(mode=0o600)
        yield draft


def _may_hold(path: Path, digests: Collection[str]) -> bool:
    query = "SELECT digest FROM memory_revisions WHERE text <> ''"
    try:
        with reading(path) as connection:
            return any(digest in digests for (digest,) in connection.execute(query))
    except sqlite3.Error:
        return True


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _explained(source: Path, done: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)  # none: it is not UTF-8
        if code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise Unsound(source, str(error)) from None
        raise Unavailable(f"{source} cannot be {done}: {error}.", "Check permissions.") from None


@contextmanager
def _writing(place: Path) -> Iterator[None]:
    try:
        with needing_room(place):
            yield
    except OSError as error:
        raise Unavailable(f"{place} cannot be written: {error.strerror}.") from None
