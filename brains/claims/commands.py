"""Claims that a command is declared: a runner's task, or a program's own subcommand or flag.

`subject` is the task, subcommand or flag. `stated` is the command as written before it, and for a
task also its runner. A flag is a "negation" if its parser makes `--no-color` from `color`.
For a `manager`, `subject` is the package manager whose lock file the project has.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product, takewhile

from brains.claims.code import Code, digest_of
from brains.claims.lookup import Declared, Lookup
from brains.claims.manifests import PROGRAM
from brains.claims.model import Claim, ClaimVerdict, failed
from brains.claims.search import ClaimSearch
from brains.claims.statements import Words
from brains.files.roots import FileKey, Place
from brains.languages.table import is_source_code

# The group of `manifests` whose tasks each command runs.
_RUNNERS = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun", "deno", "turbo", "nr"), "npm"),
    **dict.fromkeys(("make", "gmake"), "make"),
    **dict.fromkeys(("mvn", "mvnw"), "mvn"),
    **dict.fromkeys(("gradle", "gradlew"), "gradle"),
    **dict.fromkeys(("poe", "pdm", "hatch"), "poe"),
    **dict.fromkeys(("uv", "uvx", "poetry", "pipenv", "npx", "bunx"), PROGRAM),
    **dict.fromkeys(("rake", "rails"), "rake"),
    **{
        name: name for name in ("just", "task", "tox", "nox", "cargo", "composer", "dotnet", "mise")
    },
}
# What a runner does by itself, whether or not a task has that name too.
_BUILT_IN = {
    "npm": set("install ci add publish version exec run update audit pack link".split()),  # noqa: SIM905
    "cargo": set("build test run bench check doc install fmt clippy default".split()),  # noqa: SIM905
    "composer": {"install", "update", "require", "run"},
}
# The folders in which each file is a task.
_TASK_FOLDERS = {
    "mise": ("mise-tasks/", ".mise-tasks/", "mise/tasks/", ".mise/tasks/", ".config/mise/tasks/")
}
# The package managers that replace one another, each with its lock files.
_MANAGERS = (
    {
        "npm": ("package-lock.json",),
        "pnpm": ("pnpm-lock.yaml",),
        "yarn": ("yarn.lock",),
        "bun": ("bun.lock", "bun.lockb"),
    },
    {
        "uv": ("uv.lock",),
        "poetry": ("poetry.lock",),
        "pdm": ("pdm.lock",),
        "pipenv": ("Pipfile.lock",),
    },
)
_ARGUMENT = re.compile(r"""[ \t]+(?:"[^"\n]*"|'[^'\n]*'|[^\s`|&;#，。、]+)""")
_COMMAND = re.compile(r"(?<![\w.-])(?<!\w/)(?:[\w.~-]*/)*(?P<name>[\w.-]+)(?=[ \t])", re.ASCII)
_FLAG = re.compile(r"(?<![\w-])--[a-z][a-z\d]*(?:-[a-z\d]+)*(?![\w-])", re.ASCII)
_SUBCOMMAND = re.compile(r"[a-z][a-z\d]*(?:[-:_][a-z\d]+)*")
_NAMES_A_COMMAND = re.compile(
    r"(?i)(?:\b(?:use|name|alias(?:es)?|signature)\s*[:=]\s*(?:\[\]string\{|\[)?"
    r"|(?:command|parser|group|desc|app)\w*(?:::new|::with_name)?[ (]\s*(?:name\s*=\s*)?"
    r"|\bcase\s+|\bwhen\s+|(?:command|cmd|arg\w*|\[\d\])\s*===?\s*)[\"'`]\Z"
)
_PASSES_ON = re.compile(
    r"\b(?:exec\w*|spawn\w*|subprocess|Command|append|push|extend)[.(]|\[\]string\{"
)
_RETIRED = re.compile(r"(?i)[\"'][\[(]?(?:no-op|deprecated|removed)\b")
_FILES_TRIED = 200


