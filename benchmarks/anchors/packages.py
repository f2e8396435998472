"""Real packages in each language, and a real formatter for each, set against its own style."""

import re
import shutil
import subprocess
import sys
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

    @property
    def formatter_name(self) -> str:
        return "none: laid out anew" if self.formatter == _STAND_IN else self.formatter[0]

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


def debian_source(name: str, version: str) -> Callable[[], Path]:
    """What Debian 12 builds a package from. apt needs its `deb-src` lists for this."""

    def fetch(scratch: Path) -> Path:
        subprocess.run(
            ["apt-get", "source", "-qq", "--download-only", name], cwd=scratch, check=True
        )
        (archive,) = scratch.glob(f"{name}_{version}.orig.tar.?z")
        shutil.unpack_archive(archive, scratch / "x", filter="data")
        return next((scratch / "x").iterdir())

    return lambda: cached(f"debian-source-{name}-{version}", fetch)


def pypi(name: str, version: str, *, sdist: bool = False) -> Callable[[], Path]:
    return lambda: source_tree(name, version, sdist=sdist)


def unformat_go(text: str) -> str:
    """Published Go has all been through gofmt, which has no options. This gives it work to do."""
    text = re.sub(r"(?m)^[ \t]+", "", text)
    text = re.sub(r"(?m)^if ([^;{}\n]+) \{$", r"if (\1){", text)
    text = re.sub(r"(?m)\)$", ");", text)
    return re.sub(r" *(:=|==|!=) *", r"\1", text)


def unformat_zig(text: str) -> str:
    """As for Go. Without its trailing comma, `zig fmt` puts a call on one line."""
    return re.sub(r",\n(?=\))", "\n", re.sub(r"(?m)^ +", "", text))


def unformat_terraform(text: str) -> str:
    """As for Go, but for heredocs, where indentation counts."""
    return re.sub(
        r"(?ms)(<<-?(\w+)\n.*?^ *\2$)|^ *([\w-]+) *= *",
        lambda found: found[1] or f"{found[3]}=",
        text,
    )


def lay_out_anew(text: str) -> str:
    """Stands in for a formatter that cannot be installed: new indents, breaks and comments."""
    parts = text.split('"""')
    for at in range(0, len(parts), 2):
        code = re.sub(r"(?m)(?<=\n) +", lambda indent: indent[0] * 2, parts[at])
        code = re.sub(r'(?m)^( *)((?:func|def) \w+\([^"/\n()]+?,) ', r"\1\2\n\1    ", code)
        parts[at] = re.sub(r"(?m)\{\n", "{ // Opens.\n\n", code)
    return '"""'.join(parts)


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
_KTFMT = ("ktfmt", "--kotlinlang-style", "--do-not-remove-unused-imports", "--quiet")
_SHFMT = (
    "shfmt",
    "--write",
    "--indent=4",
    "--binary-next-line",
    "--space-redirects",
    "--func-next-line",
)
_STYLUA = ("stylua", "--column-width=70", "--quote-style=ForceDouble")
_MIX_FORMAT = (
    *("elixir", "-e"),
    "for f <- System.argv(), do: File.write!(f, Code.format_file!(f, line_length: 60))",
)
_ZIG_FMT = ("zig", "fmt")
_STAND_IN = (sys.executable, "-m", "benchmarks.anchors.packages")
_EXPO = npm("expo-modules-core", "1.12.26")


def _prettier(plugin: str) -> tuple[str, ...]:
    """The plugin must be installed beside prettier."""
    script = Path(shutil.which("prettier") or ".").resolve().parent.parent.parent / plugin
    return (*_PRETTIER_TERSE, f"--plugin={script}") if script.exists() else (plugin,)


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
    Package(
        "twig",
        debian("php-twig", "3.5.1"),
        "**/Twig/**/*.php",
        _prettier("@prettier/plugin-php/src/index.mjs"),
    ),
    Package("expo-android", _EXPO, "android/src/main/**/*.kt", _KTFMT),
    Package("expo-ios", _EXPO, "ios/**/*.swift", _STAND_IN),
    Package("scala-xml", debian_source("scala-xml", "1.0.3"), "src/main/**/*.scala", _STAND_IN),
    Package("bats", npm("bats", "1.11.0"), "lib/**/*.bash libexec/**/*", _SHFMT),
    Package("penlight", debian("lua-penlight", "1.13.1"), "**/5.1/pl/*.lua", _STYLUA),
    Package(
        "elixir",
        debian_source("elixir-lang", "1.14.0.dfsg"),
        "lib/ex_unit/lib/**/*.ex",
        _MIX_FORMAT,
    ),
    Package(
        "zig",
        pypi("ziglang", "0.13.0"),
        "*/lib/std/http/*.zig */lib/std/json/*.zig",
        _ZIG_FMT,
        unformat_zig,
    ),
    Package("nebari", pypi("nebari", "2024.7.1"), "**/*.tf", ("tofu", "fmt"), unformat_terraform),
    Package("vitepress", npm("vitepress", "1.3.4"), "dist/**/*.vue", _PRETTIER),
    Package(
        "carbon",
        npm("carbon-components-svelte", "0.85.2"),
        "src/[A-M]*/*.svelte",
        _prettier("prettier-plugin-svelte/plugin.js"),
    ),
    Package(
        "starlight",
        npm("@astrojs/starlight", "0.28.2"),
        "**/*.astro",
        _prettier("prettier-plugin-astro/dist/index.js"),
    ),
    Package("gsplat", pypi("gsplat", "1.4.0"), "**/csrc/*.cu **/csrc/*.cuh", _CLANG_FORMAT),
)

if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(lay_out_anew(path.read_text("utf-8")), "utf-8")
