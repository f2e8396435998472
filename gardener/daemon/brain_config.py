"""Changing the list of brains: by request, by a saved settings file, or for a new worktree."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any

import structlog

from brains.callers import DAEMON, Caller
from brains.errors import Conflict, Forbidden, InvalidInput, NotFound, Unavailable
from brains.files.git import Repository
from brains.files.roots import named_roots, obstacle_to
from brains.index.index import INDEX_FILE
from brains.index.store import seed
from gardener.daemon.registry import Registry
from gardener.daemon.supervisor import Supervisor
from gardener.logs import explained
from gardener.names import free_name
from gardener.settings import load_settings, save_brain

_log = structlog.get_logger()


class BrainConfig:
    """The editor of the list of brains. Every change is saved, so it survives a restart."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._path = registry.home.settings
        self._editing = asyncio.Lock()

    async def add(
        self, caller: Caller, name: str, values: Mapping[str, Any], *, force: bool = False
    ) -> Supervisor:
        _require_authority(caller, "add a brain")
        check_roots(values["roots"], force=force)
        async with self._editing:
            # Their indexes would share a folder where the file system ignores case.
            if name.lower() in map(str.lower, load_settings(self._path).brains):
                raise Conflict(
                    f"There is already a brain named {name}.",
                    f"Choose another name, or run `gardener brain remove {name}` first.",
                )
            await self._save(name, {"enabled": False, **values})
            return self._registry.supervisors[name]

    async def update(
        self, caller: Caller, name: str, values: Mapping[str, Any], *, force: bool = False
    ) -> None:
        caller.require_operator("change a brain's settings")
        await self._registry.supervisor(name, caller)
        if values.keys() & {"roots", "project", "notes"}:
            _require_authority(caller, "change a brain's roots, notes or project")
        if values.get("roots"):
            check_roots(values["roots"], force=force)
        async with self._editing:
            await self._save(name, values)

    async def remove(self, caller: Caller, name: str) -> None:
        """Its worktrees' brains go with it. No file of theirs and no memory is touched."""
        caller.require_operator("remove a brain")
        await self._registry.supervisor(name, caller)
        async with self._editing:
            for supervisor in list(self._registry.supervisors.values()):
                if name in (supervisor.name, supervisor.brain.worktree_of):
                    with suppress(Unavailable):
                        await supervisor.project.registration()
                    await self._save(supervisor.name, None)
                    await self._registry.forget(supervisor)

    async def reload(self) -> None:
        """A bad edit keeps the last good settings, and raises an alert on every brain."""
        problem = None
        async with self._editing:
            try:
                settings = await asyncio.to_thread(load_settings, self._path)
            except InvalidInput as error:
                problem = f"{explained(error)} The last good settings stay in force."
                _log.error("settings_rejected", error=error.message)
            else:
                if settings != self._registry.settings:
                    await self._registry.apply(settings)
                    _log.info("settings_reloaded")
        for supervisor in self._registry.supervisors.values():
            supervisor.alerts.set("settings", self._path.name, problem)

    async def locate(self, folder: str, caller: Caller) -> Supervisor:
        """The brain that holds a folder. A new worktree of an enabled brain becomes one."""
        if not os.path.isabs(folder) or "\0" in folder:
            raise InvalidInput(f"{folder!r} is not an absolute path.")
        place = Path(os.path.realpath(folder))
        holder, root = self._holder(place)
        if holder and await self._drop_if_removed(holder):  # its folder now holds something else
            holder, root = self._holder(place)
        # A worktree may lie inside the checkout that it was made from, and is not part of it.
        nested = root is None or any(
            (each / ".git").is_file() for each in (place, *place.parents) if root in each.parents
        )
        if nested:
            async with self._editing:
                holder = await self._for_worktree(place, caller)
        if holder is None:
            raise NotFound(
                f"No brain holds {place}.",
                "Run `gardener up` there, or name a brain with --brain.",
            )
        return await self._registry.supervisor(holder.name, caller)

    async def drop_removed_worktrees(self) -> None:
        for supervisor in list(self._registry.supervisors.values()):
            await self._drop_if_removed(supervisor)

    async def _drop_if_removed(self, supervisor: Supervisor) -> bool:
        parent = self._registry.supervisors.get(supervisor.brain.worktree_of or "")
        root = supervisor.roots[0].path
        if not parent or not await asyncio.to_thread(_dropped_by_git, root, parent.roots[0].path):
            return False
        _log.info("worktree_dropped", brain=supervisor.name)
        with suppress(NotFound):  # another request has dropped it meanwhile
            await self.remove(DAEMON, supervisor.name)
        return True

    async def _save(self, name: str, values: Mapping[str, Any] | None) -> None:
        await self._registry.apply(await asyncio.to_thread(save_brain, self._path, name, values))

    def _holder(self, place: Path) -> tuple[Supervisor | None, Path | None]:
        """The nearest root above a place. Of equals, an enabled brain's and a first root win."""
        holders = [
            ((len(root.path.parts), each.brain.enabled, -position), each, root.path)
            for each in self._registry.supervisors.values()
            for position, root in enumerate(each.roots)
            if place.is_relative_to(root.path)
        ]
        return max(holders, key=lambda holder: holder[0])[1:] if holders else (None, None)

    async def _for_worktree(self, place: Path, caller: Caller) -> Supervisor | None:
        holder, root = self._holder(place)
        worktree = await asyncio.to_thread(Repository.containing, place)
        if worktree is None or (root and root.is_relative_to(worktree.top)):
            return holder
        for parent in await self._registry.visible_to(caller):
            origin = await asyncio.to_thread(Repository.containing, parent.roots[0].path)
            if not origin or origin.common_dir != worktree.common_dir or origin.top == worktree.top:
                continue
            holder = None if holder is parent else holder
            brain = parent.brain
            covers = brain.enabled and brain.worktrees and not brain.worktree_of
            if covers and place.is_relative_to(worktree.top / origin.prefix):
                return await self._adopt(parent, origin.top, worktree.top)
        return holder

    async def _adopt(self, parent: Supervisor, origin: Path, worktree: Path) -> Supervisor:
        name = free_name(f"{parent.name}-{worktree.name}", list(self._registry.supervisors))
        roots = [
            worktree / path.relative_to(origin) if path.is_relative_to(origin) else path
            for path in (root.path for root in parent.roots)
        ]
        indexes = self._registry.services.indexes
        if (sibling := indexes / parent.name / INDEX_FILE).exists():
            with suppress(Unavailable):  # it only saves time
                await asyncio.to_thread(seed, indexes / name / INDEX_FILE, sibling)
        values = {"roots": list(map(str, roots)), "enabled": True, "worktree_of": parent.name}
        await self._save(name, values)
        _log.info("worktree_added", brain=name)
        return self._registry.supervisors[name]