def find(search: ClaimSearch) -> None:
    statement = search.statement
    own: set[int] = set()  # the offsets at which a flag is known to be the project's
    programs = None
    for command in islice(_COMMAND.finditer(statement.text), 400):
        name = command["name"]
        arguments = list(_arguments(search, command.end()))
        if name in _RUNNERS:
            _offer_tasks(search, command.start("name"), _RUNNERS[name], arguments)
            _offer_manager(search, Words(name, command.start("name")), arguments)
            continue
        programs = _programs(search) if programs is None else programs
        is_script = any(c.kind == "path" and c.end == command.end() for c in search.claims)
        if name in programs or (is_script and statement.is_code(command.start())):
            own.update(argument.start for argument in arguments)
            if name in programs:
                _offer_subcommands(search, command.start("name"), arguments)
    for flag in islice(statement.find(_FLAG), 40):
        span = statement.span_around(flag.start)
        before = statement.text[span.start if span else 0 : flag.start]
        stands_alone = not statement.is_code(flag.start) or re.fullmatch(r"\s*(?:-\w,? )?", before)
        if statement.in_code and not re.search(r"\S(?:  +|\t| # )[^\s\\]", statement.text):
            stands_alone = None  # it continues some command, and is in no list of options
        if (flag.start in own or stands_alone) and not search.is_taken(flag):
            held = search.offer(_claim("flag", flag, ""), take=True)
            if not held and flag.text.startswith("--no-"):
                search.offer(_claim("flag", flag, "", "negation"), take=True)


def _arguments(search: ClaimSearch, start: int) -> Iterator[Words]:
    for _ in range(12):
        found = _ARGUMENT.match(search.statement.text, start)
        if found is None or found[0].startswith("  "):  # a wide gap comes before a description
            return
        start = found.end()
        text = found[0].lstrip(" \t[")
        ascii_part = re.split(r"[^!-~]", text)[0]
        yield Words(ascii_part.rstrip(".,:;!?)]*\"'"), start - len(text))
        if text[-1:] in ".,;)" and not search.statement.is_code(found.start()):
            return


def _offer_tasks(search: ClaimSearch, start: int, runner: str, arguments: list[Words]) -> None:
    statement = search.statement
    if not statement.is_code(start):  # in prose, only the word that follows can be a task
        arguments = arguments[: 1 + sum(a.text in ("run", "-e", "-s") for a in arguments[:1])]
    for at, argument in enumerate(arguments):
        is_run = at > 0 and arguments[at - 1].text in ("run", "run-script", "task")
        if argument.text == "--":
            return
        if argument.text in _BUILT_IN.get(runner, ()) and not (is_run and runner != "cargo"):
            continue
        written = statement.text[start : argument.start].strip()
        whole = re.finditer(r"(?:^-P)?(?P<task>[\w][\w:./-]*)", argument.text)
        parts = re.finditer(r"(?:^-P)?(?P<task>\w[\w-]*)", argument.text)
        is_option = argument.text.startswith("-") and not argument.text.startswith("-P")
        for found in (
            [] if is_option else [*whole, *(parts if runner not in ("npm", PROGRAM) else ())]
        ):
            words = Words(found["task"], argument.start + found.start("task"))
            declared = (each for each in _tasks(search.lookup, runner) if each.name == words.text)
            if (task := next(declared, None)) and not search.is_taken(words):
                claim = replace(_claim("task", words, written, runner), place=task.place)
                fingerprint = digest_of([task.value]) if task.value else None
                search.offer(replace(claim, fingerprint=fingerprint), take=True)
                if runner in ("npm", PROGRAM):  # what follows a script is its own business
                    return


def _tasks(lookup: Lookup, runner: str, first: Place | None = None) -> Iterator[Declared]:
    """Those of the manifest `first`, of every manifest, and then of the files that are tasks."""
    yield from lookup.declared(runner, first) if first else ()
    yield from lookup.declared(runner)
    for root, folder in product(lookup.roots, _TASK_FOLDERS.get(runner, ())):
        for key in lookup.paths.files_in(FileKey(root.name, folder)):
            name = posixpath.splitext(key.path.removeprefix(folder))[0].removesuffix("/_default")
            yield Declared(name.replace("/", ":"), "", "", lookup.place(key), 1)


