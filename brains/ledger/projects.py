"""Which project a brain belongs to."""

import hashlib
import itertools
import json
from dataclasses import dataclass
from uuid import uuid4

from sqlalchemy import delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.callers import DAEMON
from brains.ledger.ledger import Ledger, Transaction
from brains.ledger.tables import brains, project_keys, projects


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
class _Known:
    """What the ledger already holds of one registration."""

    project: Project | None
    new_keys: list[str]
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
        location: str,
        remote: str | None,
        project: str | None,
        prefix: str = "",
    ) -> Registration:
        """Find or make a brain's record and its project.

        An explicit `project` wins, then the same `location` on this daemon, then the same
        `remote`, which every clone must spell alike, then the project that this brain had before
        its folder moved. `prefix` is the root's path within the repository, which keeps the parts
        of a monorepo apart although they share a remote.
        """
        keys = [_key("location", daemon_id, location)]
        if remote:
            keys.append(_key("remote", remote, prefix.strip("/")))

        async with self._ledger.reading() as connection:
            known = await _look_up(connection, daemon_id, brain_name, keys, project)
        found = known.project
        if found and known.brain_id and known.brain_project == found and not known.new_keys:
            return Registration(found.id, found.name, known.brain_id)

        async with self._ledger.writing(DAEMON) as tx:
            known = await _look_up(tx.connection, daemon_id, brain_name, keys, project)
            found = known.project or await _create(tx, project or brain_name)
            for key in known.new_keys:
                await tx.connection.execute(
                    insert(project_keys).values(key=key, project_id=found.id)
                )
            brain_id = known.brain_id
            if brain_id is None or known.brain_project != found:
                brain_id = await _replace_brain(tx, brain_id, daemon_id, brain_name, found)
            await tx.audit("brain.register", project_id=found.id, subject=brain_id, name=brain_name)
        return Registration(found.id, found.name, brain_id)

    async def drop_brain(self, brain_id: str) -> None:
        """Remove a brain's alerts, places and block members. Its project and memories stay."""
        async with self._ledger.writing(DAEMON) as tx:
            await _drop_brain(tx, brain_id)

    async def by_name(self, name: str) -> Project | None:
        async with self._ledger.reading() as connection:
            return await _named(connection, name)

    async def all(self) -> list[Project]:
        async with self._ledger.reading() as connection:
            rows = await connection.execute(select(projects.c.id, projects.c.name))
            return sorted((Project(*row) for row in rows), key=lambda project: project.name)


def _key(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


async def _named(connection: AsyncConnection, name: str) -> Project | None:
    project_id = await connection.scalar(select(projects.c.id).where(projects.c.name == name))
    return None if project_id is None else Project(project_id, name)


async def _look_up(
    connection: AsyncConnection, daemon_id: str, brain_name: str, keys: list[str], name: str | None
) -> _Known:
    rows = await connection.execute(
        select(project_keys.c.key, projects.c.id, projects.c.name)
        .join(projects)
        .where(project_keys.c.key.in_(keys))
    )
    by_key = {row.key: Project(row.id, row.name) for row in rows}
    rows = await connection.execute(
        select(brains.c.id, projects.c.id, projects.c.name)
        .join(projects)
        .where(brains.c.daemon_id == daemon_id, brains.c.name == brain_name)
    )
    brain = rows.first()
    brain_id, its_project = (brain[0], Project(*brain[1:])) if brain else (None, None)
    if name:
        project = await _named(connection, name)
    else:
        project = next((by_key[key] for key in keys if key in by_key), its_project)
    return _Known(project, [key for key in keys if key not in by_key], brain_id, its_project)


async def _create(tx: Transaction, wanted: str) -> Project:
    taken = set(await tx.connection.scalars(select(projects.c.name)))
    names = itertools.chain([wanted], (f"{wanted}-{n}" for n in itertools.count(2)))
    project = Project(uuid4().hex, next(name for name in names if name not in taken))
    await tx.connection.execute(
        insert(projects).values(
            id=project.id, name=project.name, store_version=0, created_at=tx.now
        )
    )
    await tx.audit("project.create", project_id=project.id, name=project.name)
    return project


async def _replace_brain(
    tx: Transaction, old_id: str | None, daemon_id: str, name: str, project: Project
) -> str:
    """A brain that joins another project starts afresh: its records were about the old one."""
    if old_id is not None:
        await _drop_brain(tx, old_id)
    brain_id = uuid4().hex
    await tx.connection.execute(
        insert(brains).values(
            id=brain_id, daemon_id=daemon_id, name=name, project_id=project.id, created_at=tx.now
        )
    )
    return brain_id


async def _drop_brain(tx: Transaction, brain_id: str) -> None:
    this = brains.c.id == brain_id
    if project_id := await tx.connection.scalar(select(brains.c.project_id).where(this)):
        await tx.connection.execute(delete(brains).where(this))
        await tx.audit("brain.drop", project_id=project_id, subject=brain_id)
