"""Where Gardener keeps its own files. Hooks import this: it stays in the standard library."""

import os
from pathlib import Path
from typing import NamedTuple

from brains.disk import needing_room


class Home(NamedTuple):
    config: Path  # what a person edits
    data: Path  # what cannot be rebuilt
    state: Path  # what is about the running daemon
    cache: Path  # what can be rebuilt

    @classmethod
    def at(cls, folder: Path) -> "Home":
        folder = folder.expanduser().absolute()
        return cls(folder, folder, folder, folder)

    @classmethod
    def from_environment(cls) -> "Home":
        if folder := os.environ.get("GARDENER_HOME"):
            return cls.at(Path(folder))
        return cls(
            _xdg("XDG_CONFIG_HOME", ".config"),
            _xdg("XDG_DATA_HOME", ".local/share"),
            _xdg("XDG_STATE_HOME", ".local/state"),
            _xdg("XDG_CACHE_HOME", ".cache"),
        )

    @property
    def settings(self) -> Path:
        return self.config / "gardener.toml"

    @property
    def ledger(self) -> Path:
        return self.data / "ledger.db"

    @property
    def tokens(self) -> Path:
        return self.data / "tokens"

    @property
    def backups(self) -> Path:
        return self.data / "backups"

    @property
    def daemon_id(self) -> Path:
        """Tells this daemon's brains from a teammate's in a shared ledger."""
        return self.data / "daemon.id"

    @property
    def indexes(self) -> Path:
        return self.cache / "indexes"

    @property
    def address(self) -> Path:
        return self.state / "daemon.json"

    @property
    def lock(self) -> Path:
        return self.state / "daemon.lock"

    @property
    def log(self) -> Path:
        """The output of a daemon that a command started in the background."""
        return self.state / "daemon.log"

    @property
    def stopped(self) -> Path:
        """Exists after `gardener down`, so that no agent's client starts the daemon again."""
        return self.state / "stopped"

    @property
    def missed_starts(self) -> Path:
        """The conversations that began while no daemon ran, one to a line."""
        return self.state / "missed-starts"

    @property
    def hook_failures(self) -> Path:
        """The times that a hook gave up, one to a line."""
        return self.state / "hook-failures"

    @property
    def reviews(self) -> Path:
        """When the daemon ran a reviewer, and on what."""
        return self.state / "reviews.json"

    def own_paths(self) -> list[Path]:
        """What no brain may read. The folders alone would not do, since one may be a root."""
        files = [self.settings, self.daemon_id, self.address, self.lock, self.log, self.stopped]
        files += [self.missed_starts, self.hook_failures, self.log.with_suffix(".log.1")]
        files += [
            self.data / "roots.json",
            self.reviews,
            self.state / "conversations.db",
            self.ledger,
        ]
        beside = [
            Path(f"{file}-{part}") for file in files[-2:] for part in ("wal", "shm", "journal")
        ]
        return [*set(self), self.tokens, self.backups, self.indexes, *files, *beside]

    def create(self) -> None:
        for folder in (*self, self.tokens, self.indexes):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def write_private(path: Path, text: str) -> None:
    """Replaces a file whole and durably, readable by its owner alone."""
    path = path.resolve()  # a settings file is often a link into a dotfiles repository
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with (
            needing_room(path),
            open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file,
        ):
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _xdg(variable: str, default: str) -> Path:
    folder = Path(os.environ.get(variable, ""))
    return (folder if folder.is_absolute() else Path.home() / default) / "gardener"
