"""The ledger's projects, and the rules by which a brain finds its own."""

import hashlib
import itertools
import json
from collections.abc import Collection
from dataclasses import dataclass
from uuid import uuid4

from sqlalchemy import delete, func, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.callers import DAEMON, Caller
from brains.errors import Conflict, NotFound
from brains.ledger.ledger import Ledger, Transaction
from brains.ledger.tables import brains, memories, project_keys, projects


@dataclass(frozen=True, slots=True)
class Project:
    id: str
    name: str


@dataclass(frozen=True, slots=True)
class Registration:
    """A brain's record in the ledger, and its project."""

    project_id: str
    project_name: str
    brain_id: str


@dataclass(frozen=True, slots=True)
class ProjectSummary:
    """A project, with what an operator needs to tell it from the others."""

    id: str
    name: str
    memories: int  # that are active
    brains: list[str]  # of this daemon


@dataclass(frozen=True, slots=True)
class Clues:
    """What a daemon knows of a brain's root that may lead to its project."""

    location: str | None = None
    remote: str | None = None  # which every clone must spell alike
    prefix: str = ""  # the root's path in the repository: it keeps a monorepo's parts apart
    earlier: Project | None = None  # the project that this same repository had
    had_no_remote: bool = False  # when it got `earlier`
    location_seen: bool = False  # the daemon knows what was there, so the path proves nothing
    unrelated: Collection[str] = ()  # the ids of the projects of other repositories


@dataclass(frozen=True, slots=True)
class _Found:
    """What the ledger already holds of one registration."""

    project: Project | None
    by_key: dict[str, Project]
    brain_id: str | None
    brain_project: Project | None


class Projects:
    """The projects that a ledger knows, and the brains registered with them."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    async def register(
        self,
        *,
        daemon_id: str,
        brain_name: str,
        project: str | None,
        clues: Clues | None = None,
        location: str | None = None,
        remote: str | None = None,
    ) -> Registration:
        """Find or make a brain's record and its project, by `clues` or by a bare place and remote.

        An explicit `project` wins.
        """
        clues = clues or Clues(location, remote)
        place, address = _keys(daemon_id, clues)

        def keys_to_set(found: _Found) -> list[str]:
            """A place follows what is in it. A remote stays with the project that had it first."""
            movable = None if project else place
            return [
                key
                for key in filter(None, (place, address))
                if key not in found.by_key
                or (key == movable and found.by_key[key] != found.project)
            ]

        async with self._ledger.reading() as connection:
            found = await _look_up(connection, daemon_id, brain_name, clues, project)
        chosen = found.project
        if chosen and found.brain_id and found.brain_project == chosen and not keys_to_set(found):
            return Registration(chosen.id, chosen.name, found.brain_id)

        async with self._ledger.writing(DAEMON) as tx:
            found = await _look_up(tx.connection, daemon_id, brain_name, clues, project)
            # One that a restore has lost is made again under its id, by which tokens name it.
            lost = (
                clues.earlier if clues.earlier and project in (None, clues.earlier.name) else None
            )
            chosen = found.project or await _create(tx, lost or _new(project or brain_name))
            await _set_keys(tx, keys_to_set(found), chosen)
            return await _join(tx, found, daemon_id, brain_name, chosen, "brain.register")

    async def bind(
        self, caller: Caller, daemon_id: str, brain_name: str, clues: Clues, name: str, *, new: bool
    ) -> Registration:
        """Give a brain another project, to which its place and its remote lead from now on."""
        async with self._ledger.writing(caller) as tx:
            found = await _look_up(tx.connection, daemon_id, brain_name, clues, name)
            if found.project and new:
                raise Conflict(f"There is already a project named {name}.", "Choose another name.")
            if not (found.project or new):
                raise NotFound(
                    f"There is no project named {name!r}.",
                    "`gardener project list` shows them, and --new makes one.",
                )
            chosen = found.project or await _create(tx, _new(name))
            await _set_keys(tx, [key for key in _keys(daemon_id, clues) if key], chosen)
            return await _join(tx, found, daemon_id, brain_name, chosen, "brain.bind")

    async def drop_brain(self, brain_id: str) -> None:
        """Remove a brain's alerts, places and block members. Its project and memories stay."""
        async with self._ledger.writing(DAEMON) as tx:
            await _drop_brain(tx, brain_id)

    async def by_name(self, name: str) -> Project | None:
        async with self._ledger.reading() as connection:
            return await _project(connection, name=name)

    async def all(self) -> list[Project]:
        async with self._ledger.reading() as connection:
            rows = await connection.execute(select(projects.c.id, projects.c.name))
            return sorted((Project(*row) for row in rows), key=lambda project: project.name)

    async def summaries(self, caller: Caller, local: dict[str, str]) -> list[ProjectSummary]:
        """The projects that the caller reaches. `local` has each brain's project, by its name."""
        active = select(memories.c.project_id, func.count()).filter_by(status="active")
        async with self._ledger.reading() as connection:
            rows = await connection.execute(active.group_by(memories.c.project_id))
            counts = {row.project_id: row[1] for row in rows}
        return [
            ProjectSummary(
                each.id,
                each.name,
                counts.get(each.id, 0),
                [name for name, id in local.items() if id == each.id],
            )
            for each in await self.all()
            if caller.reaches(each.id)
        ]


