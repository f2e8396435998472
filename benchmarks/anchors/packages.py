"""Real packages in each language, and a real formatter for each, set against its own style."""

import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.trees import cached, source_tree, unpack


class Package(NamedTuple):
    name: str
    fetch: Callable[[], Path]
    patterns: str
    formatter: tuple[str, ...]
    disturb: Callable[[str], str] = str  # applied before anything is cited

    def files(self) -> list[Path]:
        tree = self.fetch()
        found = {file for pattern in self.patterns.split() for file in tree.glob(pattern)}
        return sorted(file for file in found if file.is_file())


def npm(name: str, version: str) -> Callable[[], Path]:
    def fetch(scratch: Path) -> Path:
        pack = ["npm", "pack", "--silent", f"{name}@{version}"]
        subprocess.run(pack, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        return unpack(next(scratch.glob("*.tgz")), has_top_folder=True)

    return lambda: cached(f"npm-{name.replace('/', '-')}-{version}", fetch)


def debian(name: str, version: str) -> Callable[[], Path]:
    """Debian 12's package. `version` is upstream's, since Debian drops its earlier revisions."""

    def fetch(scratch: Path) -> Path:
        download = ["apt-get", "download", "-qq", f"{name}={version}-*"]
        subprocess.run(download, cwd=scratch, check=True)
        subprocess.run(["dpkg-deb", "-x", next(scratch.glob("*.deb")), scratch / "x"], check=True)
        return scratch / "x"

    return lambda: cached(f"debian-{name}-{version}", fetch)


def pypi(name: str, version: str, *, sdist: bool = False) -> Callable[[], Path]:
    return lambda: source_tree(name, version, sdist=sdist)


def unformat_go(text: str) -> str:
    """Published Go has all been through gofmt, which has no options. This gives it work to do."""
    text = re.sub(r"(?m)^[ \t]+", "", text)
    text = re.sub(r"(?m)^if ([^;{}\n]+) \{$", r"if (\1){", text)
    text = re.sub(r"(?m)\)$", ");", text)
    return re.sub(r" *(:=|==|!=) *", r"\1", text)


_PRETTIER = ("prettier", "--write", "--no-config", "--log-level=error")
_PRETTIER_TERSE = (
    *_PRETTIER,
    *("--no-semi", "--print-width=60", "--trailing-comma=none", "--arrow-parens=avoid"),
    *("--quote-props=consistent", "--jsx-single-quote"),
)
_CLANG_FORMAT = ("clang-format", "-i", "--style={BasedOnStyle: Mozilla, ColumnLimit: 70}")
_GOFMT = ("gofmt", "-w")
_RUSTFMT = ("rustfmt", "--edition=2018", "--config=max_width=70,match_block_trailing_comma=true")
_RUBOCOP = (
    *("rubocop", "--autocorrect", "--force-default-config", "--cache=false", "--format=quiet"),
    "--only=Layout,Style/StringLiterals,Style/HashSyntax,Style/BlockDelimiters,Style/WordArray,"
    "Style/SymbolArray,Style/RedundantParentheses,Style/MethodDefParentheses,Style/NumericLiterals",
)
_RUFF = (
    *("ruff", "format", "--quiet", "--isolated", "--no-cache", "--line-length=60"),
    *("--config", "format.quote-style='single'"),
)

PACKAGES = (
    Package("rich", pypi("rich", "13.7.1"), "rich/*.py", _RUFF),
    Package("express", npm("express", "4.18.2"), "lib/**/*.js", _PRETTIER),
    Package("rxjs", npm("rxjs", "7.8.1"), "src/**/*.ts", _PRETTIER_TERSE),
    Package("blueprint", npm("@blueprintjs/core", "5.10.0"), "src/**/*.tsx", _PRETTIER_TERSE),
    Package(
        "cobra", debian("golang-github-spf13-cobra-dev", "1.6.1"), "**/*.go", _GOFMT, unformat_go
    ),
    Package(
        "regex-syntax", debian("librust-regex-syntax-dev", "0.6.27"), "**/src/**/*.rs", _RUSTFMT
    ),
    Package("hiredis", npm("hiredis", "0.5.0"), "deps/hiredis/*.[ch]", _CLANG_FORMAT),
    Package(
        "leveldb",
        npm("leveldown", "6.1.1"),
        "deps/leveldb/*/db/*.cc deps/leveldb/*/db/*.h",
        _CLANG_FORMAT,
    ),
    Package("cordova", npm("cordova-android", "12.0.1"), "framework/**/*.java", _CLANG_FORMAT),
    Package("edge-js", npm("edge-js", "21.7.2"), "src/**/*.cs", _CLANG_FORMAT),
    Package("rack", debian("ruby-rack", "2.2.22"), "**/lib/**/*.rb", _RUBOCOP),
    # The rules were corrected on the packages above, and then tried on these.
    Package("click", pypi("click", "8.1.7"), "click/*.py", _RUFF),
    Package("ws", npm("ws", "8.16.0"), "lib/*.js", _PRETTIER_TERSE),
    Package("mobx", npm("mobx", "6.12.0"), "src/**/*.ts", _PRETTIER),
    Package(
        "gin",
        debian("golang-github-gin-gonic-gin-dev", "1.8.1"),
        "**/gin/*.go",
        _GOFMT,
        unformat_go,
    ),
    Package("serde-json", debian("librust-serde-json-dev", "1.0.87"), "**/src/**/*.rs", _RUSTFMT),
    Package("psutil", pypi("psutil", "5.9.8", sdist=True), "psutil/**/*.c", _CLANG_FORMAT),
    Package(
        "kiwisolver",
        pypi("kiwisolver", "1.4.5", sdist=True),
        "kiwi/*.h py/src/*.cpp",
        _CLANG_FORMAT,
    ),
    Package("jpype", pypi("JPype1", "1.5.0", sdist=True), "native/java/**/*.java", _CLANG_FORMAT),
    Package(
        "pythonnet", pypi("pythonnet", "3.0.3", sdist=True), "src/runtime/Types/*.cs", _CLANG_FORMAT
    ),
)
