"""Which project a brain belongs to."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path

from brains.errors import Unavailable
from brains.files.git import Repository
from brains.ledger.projects import Registration
from brains.services import Services


class ProjectLink:
    """A brain's registration in the ledger, asked for on first use. It needs no open index."""

    def __init__(
        self, services: Services, name: str, first_root: Path, project: str | None
    ) -> None:
        self._services = services
        self._name = name
        self._first_root = first_root
        self._project = project
        self._last_known = services.indexes / name / "project.json"
        self._asking = asyncio.Lock()
        self.known: Registration | None = None

    async def registration(self) -> Registration:
        """Raises `Unavailable` if the ledger has been out of reach since the start."""
        if self.known is None:
            async with self._asking:
                if self.known is None:
                    self.known = await self._register()
                    self._save(self.known)
        return self.known

    async def project_id(self) -> str:
        """Known even without the ledger, so that a token for one project is still served code."""
        try:
            return (await self.registration()).project_id
        except Unavailable:
            with suppress(OSError, ValueError, KeyError):
                return str(json.loads(self._last_known.read_bytes())["project_id"])
            raise

    async def _register(self) -> Registration:
        await self._services.ledger.open()
        location, prefix, remote = await asyncio.to_thread(_identity, self._first_root)
        return await self._services.projects.register(
            daemon_id=self._services.daemon_id,
            brain_name=self._name,
            location=location,
            prefix=prefix,
            remote=remote,
            project=self._project,
        )

    def _save(self, registration: Registration) -> None:
        with suppress(OSError):
            self._last_known.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._last_known.touch(mode=0o600)
            self._last_known.write_text(json.dumps({"project_id": registration.project_id}))


def _identity(root: Path) -> tuple[str, str, str | None]:
    """What all worktrees of a checkout have in common, its place in them, and its remote."""
    repository = Repository.containing(root)
    if repository is None:
        return str(root), "", None
    remote = repository.remote()
    shared = remote if remote and not remote.startswith("/") else None  # a folder is only local
    return str(repository.common_dir / repository.prefix), repository.prefix, shared
