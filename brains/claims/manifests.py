"""What a project's manifests declare: dependencies, toolchains, tasks and programs.

Readers take a file's path and text, and run in a parse worker, so this module stays light.
"""

import configparser
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from brains.languages import data

PACKAGE = "package"  # or a toolchain
PROGRAM = "program"  # one that the project installs
VERSION = "version"  # the project's own

TOOLCHAINS = frozenset({"node", "bun", "pnpm", "python", "go", "rust", "ruby", "java", "php"})


class Declaration(NamedTuple):
    """`group` is one of the three above, or the runner whose task this is."""

    group: str
    name: str
    value: str = ""  # a version's requirement, or what a task does
    source: str = ""  # tells apart the ways in which one file states a toolchain's version


_Declarations = Iterator[Declaration]


def is_manifest(path: str) -> bool:
    return _reader(path) is not None


def declarations(path: str, text: str) -> list[Declaration]:
    read = _reader(path)
    return list(read(path, text)) if read else []


def collections(path: str, text: str) -> dict[str, list[str]]:
    """The members of a data file, and those of each list or table at its top."""
    document = data.load(path, text)
    found = {"": document} | (document if isinstance(document, dict) else {})
    return {
        str(key): [str(each) if _is_text(each) else "" for each in members]
        for key, members in found.items()
        if isinstance(members, list | dict)
    }


def _reader(path: str) -> Callable[[str, str], _Declarations] | None:
    match = _BY_PATH.search(path)
    return list(_READERS.values())[(match.lastindex or 1) - 1] if match else None


def _table(document: Any, *keys: str) -> dict[str, Any]:
    found = _at(document, *keys)
    return found if isinstance(found, dict) else {}


def _strings(document: Any, *keys: str) -> list[str]:
    found = _at(document, *keys)
    return [str(each) for each in (found if isinstance(found, list) else [found]) if _is_text(each)]


