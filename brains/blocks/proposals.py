"""Candidate blocks, from the way in which a tree is divided into packages."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from brains.blocks.model import MAX_BLOCKS, MAX_NAME_CHARACTERS, Block, checked
from brains.errors import InvalidInput
from brains.files.checkout import Checkout, SourceFile
from brains.files.roots import Place
from brains.languages.table import is_source_code

_MANIFESTS = {"package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml"}
_CONTAINERS = {"src", "lib", "libs", "apps", "packages", "crates", "services", "pkg", "internal"}
_SUPPORTING = {"test", "tests", "spec", "doc", "docs", "examples", "benchmarks", "vendor"}
_GLUE = {"__init__.py", "__main__.py"}
# Where a package says what it is for: a docstring, or a README's first line of prose.
_DESCRIPTIONS = {
    "__init__.py": re.compile(r'\A(?:\s*#.*\n)*\s*"""\s*([^"]+?)(?:\n\s*\n|""")'),
    "README.md": re.compile(r"^(\w.*(?:\n\w.*)*)$(?!\n[=-]{3})", re.M),
}
_MAX_DESCRIPTION_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class _Folder:
    root: str | None
    path: str  # ends in "/", or is empty
    files: list[str]  # code and manifests at any depth, relative to the folder

    @property
    def name(self) -> str:
        return self.path.rstrip("/").rpartition("/")[2]

    @property
    def own_files(self) -> set[str]:
        return {file for file in self.files if "/" not in file} - _GLUE

    def children(self) -> list["_Folder"]:
        groups = defaultdict(list)
        for file in self.files:
            name, inside, rest = file.partition("/")
            if inside and not name.startswith("."):
                groups[name].append(rest)
        return [
            _Folder(self.root, f"{self.path}{name}/", files)
            for name, files in sorted(groups.items())
        ]


def propose(checkout: Checkout, settled: Collection[Block]) -> list[Block]:
    """A candidate for each package, unless the `settled` blocks hold all its code already."""
    files = defaultdict(list)
    for key in checkout.paths():
        if is_source_code(key.path) or key.path.rpartition("/")[2] in _MANIFESTS:
            files[Place.of(checkout.roots, key).root].append(key.path)

    taken = {block.name for block in settled}
    candidates = []
    for root in sorted(files, key=lambda root: root or ""):
        for folder, whole in _packages(_Folder(root, "", files[root])):
            inside = folder.files if whole else folder.own_files
            members = (Place(root, folder.path + file) for file in inside)
            if all(any(member in block.patterns for block in settled) for member in members):
                continue
            name = next(name for name in _names(folder) if name not in taken)
            try:
                block = checked(name, _purpose(checkout, folder), _paths(folder, whole))
            except InvalidInput:
                continue  # no pattern can spell this folder's name
            candidates.append(replace(block, proposed=True))
            taken.add(name)
    return candidates[: MAX_BLOCKS - len(settled)]


def _packages(top: _Folder) -> Iterator[tuple[_Folder, bool]]:
    """Each package, and whether it includes its subfolders."""
    main_code = sum(len(each.files) for each in top.children() if each.name not in _SUPPORTING)

    def is_divided(folder: _Folder) -> bool:
        children = folder.children()
        if not children or folder.name in _SUPPORTING or folder.own_files & _MANIFESTS:
            return False
        only_a_way_down = not folder.own_files and len(children) == 1
        most_of_the_code = len(folder.files) * 2 > main_code and len(children) > 1
        return folder.name in _CONTAINERS or only_a_way_down or most_of_the_code

    waiting = top.children()
    while waiting:
        folder = waiting.pop(0)
        divided = is_divided(folder)
        if not divided or folder.own_files:
            yield folder, not divided
        if divided:
            waiting += folder.children()


def _paths(folder: _Folder, whole: bool) -> list[str]:
    root = f"@{folder.root}/" if folder.root else "./" if folder.path[0] in "@!" else ""
    path = root + folder.path
    return [path] if whole else [path, f"!{path}*/"]


def _names(folder: _Folder) -> Iterator[str]:
    """The folder's name, then that name with more and more of its parents', then numbered."""
    parts = [folder.root or "", *folder.path.split("/")]
    words = [word for part in parts if (word := re.sub(r"\W+", "-", part).strip("-"))] or ["block"]
    longest = MAX_NAME_CHARACTERS - 5
    for count in range(1, len(words) + 1):
        yield "-".join(words[-count:])[:longest]
    for number in itertools.count(2):
        yield f"{words[-1][:longest]}-{number}"


def _purpose(checkout: Checkout, folder: _Folder) -> str:
    for name, description in _DESCRIPTIONS.items():
        file = checkout.file(Place(folder.root, folder.path + name).key(checkout.roots))
        if isinstance(file, SourceFile) and (found := description.search(file.text[:4000])):
            sentence = re.split(r"(?<=[.!?]) ", " ".join(found[1].split()))[0]
            if sentence.isprintable() and 0 < len(sentence) <= _MAX_DESCRIPTION_CHARACTERS:
                return sentence
    return f"The code in {folder.path}"