def _offer_manager(search: ClaimSearch, name: Words, arguments: list[Words]) -> None:
    """Only where it works on the project: `npm install -g x` is right in any."""
    said = [argument.text for argument in arguments]
    starts = {argument.start for argument in arguments}
    runs_a_task = any(claim.test == "task" and claim.start in starts for claim in search.claims)
    is_managing = runs_a_task or said in (["install"], ["ci"], ["sync"])
    if is_managing and search.statement.is_code(name.start):
        search.offer(_claim("manager", name, ""), take=True)


def _lock_files(lookup: Lookup, manager: str) -> dict[str, Place]:
    """Those at the top, by their manager, of this one and its rivals."""
    rivals = next((family for family in _MANAGERS if manager in family), {})
    keys = ((name, FileKey(lookup.roots[0].name, file)) for name in rivals for file in rivals[name])
    return {name: lookup.place(key) for name, key in keys if lookup.exists(key)}


def _offer_subcommands(search: ClaimSearch, start: int, arguments: list[Words]) -> None:
    statement = search.statement
    for argument in arguments[: 3 if statement.is_code(start) else 1]:
        if not _SUBCOMMAND.fullmatch(argument.text):
            return
        claim = _claim("subcommand", argument, statement.text[start : argument.start].strip())
        # Several commands may have this name, and the top one is likeliest to have its own file.
        named = search.lookup.paths.keys_by_stem.get(argument.text, ())
        files = (search.lookup.place(key) for key in named if is_source_code(key.path))
        homes = (replace(claim, place=place) for place in [*islice(files, 1), None])
        if not any(search.offer(each, take=True) for each in homes):
            return


def _programs(search: ClaimSearch) -> set[str]:
    """The names under which the project's own programs are run."""
    names = {each.name for each in search.lookup.declared(PROGRAM)}
    for folder in ("cmd/", "bin/", "exe/"):
        for key in search.lookup.paths.by_name.get(folder, ()):
            listed = search.lookup.paths.entries[key]
            names.update(posixpath.splitext(name.rstrip("/"))[0] for name in listed)
    return names


def _claim(test: str, words: Words, *stated: str) -> Claim:
    return Claim(
        kind="command",
        test=test,
        quote=words.text,
        starts=(words.start,),
        subject=words.text,
        stated=stated,
    )