def _at(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _is_text(value: object) -> bool:
    return isinstance(value, str | int | float)


def _each(group: str, table: dict[str, Any]) -> _Declarations:
    for name, value in table.items():
        if group == PACKAGE and isinstance(value, dict):
            value = value.get("version", "")
        yield Declaration(group, str(name), str(value))


def _named(group: str, pattern: str, text: str) -> _Declarations:
    """For formats that are programs, and have no parser but their own interpreter."""
    for match in re.finditer(pattern, text, re.MULTILINE):
        yield Declaration(group, match["name"], match.groupdict().get("value") or "")


def _package_json(path: str, text: str) -> _Declarations:
    package = data.load(path, text)
    for key in ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies"):
        yield from _each(PACKAGE, _table(package, key))
    yield from _each(PACKAGE, _table(package, "engines") | _table(package, "volta"))
    for manager in _strings(package, "packageManager"):
        yield Declaration(PACKAGE, *manager.partition("@")[::2], "packageManager")
    yield from _each("npm", _table(package, "scripts") | _table(package, "tasks"))
    yield from _each(PROGRAM, _table(package, "bin"))
    for name in _strings(package, "name"):
        yield from (Declaration(VERSION, name, each) for each in _strings(package, "version"))
        yield from (Declaration(PROGRAM, name.split("/")[-1]) for _ in _strings(package, "bin"))


def _composer(path: str, text: str) -> _Declarations:
    package = data.load(path, text)
    yield from _each(PACKAGE, _table(package, "require") | _table(package, "require-dev"))
    yield from _each("composer", _table(package, "scripts"))
    yield from (Declaration(PROGRAM, posixpath.basename(each)) for each in _strings(package, "bin"))


def _requirement(line: str) -> _Declarations:
    if found := re.match(r"\s*([A-Za-z][\w.-]*)(?:\[.*?\])?\s*([^;#@]*)", line):
        yield Declaration(PACKAGE, found[1], found[2].strip())


def _pyproject(path: str, text: str) -> _Declarations:
    document = data.load(path if path.endswith(".toml") else f"{path}.toml", text)
    project, poetry = _table(document, "project"), _table(document, "tool", "poetry")
    for spec in _strings(project, "requires-python"):
        yield Declaration(PACKAGE, "python", spec, "requires")
    for classifier in _strings(project, "classifiers") + _strings(poetry, "classifiers"):
        if found := re.fullmatch(r"Programming Language :: Python :: (\d\.\d+)", classifier):
            yield Declaration(PACKAGE, "python", found[1], "classifiers")
    lists = _table(project, "optional-dependencies"), _table(document, "dependency-groups")
    for line in [
        *_strings(project, "dependencies"),
        *_strings(document, "build-system", "requires"),
        *_strings(document, "tool", "uv", "dev-dependencies"),
        *(line for groups in lists for group in groups for line in _strings(groups, group)),
    ]:
        yield from _requirement(line)
    for group in [poetry, *_table(poetry, "group").values()]:
        yield from _each(PACKAGE, _table(group, "dependencies") | _table(group, "dev-dependencies"))
    yield from _each(PACKAGE, _table(document, "packages") | _table(document, "dev-packages"))
    tools = _table(document, "tool")
    yield from (Declaration(PACKAGE, tool, "", "tool") for tool in tools)
    yield from _each(PROGRAM, _table(project, "scripts") | _table(poetry, "scripts"))
    yield from _each("poe", _table(tools, "poe", "tasks") | _table(tools, "pdm", "scripts"))
    for environment in _table(tools, "hatch", "envs").values():
        yield from _each("poe", _table(environment, "scripts"))
    yield from _tox_table(_table(tools, "tox") or _table(document) if "tox" in text + path else {})
    for own in (project, poetry):
        name = "".join(_strings(own, "name"))
        yield from (Declaration(VERSION, name, each) for each in _strings(own, "version"))


def _tox_table(tox: dict[str, Any]) -> _Declarations:
    yield from _each("tox", _table(tox, "env"))
    yield from (Declaration("tox", name) for name in _strings(tox, "env_list"))


def _requirements(path: str, text: str) -> _Declarations:
    for line in text.splitlines():
        yield from _requirement(line)


def _setup_py(path: str, text: str) -> _Declarations:
    for spec in re.findall(r"""python_requires\s*=\s*["']([^"']+)""", text):
        yield Declaration(PACKAGE, "python", spec, "requires")
    for version in re.findall(r"Python :: (\d\.\d+)", text):
        yield Declaration(PACKAGE, "python", version, "classifiers")
    for listed in re.findall(r"(?s)_requires?\s*=\s*[\[{](.{0,5000}?)[\]}],?\s*\n", text):
        for line in re.findall(r"""["']([^"'\n]+)["'](?!\s*:)""", listed):
            yield from _requirement(line)
    yield from _named(PROGRAM, r"""["'](?P<name>[\w-]+) ?= ?[\w.]+:\w+["']""", text)


def _ini(path: str, text: str) -> _Declarations:
    ini = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    ini.read_string(text)

    def lines(section: str, key: str) -> list[str]:
        return (ini.get(section, key, fallback="") or "").splitlines()

    for section in ini.sections():
        if section.startswith("testenv:"):
            yield Declaration(
                "tox", section.partition(":")[2], " ".join(lines(section, "commands"))
            )
        for line in lines(section, "deps") + lines(section, "install_requires"):
            yield from _requirement(line)
    for spec in lines("options", "python_requires"):
        yield Declaration(PACKAGE, "python", spec, "requires")
    listed = " ".join(lines("tox", "envlist") + lines("tox", "env_list"))
    for stem, choices in re.findall(r"([\w.]+)(?:\{([^{}]*)\})?", listed):
        yield from (Declaration("tox", stem + each.strip()) for each in choices.split(","))


def _noxfile(path: str, text: str) -> _Declarations:
    sessions = re.findall(r"(?s)@(?:nox\.)?session\b(.{0,500}?)\bdef (\w+)", text)
    for options, function in sessions:
        named = re.search(r"""\bname\s*=\s*["']([^"']+)""", options)
        yield Declaration("nox", named[1] if named else function)


def _cargo(path: str, text: str) -> _Declarations:
    document = data.load(path, text)
    workspace = _table(document, "workspace")
    for owner in [document, workspace, *_table(document, "target").values()]:
        for key in ("dependencies", "dev-dependencies", "build-dependencies"):
            yield from _each(PACKAGE, _table(owner, key))
    for package in (_table(document, "package"), _table(workspace, "package")):
        name = "".join(_strings(package, "name"))
        yield from (Declaration(PACKAGE, "rust", v) for v in _strings(package, "rust-version"))
        yield from (Declaration(PACKAGE, "edition", v) for v in _strings(package, "edition"))
        yield from (Declaration(VERSION, name, each) for each in _strings(package, "version"))
        yield from (Declaration(group, name) for group in ("cargo", PROGRAM) if name)
    for key in ("bin", "example", "test", "bench"):
        targets = _at(document, key)
        for target in targets if isinstance(targets, list) else ():
            for name in _strings(target, "name"):
                yield from (Declaration(g, name) for g in ("cargo", PROGRAM)[: 1 + (key == "bin")])
    yield from _each("cargo", _table(document, "features") | _table(document, "alias"))
    channels = _strings(document, "toolchain", "channel")
    yield from (Declaration(PACKAGE, "rust", channel) for channel in channels)


def _go_mod(path: str, text: str) -> _Declarations:
    yield from _named(PACKAGE, r"^(?P<name>go) (?P<value>[\d.]+)", text)
    direct = r"^(?:require)?\s+(?P<name>\S+\.\S+) v(?P<value>\S+)\s*$"
    yield from _named(PACKAGE, direct, text)
    yield from _named(PROGRAM, r"^module \S*?(?P<name>[\w.-]+)(?:/v\d+)?\s*$", text)


def _xml(text: str) -> ElementTree.Element:
    top = ElementTree.fromstring(text.lstrip())
    for element in top.iter():
        element.tag = element.tag.rpartition("}")[2]
    return top


def _maven(path: str, text: str) -> _Declarations:
    pom = _xml(text)
    properties = {each.tag: each.text or "" for each in pom.findall("properties/*")}
    for element in (e for tag in ("dependency", "plugin", "parent") for e in pom.iter(tag)):
        name, version = element.findtext("artifactId", ""), element.findtext("version", "")
        yield Declaration(PACKAGE, name, properties.get(version[2:-1], version))
        if element.tag == "plugin":
            yield Declaration("mvn", re.sub(r"^maven-|(?:-maven)?-plugin$", "", name))
    for key, version in properties.items():
        if re.fullmatch(r"java\.version|maven\.compiler\.(?:release|source)", key):
            yield Declaration(PACKAGE, "java", version.removeprefix("1."))
    for element in [*pom.findall("profiles/profile/id"), *pom.iter("module")]:
        yield Declaration("mvn", element.text or "")
    yield Declaration(VERSION, pom.findtext("artifactId", ""), pom.findtext("version", ""))


def _gradle(path: str, text: str) -> _Declarations:
    text = re.sub(r"(?m)^\s*//.*", "", text)
    task = r"""(?:\btasks\.(?:register|create)\w*(?:<\w+>)?\(\s*["']|^\s*task[ (]["']?)"""
    yield from _named("gradle", task + r"(?P<name>\w+)", text)
    yield from _named("gradle", r"\bval (?P<name>\w+) by tasks\.", text)
    for listed in re.findall(r"(?m)^\s*include\b(.*)", text):
        yield from (Declaration("gradle", name) for name in re.findall(r"[\w-]+", listed))
    coordinates = r"""["'][\w.-]+\.[\w.-]+:(?P<name>[\w.-]+)(?::(?P<value>[^"':]+))?["']"""
    yield from _named(PACKAGE, coordinates, text)
    plugin = r"""\bid[ (]["'][\w.-]*?(?P<name>[\w-]+)["']\)?(?: version ["'](?P<value>[^"']+))?"""
    yield from _named(PACKAGE, plugin, text)
    java = r"(?:JavaLanguageVersion\.of\(|jvmToolchain\(|JavaVersion\.VERSION_(?:1_)?)(\d+)"
    yield from (Declaration(PACKAGE, "java", version) for version in re.findall(java, text))


def _gradle_catalog(path: str, text: str) -> _Declarations:
    catalog = data.load(path, text)
    yield from _each(PACKAGE, _table(catalog, "versions"))
    yield from (Declaration(PACKAGE, name) for name in _table(catalog, "libraries"))


def _gradle_wrapper(path: str, text: str) -> _Declarations:
    yield from _named(PACKAGE, r"/(?P<name>gradle)-(?P<value>[\d.]+)-", text)


def _msbuild(path: str, text: str) -> _Declarations:
    frameworks = {"net": ".net", "netcoreapp": ".net core", "netstandard": ".net standard"}
    for element in _xml(text).iter():
        if element.tag in ("PackageReference", "PackageVersion", "GlobalPackageReference"):
            yield Declaration(PACKAGE, element.get("Include", ""), element.get("Version", ""))
        elif element.tag in ("TargetFramework", "TargetFrameworks"):
            for name, version in re.findall(r"(net[a-z]*)([\d.]+)", element.text or ""):
                if "." in version:
                    yield Declaration(PACKAGE, frameworks.get(name, name), version)
                else:  # net48
                    yield Declaration(PACKAGE, ".net framework", ".".join(version))
        elif element.tag == "LangVersion":
            yield Declaration(PACKAGE, "c#", element.text or "")
        elif element.tag in ("ToolCommandName", "AssemblyName"):
            yield Declaration(PROGRAM, element.text or "")


def _dotnet(path: str, text: str) -> _Declarations:
    document = data.load(path, text)
    yield from (Declaration(PACKAGE, ".net", v) for v in _strings(document, "sdk", "version"))
    yield from _each(PACKAGE, _table(document, "tools"))
    for tool in _table(document, "tools").values():
        commands = _strings(tool, "commands")
        yield from (Declaration("dotnet", name.removeprefix("dotnet-")) for name in commands)


def _bundler(path: str, text: str) -> _Declarations:
    gem = r"""^[^#\n]*?(?:\bgem|add_\w*dependency)[ (]["'](?P<name>[^"']+)["']"""
    yield from _named(PACKAGE, gem + r"""(?:, *["'](?P<value>[^"']+))?""", text)
    for spec in re.findall(r"""(?m)(?:^ruby|required_ruby_version *=) *["']([^"']+)""", text):
        yield Declaration(PACKAGE, "ruby", spec)


def _rakefile(path: str, text: str) -> _Declarations:
    task = r"""^\s*(?:task|namespace|\S+Task\.new)[ (]+[:"']?(?P<name>\w+)"""
    yield from _named("rake", task, text)


def _makefile(path: str, text: str) -> _Declarations:
    for rule in re.finditer(r"(?m)^(\w[\w./ -]*):(?![:]?=).*((?:\n\t.*)*)", text):
        yield from (Declaration("make", target, rule[2].strip()) for target in rule[1].split())


def _justfile(path: str, text: str) -> _Declarations:
    recipe = r"^@?(?P<name>[A-Za-z_][\w-]*)(?: [^:\n]*)?:(?!=).*(?P<value>(?:\n[ \t].*)*)"
    yield from _named("just", recipe, text)
    yield from _named("just", r"^(?:alias|mod) (?P<name>[\w-]+)", text)


def _taskfile(path: str, text: str) -> _Declarations:
    document = data.load(path, text)
    yield from _each("task", _table(document, "tasks") | _table(document, "includes"))
    for task in _table(document, "tasks").values():
        yield from (Declaration("task", alias) for alias in _strings(task, "aliases"))


def _mise(path: str, text: str) -> _Declarations:
    document = data.load(path, text)
    yield from _each("mise", _table(document, "tasks"))
    pinned = {
        name: version for name, version in _table(document, "tools").items() if name in TOOLCHAINS
    }
    yield from _each(PACKAGE, pinned)


def _pre_commit(path: str, text: str) -> _Declarations:
    repositories = _at(data.load(path, text), "repos")
    for repository in repositories if isinstance(repositories, list) else ():
        hooks = _at(repository, "hooks")
        for hook in hooks if isinstance(hooks, list) else ():
            yield from (Declaration(PACKAGE, name) for name in _strings(hook, "id"))


def _version_file(path: str, text: str) -> _Declarations:
    tool = re.sub(r"^\.|-(?:version|toolchain)$", "", posixpath.basename(path))
    for version in re.findall(r"(?m)^(?:[a-z]+-|v)?(\d[\d.]*)", text):
        yield Declaration(PACKAGE, "node" if tool == "nvmrc" else tool, version)


def _tool_versions(path: str, text: str) -> _Declarations:
    for name, version in re.findall(r"(?m)^([\w-]+) +(?:[a-z]+-)?(\d[\d.]*)", text):
        yield Declaration(PACKAGE, {"nodejs": "node", "golang": "go"}.get(name, name), version)


# By the end of a file's path. A pattern has no groups of its own.
_READERS: dict[str, Callable[[str, str], _Declarations]] = {
    r"package\.json|deno\.jsonc?": _package_json,
    r"composer\.json": _composer,
    r"pyproject\.toml|Pipfile|tox\.toml": _pyproject,
    r"[\w-]*requirements[\w.-]*\.(?:txt|in)|requirements/[\w.-]+\.(?:txt|in)": _requirements,
    r"setup\.py": _setup_py,
    r"tox\.ini|setup\.cfg": _ini,
    r"noxfile\.py": _noxfile,
    r"Cargo\.toml|\.cargo/config\.toml|rust-toolchain\.toml": _cargo,
    r"go\.mod": _go_mod,
    r"pom\.xml": _maven,
    r"[\w.-]+\.gradle(?:\.kts)?": _gradle,
    r"[\w-]+\.versions\.toml": _gradle_catalog,
    r"gradle-wrapper\.properties": _gradle_wrapper,
    r"[^/]+\.(?:cs|fs|vb)proj|Directory\.\w+\.props": _msbuild,
    r"global\.json|dotnet-tools\.json": _dotnet,
    r"Gemfile|[\w.-]+\.gemspec": _bundler,
    r"Rakefile|[\w-]+\.rake": _rakefile,
    r"(?:GNUm|M|m)akefile|[\w.-]+\.mk": _makefile,
    r"\.?[Jj]ustfile|[\w-]+\.just": _justfile,
    r"[Tt]askfile(?:\.\w+)?\.ya?ml": _taskfile,
    r"\.?mise\.toml": _mise,
    r"\.pre-commit-config\.ya?ml": _pre_commit,
    r"\.nvmrc|\.(?:node|python|ruby|go|java|bun|php)-version|rust-toolchain": _version_file,
    r"\.tool-versions": _tool_versions,
}
_BY_PATH = re.compile("(?:^|/)(?:" + "|".join(f"({name})" for name in _READERS) + ")$")