def check_roots(given: Sequence[str], *, force: bool) -> None:
    roots = [root.path for root in named_roots([Path(each) for each in given])]
    for root in roots:
        if obstacle := obstacle_to(root):
            raise InvalidInput(obstacle.message, obstacle.hint)
        if Path.home().resolve().is_relative_to(root) and not force:
            raise InvalidInput(
                f"{root} holds your whole home folder, with all that is private in it.",
                "Name a project's folder, or pass --force if you mean it.",
            )
    for one, other in combinations(roots, 2):
        if one.is_relative_to(other) or other.is_relative_to(one):
            raise InvalidInput(f"The roots {one} and {other} overlap.", "Give only the outer one.")


def _require_authority(caller: Caller, action: str) -> None:
    """Whoever chooses a brain's roots, notes or project can read any file or memory."""
    caller.require_operator(action)
    if caller.projects is not None:
        raise Forbidden(f"Only an operator of every project may {action}.")


def _dropped_by_git(root: Path, parent_root: Path) -> bool:
    """A worktree on a disk that is not mounted is gone too, but git still lists it."""
    linked = root.exists() and any((each / ".git").is_file() for each in (root, *root.parents))
    repository = None if linked else Repository.containing(parent_root)
    if repository is None or root == repository.common_dir.parent / repository.prefix:
        return False  # git lists the main work tree apart, and never drops it
    links = (repository.common_dir / "worktrees").glob("*/gitdir")
    tops = [
        (link.parent / os.fsdecode(link.read_bytes()).strip()).resolve().parent for link in links
    ]
    return not any(root.is_relative_to(top) for top in tops)