def test(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    if claim.test == "task":
        return _test_task(claim, lookup)
    if claim.test == "manager":
        return _test_manager(claim, lookup)
    is_declared = _declares_flag if claim.test == "flag" else _declares_subcommand
    for spelling in _spellings(claim):
        for code in islice(lookup.having(spelling, first=claim.place), _FILES_TRIED):
            if _is_a_client(lookup, code, lookup.key(claim.place)):
                continue
            for offset in code.occurrences(spelling):
                if not is_declared(code, offset, spelling, claim.subject):
                    continue
                if claim.test == "subcommand" and _is_retired(code, offset):
                    return failed(claim, f"{claim.description} is now deprecated or does nothing")
                return lookup.holds_at(code, offset)
    if claim.test == "flag":
        return failed(claim, f"there is no flag {claim.subject} any more")
    return failed(claim, f"there is no command {claim.description} any more")


def _is_a_client(lookup: Lookup, code: Code, home: FileKey | None) -> bool:
    """Another language only passes a command on, unless the program was rewritten.

    It was if the folder that declared the command has nothing left in the old language.
    """
    if home is None or _extension(code.key.path) == _extension(home.path):
        return False
    folder = FileKey(home.root, home.path.removesuffix(posixpath.basename(home.path)))
    sources = filter(is_source_code, lookup.paths.entries.get(folder, ()))
    return lookup.exists(home) or _extension(home.path) in map(_extension, sources)


def _is_retired(code: Code, offset: int) -> bool:
    """Whether the help that follows a command's name starts by saying that it is."""
    lines = code.text[offset : offset + 300].split("\n")[:3]
    own = takewhile(lambda line: not re.search(r"(?i)command|parser|case", line), lines[1:])
    return any(map(_RETIRED.search, [lines[0], *own]))


def _extension(path: str) -> str:
    return re.sub(r"^\.[cm]?[jt]sx?$", ".js", posixpath.splitext(path)[1])


def _test_task(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    written, runner = claim.stated
    for each in _tasks(lookup, runner, claim.place):
        if each.name == claim.subject:
            return each.verdict
    same = [
        each for each in lookup.declared(runner) if digest_of([each.value]) == claim.fingerprint
    ]
    if len({each.name for each in same}) == 1:
        reason = f"{claim.description} is now {written} {same[0].name}"
        return failed(claim, reason, same[0].name, same[0].place)
    return failed(claim, f"{claim.description} is no longer declared")


def _test_manager(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    locks = _lock_files(lookup, claim.subject)
    if claim.subject in locks:
        return ClaimVerdict("holds", locks[claim.subject])
    for manager, place in locks.items():
        return failed(claim, f"the project now uses {manager}, not {claim.subject}", place=place)
    return ClaimVerdict("unclear", reason=f"{claim.subject} has no lock file any more")


def _spellings(claim: Claim) -> list[str]:
    """As typed, and as the name of the function, field or variant that a parser makes it from."""
    typed = claim.subject.lstrip("-")
    names = [typed]
    if claim.stated[1:] == ("negation",):
        names.append(typed.removeprefix("no-"))
    spellings = []
    for parts in (re.split(r"[-:_]", name) for name in names):
        humped = "".join(part.title() for part in parts)
        spellings += ["_".join(parts), parts[0] + humped[len(parts[0]) :], humped]
    return list(dict.fromkeys([typed, *spellings]))


def _is_shell(code: Code) -> bool:
    return _extension(code.key.path) in ("", ".sh", ".bash", ".zsh")


def _declares_flag(code: Code, offset: int, spelling: str, flag: str) -> bool:
    before = code.text[max(0, offset - 160) : offset]
    after = code.text[offset + len(spelling) : offset + len(spelling) + 40]
    string = code.string_at(offset)
    if after.startswith("-"):
        return False
    if before.endswith("--"):  # not a sentence of help that mentions it
        if _PASSES_ON.search(before.rpartition("\n")[2]):
            return False
        listed = re.match(r"(?:-\w,? |-\w\|)?--", string.lstrip() if string else "--")
        is_declared = (
            string is not None
            if code.is_source and not _is_shell(code)
            else _is_shell(code) and re.match(r"[\"']?(?:[)|=]|\s*\])", after)
        )
        return f"--{spelling}" == flag and bool(listed and is_declared)
    if string is not None:
        near_a_flag = re.search(
            r"(?i)(?:flag|option|\barg|\blong)[^\n]*\s*[\"']\Z|\{\s*[\"']\Z", before
        )
        is_a_key = re.match(r"[\"']:\s*\{", after)
        return string == spelling and bool(near_a_flag or is_a_key) and "Get" not in before[-12:]
    is_a_field = re.match(r"\??:\s*(?:\{|Annotated|[\w\[\]| ]+=\s*(?:typer\.)?Option)", after)
    is_derived = re.search(
        r"#\[(?:arg|clap|structopt)\([^\]]*long[^\]]*\]\s*(?:pub\S* )?\Z", before
    )
    return bool(
        (is_a_field and re.search(r"(?i)typer|parseArgs|yargs|citty", code.text)) or is_derived
    )


def _declares_subcommand(code: Code, offset: int, spelling: str, command: str) -> bool:
    before = code.text[max(0, offset - 200) : offset]
    after = code.text[offset + len(spelling) : offset + len(spelling) + 40]
    if not code.is_source:
        return (
            spelling == command
            and bool(re.search(r"\n\s*(?:\S+\|)*\Z", before))
            and after[:1] in ")|"
        )
    if code.string_at(offset) is not None:
        is_whole = spelling == command and after[:1] in "\"'` "
        is_an_arm = before[-1:] in "\"'" and re.match(r"[\"']\s*=>", after)
        return is_whole and bool(_NAMES_A_COMMAND.search(before) or is_an_arm)
    is_decorated = re.search(r"\.(?:command|group)\b[^@]*(?:@[^@]*)*\bdef \Z", before)
    is_a_variant = re.search(r"\n\s*\Z", before) and re.match(r"\s*[,({]", after)
    return bool(
        is_decorated or (is_a_variant and spelling[0].isupper() and "Subcommand" in code.text)
    )
