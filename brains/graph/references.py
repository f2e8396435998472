"""The references to a definition or a file, those that a definition makes, and its tests."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from brains.files.parsed import ImportedName, Reference
from brains.files.roots import FileKey
from brains.graph.imports import family_of
from brains.graph.resolver import Defined, Field, Meaning, Module, Resolver
from brains.index.snapshot import IndexCheckout, Role, role_of
from brains.index.terms import reference_term, split_identifier

MOST_FILES = 400  # that are read for one name

_CONSTRUCTORS = frozenset({"__init__", "constructor", "initialize", "__construct", "init"})
_TEST_DEPTH = 3  # calls between a test and what it reaches
_ENOUGH_TESTS = 20  # with so many that are nearer, those further away are not looked for
_CALLERS_FOLLOWED = 12
_FILES_FOR_A_STEP = 30  # a caller with a commoner name than this is not followed


@dataclass(frozen=True, slots=True)
class Use:
    """One reference. It is not `certain` if it is only a match of names."""

    root: str
    path: str
    symbol: str | None
    line: int
    kind: Literal["call", "import", "reference"]
    certain: bool

    @property
    def key(self) -> FileKey:
        return FileKey(self.root, self.path)

    @property
    def in_tests(self) -> bool:
        return role_of(self.path) == Role.TEST


class Graph(Resolver):
    """The references of one checkout, and where a search for them stopped short."""

    def __init__(self, checkout: IndexCheckout) -> None:
        super().__init__(checkout)
        self.unsearched: set[str] = set()  # the names that too many files use
        self.callers_not_followed = False  # on the way to tests
        self._above: dict[tuple[FileKey, str], set[tuple[FileKey, str]]] = {}

    def callers(self, target: Defined) -> list[Use]:
        """Every reference to it: under its own name, an alias, or the name of a re-export."""
        name = target.symbol.short_name
        uses = list(self._uses(target, name))
        owner = target.module.named.get(target.symbol.name.rpartition(".")[0])
        if owner and name in _CONSTRUCTORS:
            made = self._uses(Defined(target.module, owner), owner.short_name)
            uses += [use for use in made if use.kind == "call"]
        return ordered(uses)

    def left_behind(self, file: FileKey, name: str) -> list[Use]:
        """The uses of a removed definition's name that now lead to no other. None is certain."""
        owner, _, short = name.rpartition(".")
        uses = []
        for module in self._read(self._using(short, self.family(file)), short):
            imports = [each for each in module.usages.imports if each.name == short]
            is_imported = any(file in self._files_imported(module, each) for each in imports)
            for reference in module.usages.of(short):
                meaning = self.of_reference(module, reference)
                is_ours = not owner and (is_imported or module.key == file)
                if meaning is None or (is_ours and not isinstance(meaning, Defined)):
                    uses.append(_use(module, reference, certain=False))
        return uses

    def callees(self, source: Defined) -> list[Use]:
        """What it calls or refers to in the project, each with the line of its definition."""
        module, symbol = source
        uses = []
        for reference in module.usages.between(symbol.start, symbol.end):
            meaning = self.of_reference(module, reference)
            certain = meaning is not None
            if meaning is None and reference.kind == "call":
                meaning = self._only_one_named(module, reference.name)
            if (
                _is_a_definition(meaning)
                and isinstance(meaning, Defined)
                and meaning.id != source.id
            ):
                (root, path), name = meaning.id
                line = _line_of_name(meaning)
                uses.append(Use(root, path, name, line, _kind(reference), certain))
        return ordered(set(uses))

    def tests(self, callers: Sequence[Use]) -> list[Use]:
        """The references in tests among these, and those to their callers, a few calls deep."""
        found = [use for use in callers if use.in_tests and use.kind != "import"]
        followed: set[tuple[FileKey, str | None]] = set()
        for _ in range(_TEST_DEPTH - 1):
            if len(found) >= _ENOUGH_TESTS:
                self.callers_not_followed |= any(not use.in_tests for use in callers)
                break
            further = []
            for use in callers:
                module = self.module(use.key)
                symbol = module.named.get(use.symbol or "") if module else None
                if not module or not symbol or not use.certain or use.in_tests:
                    continue
                if (use.key, use.symbol) in followed:
                    continue
                is_common = len(self._using(symbol.short_name, module.family)) > _FILES_FOR_A_STEP
                if is_common or len(followed) == _CALLERS_FOLLOWED:
                    self.callers_not_followed = True
                    continue
                followed.add((use.key, use.symbol))
                further += [each for each in self.callers(Defined(module, symbol)) if each.certain]
            found += ordered({use for use in further if use.in_tests and use.kind != "import"})
            callers = further
        return list(dict.fromkeys(found))

    def importers(self, root: str, path: str) -> list[Use]:
        """The imports of a file, or of any file in a folder, from outside it."""

        def is_inside(key: FileKey) -> bool:
            return key.root == root and f"{key.path}/".startswith(f"{path.rstrip('/')}/")

        folder, name = posixpath.split(path.rstrip("/"))
        stem = posixpath.splitext(name)[0]
        # A package is imported by its folder's name, and a class by its own.
        keys, is_a_package = set(self._using(stem)), stem in ("__init__", "index", "mod")
        if is_a_package or family_of(path) not in ("python", "ecmascript", None):
            keys.update(self._using(posixpath.basename(folder)))
        if is_a_package:
            keys |= {FileKey(root, f"{folder}/{each}") for each in self._beside(root, folder)}
        uses = []
        for module in self._read(sorted(key for key in keys if not is_inside(key)), name):
            for imported in module.usages.imports:
                if any(map(is_inside, self._files_imported(module, imported))):
                    uses.append(Use(*module.key, None, imported.line, "import", True))
        return ordered(set(uses))

    def calls(self, file: FileKey, home: FileKey, name: str) -> bool:
        """Whether a file certainly calls the definition of this name in `home`."""
        module, defining = self.module(file), self.module(home)
        if module is None or defining is None or name not in defining.named:
            return False
        target = Defined(defining, defining.named[name])
        short = target.symbol.short_name
        names = {short, *(alias for alias, each in module.imported.items() if each.name == short)}
        return any(
            reference.kind == "call" and self._certainty(module, reference, target)
            for each in names
            for reference in module.usages.of(each)
        )

    def _uses(self, target: Defined, name: str) -> Iterator[Use]:
        family = target.module.family
        names, seen = [name], {name}
        exported = [each for each in target.module.usages.imports if each.name == name]
        if name == "default" or any(each.alias == "default" for each in exported):
            stem = posixpath.splitext(target.module.key.path)[0].removesuffix("/index")
            names.append(posixpath.basename(stem))  # a default import names only the module
        found: dict[tuple[FileKey, int, str], Use] = {}  # a file may be read for several names
        for word in names:
            for module in self._read(self._using(word, family), word):
                local = {word}
                for imported in module.usages.imports:
                    is_named = imported.name in (word, "default")
                    if is_named and _is(self.of_import(module, imported), target):
                        alias = imported.alias or imported.name
                        local.add(alias)
                        use = Use(*module.key, None, imported.line, "import", True)
                        found[module.key, imported.offset, alias] = use
                        if alias not in seen and alias != "default":  # others may import that
                            seen.add(alias)
                            names.append(alias)
                for reference in (each for alias in local for each in module.usages.of(alias)):
                    certain = self._certainty(module, reference, target)
                    if certain or (certain is not None and reference.name == name):
                        use = _use(module, reference, certain=bool(certain))
                        found[module.key, reference.offset, ""] = use
        return iter(found.values())

    def _certainty(self, module: Module, reference: Reference, target: Defined) -> bool | None:
        """True if the reference means the target, False if it may, and None if it does not."""
        meaning = self.of_reference(module, reference)
        if _is(meaning, target):
            return True
        is_member = "." in target.symbol.name
        if isinstance(meaning, Defined) and is_member and reference.qualifier:
            # In Go and TypeScript a type implements an interface without saying so.
            is_related = any(map(_is_of_an_interface, (meaning, target))) or (
                self._overridden(meaning) & self._overridden(target)
            )
            return False if is_related else None
        may_be_meant = is_member or reference.kind == "call" or not reference.qualifier
        if meaning is not None or not may_be_meant:
            return None
        # A name of several words that only one definition has is hardly another library's.
        is_telling = is_member and len(split_identifier(reference.name)) > 1
        if not is_telling or self.of_reference(module, _owner_of(reference)):
            return False
        return _is(self._only_one_named(module, reference.name), target)

    def _overridden(self, method: Defined) -> set[tuple[FileKey, str]]:
        """A method, and those of its name in the classes and interfaces above its own."""
        owner = method.module.named.get(method.symbol.name.rpartition(".")[0])
        waiting: list[Meaning] = [Defined(method.module, owner)] if owner else []
        if method.id in self._above:
            return self._above[method.id]
        found = self._above[method.id] = {method.id}
        for base in waiting:
            if isinstance(base, Defined) and len(waiting) < 50:
                if isinstance(above := self.member(base, method.symbol.short_name), Defined):
                    found.add(above.id)
                waiting += self.bases(base)
        return found

    def _only_one_named(self, module: Module, name: str) -> Defined | None:
        if len(self.checkout.defining(name)) > 3:
            return None
        found = list(self.definitions(name, module.family))
        return found[0] if len(found) == 1 else None

    def _files_imported(self, module: Module, imported: ImportedName) -> list[FileKey]:
        files = self.files_of(module, imported.module) if imported.module else []
        if imported.name in ("", "*", "default") or module.family == "ecmascript":
            return files
        joint = "" if imported.module.endswith(".") else "."
        below = self.files_of(module, imported.module + joint + imported.name)
        return below or files

    def _beside(self, root: str, folder: str) -> list[str]:
        return self.paths.entries.get(FileKey(root, f"{folder}/"), [])

    def _using(self, name: str, family: str | None = None) -> list[FileKey]:
        keys = self.checkout.snapshot.search.holding([reference_term(name)])
        return [key for key in keys if family is None or family == self.family(key)]

    def _read(self, keys: Sequence[FileKey], name: str) -> Iterator[Module]:
        if len(keys) > MOST_FILES:
            self.unsearched.add(name)
            keys = sorted(keys, key=lambda key: role_of(key.path))[:MOST_FILES]
        return filter(None, map(self.module, keys))


