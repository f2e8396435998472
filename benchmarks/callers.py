"""The references that `inspect` finds, beside a language server's and ripgrep's.

    python -m benchmarks.callers [--verbose] [NAME ...]

It needs rg, pyright-langserver, typescript-language-server and gopls on the PATH. A package whose
server is absent is named and left out.
"""

import argparse
import asyncio
import json
import random
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from benchmarks.anchors.__main__ import print_header, print_row
from benchmarks.anchors.packages import PACKAGES
from brains import Brain
from gardener.inspection import inspection_lines

_SYMBOLS = 80  # drawn from each package
_SHARES = {
    "Recall": ("found", "true"),
    "Marked certain": ("certain", "ours"),
    "Their precision": ("right", "certain"),
    "Precision of all": ("found", "ours"),
    "rg's recall": ("grep_found", "true"),
    "rg's precision": ("grep_found", "grepped"),
}


class Server(NamedTuple):
    command: tuple[str, ...]
    language: str
    suffix: str


_PYRIGHT = Server(("pyright-langserver", "--stdio"), "python", ".py")
_TSSERVER = Server(("typescript-language-server", "--stdio"), "typescript", ".ts")
_GOPLS = Server(("gopls",), "go", ".go")
# The resolver was corrected on the first three, and then tried on the others.
_TRIED = {
    "rich": (_PYRIGHT, "."),
    "rxjs": (_TSSERVER, "src"),
    "cobra": (_GOPLS, "**/spf13/cobra"),
    "click": (_PYRIGHT, "."),
    "mobx": (_TSSERVER, "src"),
    "gin": (_GOPLS, "**/gin-gonic/gin"),
}

_NO_NAME = re.compile(r"""this\b|(?<=["'])\w""")
_COMMENT = re.compile(r"\s*(?://|/\*|\*|#)")

Line = tuple[str, int]


class LanguageServer:
    """As much of the protocol as it takes to ask for references."""

    def __init__(self, server: Server, tree: Path) -> None:
        self._tree, self._requests = tree, 0
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(
            server.command, cwd=tree, stderr=subprocess.DEVNULL, **pipes
        )
        folders = [{"uri": tree.as_uri(), "name": tree.name}]
        options = {"tsserver": {"useSyntaxServer": "never"}}
        self._ask(
            "initialize",
            rootUri=tree.as_uri(),
            workspaceFolders=folders,
            capabilities={},
            initializationOptions=options if server is _TSSERVER else {},
        )
        self._send({"method": "initialized", "params": {}})
        for file in sorted(tree.rglob(f"*{server.suffix}")):
            opened = {"uri": file.as_uri(), "languageId": server.language, "version": 1}
            document = {"textDocument": opened | {"text": file.read_text()}}
            self._send({"method": "textDocument/didOpen", "params": document})

    def references(self, path: str, line: int, column: int) -> set[Line]:
        found = self._ask(
            "textDocument/references",
            textDocument={"uri": (self._tree / path).as_uri()},
            position={"line": line - 1, "character": column},
            context={"includeDeclaration": False},
        )
        files = ((Path(unquote(each["uri"][7:])), each["range"]["start"]) for each in found or ())
        return {
            (file.relative_to(self._tree).as_posix(), start["line"] + 1)
            for file, start in files
            if file.is_relative_to(self._tree)
            # A string is no reference, and nor is the `this` of a static method.
            if not _NO_NAME.match(file.read_text().split("\n")[start["line"]], start["character"])
        }

    def _ask(self, method: str, **params: object) -> Any:
        self._requests += 1
        self._send({"id": self._requests, "method": method, "params": params})
        while True:
            headers = b"".join(iter(self.process.stdout.readline, b"\r\n"))
            message = json.loads(self.process.stdout.read(int(re.search(rb"\d+", headers)[0])))
            if "method" not in message:
                return message["result"]
            if "id" in message:
                self._send({"id": message["id"], "result": None})

    def _send(self, message: dict[str, object]) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()


