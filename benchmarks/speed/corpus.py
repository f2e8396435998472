"""The trees that are searched, and what is asked of them."""

import shutil
import subprocess
from pathlib import Path

from benchmarks.trees import source_tree

NEW, OLD = "5.2", "4.2"
# A class that only that release defines.
ONLY_IN = {NEW: "CompositePrimaryKey", OLD: "BaseConverter"}
EDITED = "django/utils/text.py"

QUERIES = (
    "get_or_create",
    "QuerySet.select_related",
    "URLValidator",
    "CSRF_COOKIE_SECURE",
    "how are migrations ordered and applied",
    "where is the session cookie set",
    "password hashing with a salt",
    "render a form field with its errors as html",
    "template variable lookup",
    "database connection is closed at the end of a request",
    "cache key for a view that varies on headers",
    "send an email with an attachment",
    "admin changelist filter by date",
    "resolve a url to a view and its arguments",
    "model field default value is not saved when using bulk create",
    "timezone aware datetime conversion",
    "serialize a model instance to json",
    "test client follows redirects",
    "upload a large file in chunks",
    "signal sent after a model is deleted",
)


def git(folder: Path, *arguments: str) -> str:
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid")
    command = ["git", "-C", str(folder), *identity, "-c", "gc.auto=0", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def two_branches(folder: Path) -> Path:
    """A repository with a branch for each source distribution, on the newer."""
    folder.mkdir()
    git(folder, "init", "-q")
    for version in (OLD, NEW):
        git(folder, "checkout", "-qb", version)
        git(folder, "rm", "-rqf", "--ignore-unmatch", ".")
        shutil.copytree(source_tree("django", version, sdist=True), folder, dirs_exist_ok=True)
        git(folder, "add", "-Af")
        git(folder, "commit", "-qm", version)
    return folder


def ten_copies(folder: Path) -> Path:
    """Every text file differs from its nine copies, so that nothing is parsed only once."""
    for number in range(10):
        copy = folder / f"copy{number}"
        shutil.copytree(source_tree("django", NEW, sdist=True), copy)
        for file in copy.rglob("*"):
            if file.is_file() and b"\0" not in (data := file.read_bytes()):
                file.write_bytes(data + f"\n# copy {number}\n".encode())
    git(folder, "init", "-q")
    return folder


def small_trees(folder: Path) -> list[Path]:
    """Seven repositories, each of one of Django's own packages."""
    packages = ("forms", "http", "middleware", "template", "urls", "utils", "views")
    for name in packages:
        shutil.copytree(source_tree("django", NEW, sdist=True) / "django" / name, folder / name)
        git(folder / name, "init", "-q")
    return [folder / name for name in packages]
