"""Questions made from commit subjects, on repositories that no weight was chosen on."""

import re
import subprocess
from typing import Any

from benchmarks.trees import git_tree
from brains.index.snapshot import Role, role_of

HELD_OUT = {
    "expressjs/express": "a3714473feb3d2908add734d340e7755fd85e0a3",
    "google/gson": "9835b6f90192f79cdf5300c528fc6212455fb6c1",
    "pallets/click": "2c8cd3ac958a7eb316d67f2d316c27086c4c0369",
    "sharkdp/fd": "ee20f426ddf338ac7ead5c5f00ea49258005caaf",
    "slimphp/Slim": "038fd5713d5a41636fdff0e8dcceedecdd17fc17",
    "spf13/cobra": "adbc8813901bba65827259daa8e22ff94ec1f30e",
}
_STEPS_BACK = 300
_ROWS = {True: 60, False: 20}  # of commits that edit source, and of those that edit none
_CHORE = re.compile(r"(?i)\b(bump|deps|merge|release|revert|typos?)\b")
_PULL_REQUEST = re.compile(r"\s*\(?#\d+\)?")


def commit_rows(repo: str, last: str) -> list[dict[str, Any]]:
    """The first commits after a base that edit one to three of its files, as in commit-search."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", git_tree(repo, last), *arguments], text=True)

    base = git("rev-parse", f"{last}~{_STEPS_BACK}").strip()
    present = set(git("ls-tree", "-r", "--name-only", base).splitlines())
    log = git("log", "--reverse", "--no-merges", "--format=%x01%s", "--name-only", f"{base}..")
    rows: dict[bool, dict[str, Any]] = {True: {}, False: {}}
    for entry in log.split("\x01")[1:]:
        subject, *paths = filter(None, entry.split("\n"))
        query, edited = _PULL_REQUEST.sub("", subject), [path for path in paths if path in present]
        source = [path for path in edited if role_of(path) == Role.SOURCE]
        if len(query.split()) >= 4 and not _CHORE.search(query) and 0 < len(source or edited) <= 3:
            row = {"repo": repo, "base": base, "query": query, "relevant": source or edited}
            rows[bool(source)].setdefault(query, row | {"edits_source": bool(source)})
    return [row for kind, most in _ROWS.items() for row in list(rows[kind].values())[:most]]
