"""What a name means where it is used: by its own file, by imports, or by being unique."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

from brains.claims.code import whole_words
from brains.claims.lookup import PathTable, path_table
from brains.files.parsed import ImportedName, Reference, Symbol
from brains.files.roots import FileKey
from brains.graph.imports import family_of, files_beside, module_files
from brains.index.content import StoredFile, Usages
from brains.index.snapshot import IndexCheckout
from brains.languages.file_types import NO_EXTENSION, file_type

# Where a name from another file must be imported, so that no other is ever meant.
_EXPLICIT = frozenset({"python", "ecmascript", "go", "rust", "zig"})
_RECEIVERS = frozenset({"self", "cls", "this", "Self", "static"})
_PARENTS = frozenset({"super", "super()", "parent", "base"})
_TYPES = frozenset({"class", "type", "module"})
_DEEPEST = 12  # imports, bases and declared types that are followed from one name
_TYPE_NAME = r"[*&]?(?:Optional\[|typeof )?[\"']?(?P<type>(?:[a-z_]\w*\.)*_?[A-Z][\w.]*)"
_RETURNS = re.compile(rf"\)\s*(?:->|:)?\s*\(?(?:(?:Promise|Result|Option)<)?{_TYPE_NAME}(?![\w\[])")
_TYPE_AFTER = re.compile(
    rf"(?m)[?!]?(?:\s*:\s*|\s*=\s*(?:new )?(?=[\w.]+[(<])| +(?=\S+\s*$)){_TYPE_NAME}"
)
_TYPE_BEFORE = re.compile(rf"\b{_TYPE_NAME}(?:<[^;=()]*>)?\??\s+\$?\Z")
_BRACKET_OR_END = re.compile(r"[(\[]|[)\]]|\{|=>|:?[ \t]*(?:#.*)?\n|;")
_FEW_FILES = 12


class Module:
    """One indexed file, with what it defines, uses and imports."""

    def __init__(self, key: FileKey, stored: StoredFile) -> None:
        self.key = key
        self.family = family_of(key.path, stored.text)
        self.text = stored.text
        self.symbols = stored.symbols
        self.usages: Usages = stored.usages

    @cached_property
    def named(self) -> dict[str, Symbol]:
        """Of overloads, the last, which is the one with a body."""
        return {symbol.name: symbol for symbol in self.symbols}

    @cached_property
    def imported(self) -> dict[str, ImportedName]:
        """By the name that each import binds."""
        bound = {}
        for each in self.usages.imports:
            parts = re.findall(r"[\w-]+", re.sub(r"/v\d+$", "", each.module)) or [""]
            whole = parts[0] if self.family == "python" else parts[-1]
            name = each.name if each.name not in ("", "self") else whole
            if not each.reexports or self.family != "ecmascript":
                bound[each.alias or name] = each
        return bound

    def around(self, offset: int) -> Symbol | None:
        holding = [symbol for symbol in self.symbols if symbol.start <= offset < symbol.end]
        return min(holding, key=lambda symbol: symbol.end - symbol.start, default=None)


class Defined(NamedTuple):
    """A definition. As a value, it also stands for an instance of a class."""

    module: Module
    symbol: Symbol

    @property
    def id(self) -> tuple[FileKey, str]:
        return self.module.key, self.symbol.name

    @property
    def named_at(self) -> int:
        """The offset of its name, which comes after any decorators."""
        text, symbol = self.module.text, self.symbol
        found = whole_words(text, symbol.short_name, symbol.start, symbol.end)
        return next((at for at in found if text[at - 1 : at] not in ("@", ".")), symbol.start)

    @property
    def heading(self) -> str:
        """From its name to where its body starts."""
        text = self.module.text[self.symbol.start : min(self.symbol.end, self.named_at + 2000)]
        start, depth = self.named_at - self.symbol.start, 0
        for sign in _BRACKET_OR_END.finditer(text, start):
            depth += (sign[0] in "([") - (sign[0] in ")]")
            goes_on = sign[0] == "\n" and re.match(
                r"\s*(?:extends|implements|:)", text[sign.end() :]
            )
            if depth <= 0 and sign[0] not in "()[]" and not goes_on:
                return text[start : sign.start()]
        return text[start:]


class Package(NamedTuple):
    """A module or a package as a value, as `importer` names it."""

    importer: Module
    name: str
    files: tuple[FileKey, ...]


# "outside": known not to be the project's. None: it cannot be told.
Meaning = Defined | Package | Literal["outside"] | None


class Resolver:
    """The names of one checkout. It is for one request, and keeps what it has worked out."""

    def __init__(self, checkout: IndexCheckout) -> None:
        self.checkout = checkout
        self._modules: dict[FileKey, Module | None] = {}
        self._meanings: dict[tuple[FileKey, str, str], Meaning] = {}
        self._depth = 0

    @cached_property
    def paths(self) -> PathTable:
        return path_table(self.checkout)

    def module(self, key: FileKey) -> Module | None:
        if key not in self._modules:
            digest = self.checkout.digest(key)
            stored = self.checkout.snapshot.parsed(digest) if isinstance(digest, str) else None
            self._modules[key] = Module(key, stored) if isinstance(stored, StoredFile) else None
        return self._modules[key]

    def family(self, key: FileKey) -> str | None:
        """Only a script has to be read for this."""
        script = self.module(key) if file_type(key.path) == NO_EXTENSION else None
        return script.family if script else family_of(key.path)

    def definitions(self, name: str, family: str | None = None) -> Iterator[Defined]:
        """Those whose name is this, or ends in it."""
        for key in self.checkout.defining(name.rpartition(".")[2]):
            found = self.family(key)
            if found and family in (None, found) and (module := self.module(key)):
                for symbol in module.named.values():
                    if f".{symbol.name}".endswith(f".{name}"):
                        yield Defined(module, symbol)

    def files_of(self, importer: Module, name: str) -> list[FileKey]:
        """The files of the module that `importer` imports by this name."""
        return module_files(self.paths, importer.key, importer.family, name)

    def of_reference(self, module: Module, reference: Reference) -> Meaning:
        scope = module.around(reference.offset)
        path = ".".join(filter(None, (reference.qualifier, reference.name)))
        return self.of_path(module, scope.name if scope else "", path)

    def of_import(self, module: Module, imported: ImportedName) -> Meaning:
        if not imported.module:  # an export of the file's own name
            return self.of_path(module, "", imported.name)
        name = imported.module
        if module.family == "python" and not imported.name and not imported.alias:
            name = name.partition(".")[0]
        package = Package(module, name, tuple(self.files_of(module, name)))
        if imported.name in ("", "self", "*"):
            return package
        return self.member(package, imported.name)

    def of_path(self, module: Module, scope: str, path: str) -> Meaning:
        """What `a.b().c` means inside the definition named `scope`."""
        asked = module.key, scope, path
        if asked not in self._meanings and self._depth < _DEEPEST:
            self._meanings[asked] = None  # a name may be defined by way of itself
            self._depth += 1
            try:
                self._meanings[asked] = self._evaluate(module, scope, path)
            finally:
                self._depth -= 1
        return self._meanings.get(asked)

    def _evaluate(self, module: Module, scope: str, path: str) -> Meaning:
        if path in _PARENTS or path in _RECEIVERS:
            owner = self._class_around(module, scope)
            return next(iter(self.bases(owner)), None) if owner and path in _PARENTS else owner
        if path.endswith("()"):
            return self._result_of(self.of_path(module, scope, path[:-2]))
        qualifier, _, name = path.rpartition(".")
        if qualifier in _PARENTS and (owner := self._class_around(module, scope)):
            return self._inherited(owner, name)
        if qualifier:
            outer = self.of_path(module, scope, qualifier)
            # What is neither defined nor imported may be a variable that was not seen to be bound.
            is_unbound = qualifier.isidentifier() and qualifier not in module.imported
            if outer == "outside" and is_unbound and qualifier[0].islower():
                return None
            return self.member(outer, name)
        return None if name == "?" else self._bare(module, scope, name)

    def _bare(self, module: Module, scope: str, name: str) -> Meaning:
        is_explicit = module.family in _EXPLICIT
        inner = scope
        while scope:
            owner = module.named.get(scope)
            is_a_class = owner is None or owner.kind in ("class", "type")
            is_a_body = owner and owner.kind in ("function", "method", "module")
            in_a_class_body = owner and scope == inner and module.family == "python"
            sees_members = is_a_body or in_a_class_body or not is_explicit
            if sees_members and (symbol := module.named.get(f"{scope}.{name}")):
                return Defined(module, symbol)
            if owner and is_a_class and not is_explicit and inner != scope:
                inherited = self._inherited(Defined(module, owner), name)
                if isinstance(inherited, Defined):
                    return inherited
            scope = scope.rpartition(".")[0]
        if found := self._top_level(module, name):
            return found
        if module.family in ("go", "jvm", "terraform"):
            beside = Package(module, "", tuple(files_beside(self.paths, module.key)))
            if found := self._in_files(beside, name):
                return found
        if module.family == "rust" and (files := self.files_of(module, name)):
            return Package(module, name, tuple(files))
        return "outside" if is_explicit else self._unique(module, name)

    def _top_level(self, module: Module, name: str) -> Meaning:
        """What a file defines or imports under this name."""
        if symbol := module.named.get(name):
            return Defined(module, symbol)
        if imported := module.imported.get(name):
            return self.of_import(module, imported) or ("outside" if imported.module else None)
        for each in module.usages.imports:
            if each.name == "*" and not each.reexports:
                found = self.member(self.of_import(module, each), name)
                if isinstance(found, Defined):
                    return found
        return None

    def _unique(self, module: Module, name: str) -> Meaning:
        if len(self.checkout.defining(name)) > _FEW_FILES:
            return None
        found = [
            each for each in self.definitions(name, module.family) if each.symbol.kind != "method"
        ]
        # A header declares what another file defines.
        bodies = [each for each in found if not re.search(r"\.h\w*$", each.module.key.path)]
        return (bodies or found)[0] if len(bodies or found) == 1 else None

    def member(self, owner: Meaning, name: str) -> Meaning:
        if isinstance(owner, Package):
            return self._of_package(owner, name)
        if not isinstance(owner, Defined):
            return owner
        module, symbol = owner
        if own := module.named.get(f"{symbol.name}.{name}"):
            return Defined(module, own)
        if symbol.kind not in _TYPES:
            declared = self._declared_type(owner, symbol.short_name)
            return None if declared in (None, owner) else self.member(declared, name)
        if module.family not in ("python", "ecmascript"):  # a type may be spread over files
            parts = list(self.definitions(f"{symbol.short_name}.{name}", module.family))
            near = [each for each in parts if _folder(each.module) == _folder(module)]
            if near or len(parts) == 1:
                return (near or parts)[0]
        return self._inherited(owner, name) or self._declared_type(owner, name, instance=True)

    def _of_package(self, package: Package, name: str) -> Meaning:
        if found := self._in_files(package, name):
            return found
        importer = package.importer
        joint = "" if package.name.endswith(".") else "."
        below = self.files_of(importer, f"{package.name}{joint}{name}")
        if below and importer.family in ("python", "rust", "jvm"):
            return Package(importer, f"{package.name}{joint}{name}", tuple(below))
        if importer.family not in _EXPLICIT:
            return self._unique(importer, name)
        return None if package.files or importer.family == "rust" else "outside"

    def _in_files(self, package: Package, name: str) -> Meaning:
        keys = package.files
        if len(keys) > 1:
            keys = tuple(sorted(set(keys).intersection(self.checkout.defining(name))))
        for module in filter(None, map(self.module, keys)):
            asked = module.key, "export", name
            if asked not in self._meanings:
                self._meanings[asked] = None  # modules may export each other's names
                self._meanings[asked] = self._exported(module, name)
            if self._meanings[asked]:
                return self._meanings[asked]
        return None

    def _exported(self, module: Module, name: str) -> Meaning:
        passed_on = [each for each in module.usages.imports if each.reexports]
        for each in passed_on:
            if (each.alias or each.name) == name:
                return self.of_import(module, each)
        if found := self._top_level(module, name):
            return found
        for each in (each for each in passed_on if each.name == "*"):
            if (found := self.member(self.of_import(module, each), name)) not in (None, "outside"):
                return found
        return None

    def bases(self, owner: Defined) -> list[Meaning]:
        """What a class extends or implements, as far as its heading says."""
        listed = re.sub(r"\w+\s*=[^,)]*|\[[^\]]*\]|<[^<>]*>", " ", owner.heading)
        outer = owner.symbol.name.rpartition(".")[0]
        names = re.findall(r"(?:[a-z_]\w*\.)*_?[A-Z][\w.]*", listed.replace("::", "."))
        own = owner.symbol.short_name
        found = (self.of_path(owner.module, outer, name) for name in names if name != own)
        return [base for base in found if base != owner]

    def _inherited(self, owner: Defined, name: str) -> Meaning:
        asked = owner.module.key, f"bases of {owner.symbol.name}", name
        if asked not in self._meanings:
            self._meanings[asked] = None  # broken code may have a class extend itself
            found = [self.member(base, name) for base in self.bases(owner)]
            self._meanings[asked] = next(
                (each for each in found if isinstance(each, Defined)), None
            )
        return self._meanings[asked]

    def _class_around(self, module: Module, scope: str) -> Defined | None:
        while scope:
            symbol = module.named.get(scope)
            if symbol and symbol.kind in _TYPES:
                return Defined(module, symbol)
            if symbol is None and isinstance(found := self.of_path(module, "", scope), Defined):
                return found  # a method that is defined apart from its type
            scope = scope.rpartition(".")[0]
        return None

    def _result_of(self, called: Meaning) -> Meaning:
        if not isinstance(called, Defined) or called.symbol.kind in _TYPES:
            return called if isinstance(called, Defined) else None
        returned = [*_RETURNS.finditer(called.heading)]
        if not returned:
            return None
        found = self.of_path(called.module, called.symbol.name, returned[-1]["type"])
        return found if isinstance(found, Defined) and found.symbol.kind in _TYPES else None

    def _declared_type(self, owner: Defined, name: str, *, instance: bool = False) -> Meaning:
        """The class that a variable or a field is declared with, or first given."""
        (module, symbol), found = owner, None
        for start in islice(whole_words(module.text, name, symbol.start, symbol.end), 20):
            before = module.text[module.text.rfind("\n", 0, start) + 1 : start][-100:]
            declared = _TYPE_AFTER.match(module.text, start + len(name))
            if declared is None and module.family not in _EXPLICIT:
                declared = _TYPE_BEFORE.search(before)
            if declared:
                found = self.of_path(module, symbol.name, declared["type"])
                break
        if not isinstance(found, Defined) or found.symbol.kind not in _TYPES:
            return None
        return Field(*found) if instance else found


class Field(Defined):
    """An attribute that is known only by its class. A use of it is no use of that class."""


def _folder(module: Module) -> str:
    return module.key.path.rpartition("/")[0]