def _keys(daemon_id: str, clues: Clues) -> tuple[str | None, str | None]:
    """The keys of a root's place and of its remote."""

    def key(*parts: str) -> str:
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    return (
        clues.location and key("location", daemon_id, clues.location),
        clues.remote and key("remote", clues.remote, clues.prefix.strip("/")),
    )


async def _project(connection: AsyncConnection, **wanted: str) -> Project | None:
    rows = await connection.execute(select(projects.c.id, projects.c.name).filter_by(**wanted))
    return next((Project(*row) for row in rows.all()), None)


async def _look_up(
    connection: AsyncConnection, daemon_id: str, brain_name: str, clues: Clues, name: str | None
) -> _Found:
    """The project of this name, or else that of the repository, its place, remote or brain."""
    place, address = _keys(daemon_id, clues)
    rows = await connection.execute(
        select(project_keys.c.key, projects.c.id, projects.c.name)
        .join(projects)
        .where(project_keys.c.key.in_([key for key in (place, address) if key]))
    )
    by_key = {row.key: Project(row.id, row.name) for row in rows}
    rows = await connection.execute(
        select(brains.c.id, projects.c.id, projects.c.name)
        .join(projects)
        .where(brains.c.daemon_id == daemon_id, brains.c.name == brain_name)
    )
    brain = rows.first()
    brain_id, of_brain = (brain[0], Project(*brain[1:])) if brain else (None, None)
    if name:
        return _Found(await _project(connection, name=name), by_key, brain_id, of_brain)

    of_place, of_remote = by_key.get(place or ""), by_key.get(address or "")
    earlier = clues.earlier and await _project(connection, id=clues.earlier.id)
    if earlier and of_remote and clues.had_no_remote and await _is_empty(connection, earlier):
        earlier = None  # it was seen between `git init` and `git remote add`
    # A place counts only where nothing better was recorded, and nothing speaks against it.
    if clues.location_seen or (address and of_place != of_brain):
        of_place = None
    placed, kept = (
        each if each and each.id not in clues.unrelated else None for each in (of_place, of_brain)
    )
    return _Found(earlier or placed or of_remote or kept, by_key, brain_id, of_brain)


async def _is_empty(connection: AsyncConnection, project: Project) -> bool:
    a_memory = select(memories.c.id).filter_by(project_id=project.id).limit(1)
    return await connection.scalar(a_memory) is None


def _new(name: str) -> Project:
    return Project(uuid4().hex, name)


async def _create(tx: Transaction, wanted: Project) -> Project:
    taken = set(await tx.connection.scalars(select(projects.c.name)))
    names = itertools.chain([wanted.name], (f"{wanted.name}-{n}" for n in itertools.count(2)))
    project = Project(wanted.id, next(name for name in names if name not in taken))
    await tx.connection.execute(
        insert(projects).values(
            id=project.id, name=project.name, store_version=0, created_at=tx.now
        )
    )
    await tx.audit("project.create", project_id=project.id, name=project.name)
    return project


async def _set_keys(tx: Transaction, keys: list[str], project: Project) -> None:
    for key in keys:
        await tx.connection.execute(delete(project_keys).filter_by(key=key))
        await tx.connection.execute(insert(project_keys).values(key=key, project_id=project.id))


async def _join(
    tx: Transaction, found: _Found, daemon_id: str, name: str, project: Project, action: str
) -> Registration:
    """A brain that joins another project starts afresh: its records were about the old one."""
    brain_id = found.brain_id
    if brain_id is None or found.brain_project != project:
        if brain_id is not None:
            await _drop_brain(tx, brain_id)
        brain_id = uuid4().hex
        row = {"id": brain_id, "daemon_id": daemon_id, "name": name, "project_id": project.id}
        await tx.connection.execute(insert(brains).values(**row, created_at=tx.now))
    await tx.audit(action, project_id=project.id, subject=brain_id, name=name)
    return Registration(project.id, project.name, brain_id)


async def _drop_brain(tx: Transaction, brain_id: str) -> None:
    this = brains.c.id == brain_id
    if project_id := await tx.connection.scalar(select(brains.c.project_id).where(this)):
        await tx.connection.execute(delete(brains).where(this))
        await tx.audit("brain.drop", project_id=project_id, subject=brain_id)