def ordered(uses: Iterable[Use]) -> list[Use]:
    """The certain ones first, and tests last among them."""
    return sorted(uses, key=lambda u: (not u.certain, u.in_tests, u.key, u.line, u.kind))


def _use(module: Module, reference: Reference, *, certain: bool) -> Use:
    around = module.around(reference.offset)
    return Use(
        *module.key, around.name if around else None, reference.line, _kind(reference), certain
    )


def _is_of_an_interface(member: Defined) -> bool:
    owner = member.module.named.get(member.symbol.name.rpartition(".")[0])
    opening = member.module.text[owner.start : owner.end].partition("\n")[0] if owner else ""
    return bool(re.search(r"\b(?:interface|trait|protocol|Protocol)\b", opening))


def _kind(reference: Reference) -> Literal["call", "reference"]:
    return "call" if reference.kind == "call" else "reference"


def _owner_of(reference: Reference) -> Reference:
    return reference._replace(name=reference.qualifier or "?", qualifier="")


def _is_a_definition(meaning: Meaning) -> bool:
    return isinstance(meaning, Defined) and not isinstance(meaning, Field)


def _is(meaning: Meaning, target: Defined) -> bool:
    return isinstance(meaning, Defined) and _is_a_definition(meaning) and meaning.id == target.id


def _line_of_name(defined: Defined) -> int:
    module, symbol = defined
    return symbol.start_line + module.text.count("\n", symbol.start, defined.named_at)
