"""Real source trees for benchmarks, fetched from PyPI or GitHub and then kept."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path


def source_tree(name: str, version: str, *, sdist: bool = False) -> Path:
    """A release's unpacked wheel, or its source distribution. Copy it before you edit it."""

    def fetch(scratch: Path) -> Path:
        kind = ["--no-binary", name] if sdist else ["--only-binary", ":all:"]
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *kind]
        subprocess.run([*download, "--dest", scratch, f"{name}=={version}"], check=True)
        (archive,) = scratch.iterdir()
        return unpack(archive, has_top_folder=sdist)

    return cached(f"{name.lower()}-{version}-{'sdist' if sdist else 'wheel'}", fetch)


def cached(name: str, fetch: Callable[[Path], Path]) -> Path:
    """The folder of this name in the cache. `fetch` makes it, in the folder that it is given."""
    cache = Path(os.environ.get("BENCHMARK_CACHE") or Path.home() / ".cache/gardener-trees")
    tree = cache / name
    if not tree.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            fetched = fetch(Path(scratch))
            if not tree.exists():  # another benchmark may have been quicker
                fetched.rename(tree)
    return tree


def unpack(archive: Path, *, has_top_folder: bool) -> Path:
    """Unpack an archive beside itself, and return the root of what it held."""
    folder = archive.with_name("unpacked")
    if archive.suffix in (".whl", ".zip", ".jar"):
        shutil.unpack_archive(archive, folder, "zip")
    else:
        shutil.unpack_archive(archive, folder, "gztar", filter="data")
    return next(folder.iterdir()) if has_top_folder else folder


def git_tree(repo: str, commit: str) -> Path:
    """A GitHub repository at a commit, with its history up to that commit and none after it."""

    def fetch(scratch: Path) -> Path:
        git = ["git", "-C", scratch / "tree", "-c", "advice.detachedHead=false"]
        subprocess.run(["git", "init", "--quiet", scratch / "tree"], check=True)
        source = f"https://github.com/{repo}"
        subprocess.run([*git, "fetch", "--quiet", "--no-tags", source, commit], check=True)
        subprocess.run([*git, "checkout", "--quiet", commit], check=True)
        return scratch / "tree"

    return cached(f"{repo.replace('/', '-')}-{commit[:12]}", fetch)