async def measure(name: str, scratch: Path, *, verbose: bool) -> Counter[str]:
    """Counts lines. What the server finds in comments, strings and definitions is no reference."""
    server, inside = _TRIED[name]
    fetched = next(package for package in PACKAGES if package.name == name).fetch()
    source = fetched if inside == "." else next(fetched.glob(inside))
    tree = Path(shutil.copytree(source, scratch / name)).resolve()
    if server is _TSSERVER:
        for settings in tree.rglob("tsconfig*.json"):
            settings.unlink()
        options = {"target": "es2020", "moduleResolution": "node"}
        (tree / "tsconfig.json").write_text(json.dumps({"compilerOptions": options}))
    if server is _PYRIGHT:  # or it passes over the code for other systems
        (tree / "pyrightconfig.json").write_text('{"pythonPlatform": "All"}')
    if server is _GOPLS:  # without its dependencies, which would have to be downloaded
        module = (tree / "go.mod").read_text().partition("\n")[0]
        for file in tree.rglob("*.go"):
            if re.search(r"(?m)^//go:build (?!!)", file.read_text()):  # not in this build
                file.unlink()
        (tree / "go.mod").write_text(f"{module}\ngo 1.18\n")
    oracle, tally = LanguageServer(server, tree), Counter()
    async with Brain.open(tree, state=scratch / "state") as brain:
        files = sorted(
            file.relative_to(tree).as_posix() for file in tree.rglob(f"*{server.suffix}")
        )
        outlines = [
            each for file in files for each in (await brain.inspect(file, limit=9999)).outline
        ]
        for symbol in random.Random(0).sample(_called_by_name(outlines), _SYMBOLS):
            short = symbol.symbol.rpartition(".")[2]
            same_name = {
                _name_at(tree, e) for e in outlines if e.symbol.rpartition(".")[2] == short
            }
            found = await brain.inspect(f"{symbol.path}::{symbol.symbol}", limit=9999)
            true = oracle.references(*_name_at(tree, symbol)) - {place[:2] for place in same_name}
            true = {line for line in true if not _COMMENT.match(_text(tree, line))}
            ours = {(use.path, use.line) for use in found.callers}
            certain = {(use.path, use.line) for use in found.callers if use.certain}
            grep = subprocess.run(
                ["rg", "-nwF", short, "."], cwd=tree, capture_output=True, text=True
            ).stdout
            grepped = {(path, int(n)) for path, n in re.findall(r"(?m)^\./(.*?):(\d+):", grep)}
            text = "\n".join(inspection_lines(asdict(found), tree.name))
            tally.update(true=len(true), found=len(true & ours), ours=len(ours), bytes=len(text))
            tally.update(certain=len(certain), right=len(true & certain))
            tally.update(grepped=len(grepped), grep_found=len(true & grepped), grep_bytes=len(grep))
            for label, lines in (
                (("missed", true - ours), ("wrong", certain - true)) if verbose else ()
            ):
                for line in sorted(lines)[:3]:
                    print(f"  {label}", symbol.symbol, *line, _text(tree, line).strip())
    oracle.process.kill()
    return tally


def _called_by_name(outlines: list[Any]) -> list[Any]:
    """Each function, method and class once, less tests and what a language calls by itself."""
    found = {
        (each.path, each.symbol): each
        for each in outlines
        if each.kind in ("function", "method", "class") and not each.path.endswith("_test.go")
        if not each.symbol.endswith(("__", "constructor"))
    }
    return list(found.values())


def _name_at(tree: Path, symbol: Any) -> tuple[str, int, int]:
    name = re.escape(symbol.symbol.rpartition(".")[2])
    for line in range(symbol.start_line, symbol.end_line + 1):
        text = _text(tree, (symbol.path, line))
        if not _COMMENT.match(text) and (found := re.search(rf"(?<![@.\w]){name}\b(?!\))", text)):
            return symbol.path, line, found.start()
    return symbol.path, symbol.start_line, 0


def _text(tree: Path, line: Line) -> str:
    return (tree / line[0]).read_text().split("\n")[line[1] - 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(_TRIED)}")
    parser.add_argument("--verbose", action="store_true", help="list what was missed or wrong")
    options = parser.parse_args()
    print_header(["Package", "References", *_SHARES, "Bytes", "rg's bytes"])
    for name in options.names or _TRIED:
        if not shutil.which(program := _TRIED[name][0].command[0]):
            print_row([name, f"left out: {program} is not installed"])
            continue
        with tempfile.TemporaryDirectory() as scratch:
            n = asyncio.run(measure(name, Path(scratch), verbose=options.verbose))
        shares = (f"{n[part] / (n[whole] or 1):.1%}" for part, whole in _SHARES.values())
        print_row([name, n["true"], *shares, n["bytes"] // _SYMBOLS, n["grep_bytes"] // _SYMBOLS])


if __name__ == "__main__":
    main()
