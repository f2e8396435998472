"""Which project a brain belongs to, for as long as its root holds the same repository."""

import asyncio
import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from brains.callers import Caller
from brains.errors import Unavailable
from brains.files.git import Repository
from brains.ledger.identity import KnownRoot, RootIdentity, birth, has_entries
from brains.ledger.projects import Clues, Project, Registration
from brains.services import Services


class _Look:
    """One look at a root: what it is, and what this machine knows of it. Making one runs git."""

    def __init__(self, root: Path, services: Services) -> None:
        self._root = root
        self._repository = Repository.containing(root)
        self._signs = self._present_signs()
        self.identity = identity = RootIdentity.of(root, self._repository)
        self.earlier = earlier = services.known_roots.recognise(identity) if identity else None
        self.clues = Clues()
        if identity:
            known = services.known_roots.all
            self.clues = Clues(
                identity.location,
                identity.shared_remote,
                identity.prefix,
                Project(earlier.project_id, earlier.project_name) if earlier else None,
                had_no_remote=bool(earlier and not earlier.identity.shared_remote),
                location_seen=any(each.identity.location == identity.location for each in known),
                unrelated={
                    each.project_id for each in known if identity.is_unrelated(each.identity)
                },
            )

    @property
    def outdated(self) -> bool:
        """Whether git must be asked again. Every request asks this, so it runs no program."""
        return self._present_signs() != self._signs

    def _present_signs(self) -> list[object]:
        root = self._root
        signs: list[object] = [birth(root), birth(root / ".git")]
        if self._repository is None:
            with suppress(OSError):
                signs.append((root / ".git").stat().st_mtime_ns)  # a clone may be under way
            return [*signs, has_entries(root)]
        folder = self._repository.common_dir
        with suppress(OSError):
            signs.append((folder / "config").stat().st_mtime_ns)  # it holds the remotes
        return [*signs, os.path.exists(folder / "logs")]  # which come with the first commit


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
        self._look: _Look | None = None
        self.known: Registration | None = None

    async def registration(self) -> Registration:
        """Raises `Unavailable` if the ledger is needed and out of reach."""
        if self._current() is None:
            await self._services.ledger.open()
            async with self._services.known_roots.registering:
                if self._current() is None:
                    await self._register()
        assert self.known is not None
        return self.known

    async def project_id(self) -> str:
        """Known even without the ledger, so that a token for one project is still served code."""
        try:
            return (await self.registration()).project_id
        except Unavailable:
            last, clues = self._last_project(), (await self._look_now()).clues
            replaced = clues.location_seen and not clues.earlier
            if last is None or (replaced and not self._project):
                raise
            return last.id

    async def bind(self, caller: Caller, project: str, *, new: bool) -> None:
        """Give this root's repository to another project. No memory moves."""
        if not self._first_root.is_dir():
            raise Unavailable(
                f"The root {self._first_root} is out of reach.", "Mount it or put it back."
            )
        services = self._services
        async with services.known_roots.registering:
            look = await self._look_now()
            registration = await services.projects.bind(
                caller, services.daemon_id, self._name, look.clues, project, new=new
            )
            await self._keep(look, registration, registration)

    async def refresh(self) -> None:
        """Ask again, as when another worktree of the repository has been bound."""
        async with self._services.known_roots.registering:
            await self._register()

    def _current(self) -> Registration | None:
        return None if self._look and self._look.outdated else self.known

    async def _look_now(self) -> _Look:
        return await asyncio.to_thread(_Look, self._first_root, self._services)

    async def _register(self) -> None:
        look = await self._look_now()
        clues = replace(look.clues, earlier=self._last_project()) if self._project else look.clues
        registration = await self._services.projects.register(
            daemon_id=self._services.daemon_id,
            brain_name=self._name,
            project=self._project,
            clues=clues,
        )
        # A setting is the brain's: the repository's other brains keep the project that it had.
        of_repository = look.earlier if self._project and look.earlier else registration
        await self._keep(look, registration, of_repository)

    async def _keep(
        self, look: _Look, registration: Registration, of_repository: Registration | KnownRoot
    ) -> None:
        if look.identity:
            known = KnownRoot(look.identity, of_repository.project_id, of_repository.project_name)
            await asyncio.to_thread(self._services.known_roots.keep, known, look.earlier)
        self._look, self.known = look, registration
        last = {"project_id": registration.project_id, "name": registration.project_name}
        with suppress(OSError):
            self._last_known.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._last_known.touch(mode=0o600)
            self._last_known.write_text(json.dumps(last))

    def _last_project(self) -> Project | None:
        with suppress(OSError, ValueError, KeyError):
            last = json.loads(self._last_known.read_bytes())
            return Project(str(last["project_id"]), last.get("name", ""))
        return None
