"""Generated repositories that keep changing, and that know what their files have held."""

import asyncio
import itertools
import random
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MODULES = 80
_BRANCHES = ("main", "feature")
_CHANGED_ON_A_BRANCH = 20
_LONG_LINE_CHARACTERS = 25_000

_NOUNS = "order invoice parcel refund ticket basket coupon account carrier warehouse".split()  # noqa: SIM905
_VERBS = "price cancel merge audit route notify archive settle".split()  # noqa: SIM905
_stamps = itertools.count(1_000_000)

# For each path, every text that it may have had during a call. None: it was absent, or half saved.
Possible = dict[str, set[str | None]]


def path_of(module: int) -> str:
    return f"src/part{module % 8}/module{module}.py"


def symbol_of(module: int) -> str:
    """The one function of a module that edits change. It returns a number never used before."""
    return f"quota_of_module{module}"


def stamp_in(text: str | None) -> str | None:
    found = re.search(r"return (\d{7})\b", text or "")
    return found[1] if found else None


def source(module: int, *, long_line: bool = False) -> str:
    own = random.Random(module)
    functions = [f"def {symbol_of(module)}():\n    return {next(_stamps)}\n"]
    for verb, noun in zip(own.sample(_VERBS, 5), own.sample(_NOUNS, 5), strict=True):
        other = own.choice(_NOUNS)
        functions.append(
            f"def {verb}_{noun}_{module}({noun}, store):\n"
            f'    """Will {verb} the {noun}, once each {other} has been checked."""\n'
            f"    for each in store.{other}s_of({noun}):\n"
            f"        if each.weight > {own.randrange(900)}:\n"
            f"            raise ValueError(each)\n"
            f"    return store.{verb}({noun})\n"
        )
    if long_line:
        words = " ".join(random.choices(_NOUNS, k=_LONG_LINE_CHARACTERS // 5))
        functions.append(f'SAMPLE = "{words[:_LONG_LINE_CHARACTERS]}"\n')
    return "\n\n".join(functions)


class Repo:
    """Changes come one at a time. Calls overlap them freely, and `observed` says what each saw."""

    def __init__(self, folder: Path, chance: random.Random, changes: Counter[str]) -> None:
        self.name = folder.name
        self.folder = folder
        self.resting = False
        self._chance = chance
        self._changes = changes
        self._texts: dict[str, str | None] = {}
        self._branch, self._other = _BRANCHES
        self._committed: dict[str, dict[str, str | None]] = {}
        self._arriving: dict[str, str | None] = {}  # what a checkout under way is writing
        self._observers: dict[object, Possible] = {}
        self._changing = asyncio.Lock()

    async def create(self) -> None:
        self.folder.mkdir(parents=True)
        await self._git("init", "-qb", self._branch)
        for module in range(MODULES):
            self._save(path_of(module), source(module))
        await self._commit()
        await self._git("checkout", "-qb", self._other)
        self._branch, self._other = self._other, self._branch
        for module in self._chance.sample(range(MODULES), _CHANGED_ON_A_BRANCH):
            self._save(path_of(module), source(module))
        await self._commit()

    @contextmanager
    def observed(self) -> Iterator[Possible]:
        possible = {path: {text} for path, text in self._texts.items()}
        for path, text in self._arriving.items():
            possible[path] |= {text, None}
        self._observers[key := object()] = possible
        try:
            yield possible
        finally:
            del self._observers[key]

    async def edit(self, module: int) -> None:
        kinds = {"save": 60, "atomic save": 30, "delete": 5, "long line": 3, "folder replaced": 2}
        [kind] = self._chance.choices(list(kinds), list(kinds.values()))
        path = path_of(module)
        async with self._changing:
            if kind == "folder replaced":
                self._replace_folder(module)
            else:
                text = None if kind == "delete" else source(module, long_line=kind == "long line")
                self._save(path, text, atomic=kind == "atomic save")
        self._changes[kind] += 1

    async def switch_branch(self) -> None:
        """Half of the time the edits are committed first. Otherwise they are thrown away."""
        async with self._changing:
            if self._chance.random() < 0.5:
                await self._commit()
            self._arriving = self._committed[self._other]
            self._announce(self._arriving)
            await self._git("checkout", "-qf", self._other)
            await self._git("clean", "-qfd")
            self._texts, self._arriving = dict(self._arriving), {}
            self._branch, self._other = self._other, self._branch
        self._changes["checkout"] += 1

    def _replace_folder(self, module: int) -> None:
        folder = (self.folder / path_of(module)).parent
        texts = {path_of(each): source(each) for each in range(module % 8, MODULES, 8)}
        self._announce(texts)
        shutil.rmtree(folder, ignore_errors=True)
        for path, text in texts.items():
            self._save(path, text)

    def _save(self, path: str, text: str | None, *, atomic: bool = False) -> None:
        self._announce({path: text})
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            file.unlink(missing_ok=True)
        elif atomic:
            (draft := file.with_suffix(".py.tmp")).write_text(text)
            draft.replace(file)
        else:
            file.write_text(text)
        self._texts[path] = text

    def _announce(self, texts: dict[str, str] | dict[str, str | None]) -> None:
        for possible in self._observers.values():
            for path, text in texts.items():
                possible[path] |= {text, None}

    async def _commit(self) -> None:
        await self._git("add", "-A")
        await self._git("commit", "-qm", "Change", "--allow-empty")
        self._committed[self._branch] = dict(self._texts)

    async def _git(self, *arguments: str) -> None:
        settings = ("user.name=Soak", "user.email=soak@example.invalid", "commit.gpgsign=false")
        options = [part for each in (*settings, "gc.auto=0") for part in ("-c", each)]
        git = await asyncio.create_subprocess_exec("git", *options, *arguments, cwd=self.folder)
        if await git.wait():
            raise RuntimeError(f"git {arguments[0]} failed in {self.folder}")
