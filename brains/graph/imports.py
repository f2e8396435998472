"""From the module that an import names to its files. Nothing is run, and no setting is read."""

import posixpath
import re
from collections.abc import Iterator

from brains.claims.lookup import PathTable
from brains.files.roots import FileKey
from brains.languages.file_types import language_in

_ECMASCRIPT = frozenset({"javascript", "typescript", "tsx", "vue", "svelte", "astro"})
_FAMILIES = {
    **dict.fromkeys(_ECMASCRIPT, "ecmascript"),
    **dict.fromkeys(("c", "cpp", "cuda"), "c"),
    **dict.fromkeys(("java", "kotlin", "scala"), "jvm"),
}
_SCRIPT_ENDINGS = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts")


def family_of(path: str, text: str = "") -> str | None:
    """The languages of one family can refer to each other's definitions."""
    language = language_in(path, text)
    return _FAMILIES.get(language or "", language)


def module_files(
    paths: PathTable, importer: FileKey, family: str | None, module: str
) -> list[FileKey]:
    """The files of a module or package. None at all: it is not the project's, or is not found."""
    match family:
        case "python":
            found = _python(paths, importer, module)
        case "ecmascript":
            found = _ecmascript(paths, importer, module)
        case "go":
            return _go(paths, module)
        case "rust":
            found = _rust(paths, importer, module)
        case _:
            return _by_path(paths, importer, module)
    return [key for key in found if key in paths.keys][:1]


def files_beside(paths: PathTable, file: FileKey) -> list[FileKey]:
    """The files of its folder and its family, which in Go and Java are its package."""
    folder = FileKey(file.root, _folder(file.path))
    return [key for key in _files_of(paths, folder) if family_of(key.path) == family_of(file.path)]


def _python(paths: PathTable, importer: FileKey, module: str) -> Iterator[FileKey]:
    dotted = module.lstrip(".")
    path, levels = dotted.replace(".", "/"), len(module) - len(dotted)
    if levels:
        bases = [posixpath.join(_folder(importer.path), "../" * (levels - 1))]
    else:  # an import starts in a folder that is no package itself
        top = dotted.partition(".")[0]
        homes = paths.by_name.get(f"{top}/", []) + paths.by_name.get(f"{top}.py", [])
        bases = [
            base
            for key in sorted(homes, key=lambda key: -_nearness(importer, key))
            for base in [_folder(key.path.rstrip("/"))]
            if FileKey(key.root, f"{base}__init__.py") not in paths.keys
        ]
    for base in bases:
        for ending in ("/__init__.py", ".py", "/__init__.pyi", ".pyi"):
            yield _at(importer, posixpath.normpath(posixpath.join(base, path)) + ending)


def _ecmascript(paths: PathTable, importer: FileKey, module: str) -> Iterator[FileKey]:
    if module.startswith("."):
        places = [posixpath.join(_folder(importer.path), module)]
    elif alias := re.match(r"[@~#]/|#|\$(?=lib\b)|(?=src/)", module):  # for the package's own top
        rest = module[alias.end() :]
        places = [above + inside + rest for above in _above(importer) for inside in ("src/", "")]
    else:  # a package of the workspace
        name, _, rest = re.sub(r"^@[^/]+/", "", module).partition("/")
        packages = [
            key.path
            for key in paths.by_name.get(f"{name}/", ())
            if FileKey(key.root, f"{key.path}package.json") in paths.keys
        ]
        places = [package + inside + rest for package in packages for inside in ("src/", "")]
    for place in map(posixpath.normpath, places):
        stem = re.sub(r"\.[cm]?jsx?$", "", place)  # TypeScript is imported by its output's name
        yield _at(importer, place)
        for start in (stem, f"{place}/index"):
            yield from (_at(importer, start + ending) for ending in _SCRIPT_ENDINGS)


def _go(paths: PathTable, module: str) -> list[FileKey]:
    parts = re.sub(r"/v\d+(?=/|$)", "", module).split("/")
    if len(parts) == 1:
        return []
    for skipped in range(1, len(parts)):
        ending = "/".join(parts[skipped:]) + "/"
        for folder in paths.ending_in(ending):
            if FileKey(folder.root, folder.path.removesuffix(ending) + "go.mod") in paths.keys:
                return [key for key in _files_of(paths, folder) if key.path.endswith(".go")]
    tops = [top for top in paths.by_name.get("go.mod", ()) if top.path == "go.mod"]
    own = [top for top in tops if top.root.lower().endswith(parts[-1].lower())]
    return [key for top in own for key in files_beside(paths, FileKey(top.root, "a.go"))]


def _rust(paths: PathTable, importer: FileKey, module: str) -> Iterator[FileKey]:
    first, *rest = re.split(r"::|\.", module)
    own = re.sub(r"(?:^|/)(?:mod|lib|main)\.rs$|\.rs$", "", importer.path)
    if first == "crate":
        bases = [above for above in _above(importer) if above.endswith("src/")][:1] or [""]
    elif first in ("self", "super"):
        bases, rest = [own], [".." if part == "super" else part for part in [first, *rest]]
    else:  # a module of this one, or a crate of the workspace
        names = (f"{name}/" for name in (first, first.replace("_", "-")))
        crates = (key for name in names for key in paths.by_name.get(name, ()))
        bases = [f"{own}/{first}".lstrip("/"), *(f"{key.path}src" for key in crates)]
    for base in bases:
        place = posixpath.normpath(posixpath.join(base, *(part for part in rest if part != "self")))
        for ending in (".rs", "/mod.rs", "/lib.rs", "/main.rs"):
            yield _at(importer, place + ending)


def _by_path(paths: PathTable, importer: FileKey, module: str) -> list[FileKey]:
    """A file given by its path, or else a file or a package given by a dotted name."""
    beside = _at(importer, posixpath.join(_folder(importer.path), module))
    extension = posixpath.splitext(importer.path)[1]
    path = re.sub(r"[.\\]", "/", module.lstrip("./"))
    for key in (beside, FileKey(beside.root, beside.path + extension)):
        if key in paths.keys:
            return [key]
    for ending in (module.lstrip("./"), path + extension, f"{path}/init{extension}"):
        if found := paths.ending_in(ending):
            return [max(found, key=lambda key: _nearness(importer, key))]
    folders = [FileKey(beside.root, f"{beside.path}/"), *paths.ending_in(f"{path}/")]
    files = (key for folder in folders for key in _files_of(paths, folder))
    return [key for key in files if family_of(key.path) == family_of(importer.path)]


def _files_of(paths: PathTable, folder: FileKey) -> list[FileKey]:
    names = paths.entries.get(folder, ())
    return [FileKey(folder.root, folder.path + name) for name in names if not name.endswith("/")]


def _at(importer: FileKey, path: str) -> FileKey:
    return FileKey(importer.root, posixpath.normpath(path))


def _folder(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _above(file: FileKey) -> list[str]:
    """Its folder, and each one up to the root."""
    return [file.path[:at] for at in range(len(file.path), -1, -1) if file.path[at - 1 : at] in "/"]


def _nearness(importer: FileKey, other: FileKey) -> int:
    shared = posixpath.commonprefix([importer.path.split("/"), other.path.split("/")])
    return len(shared) if importer.root == other.root else -1
