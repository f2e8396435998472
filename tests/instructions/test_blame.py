"""Many files at once are blamed as each is alone."""

from unittest.mock import Mock

import pytest

from brains.instructions import blame
from tests.support.repos import commit, git, make_repo

PLAIN = {f"notes/plain {n}.md": f"Note {n}\n\nhas three lines.\n" for n in range(30)}
LONG = "".join(f"Line {n} of a note that will be moved.\n" for n in range(10))
ODD = {"notes/empty.md": "", "notes/bare.md": "no end", "notes/returns.md": "a\rb\r\nc\r\n"}


@pytest.mark.parametrize("below", ["", "app/"])
def test_one_walk_gives_what_a_blame_of_each_file_gives(tmp_path, monkeypatch, below):
    def saved(files):
        commit(repo, {below + path: text for path, text in files.items()})

    repo = make_repo(tmp_path / "shop", {"old.md": LONG, f"{below}notes/edited.md": "First\n"})
    saved(PLAIN | ODD | {"notes/merged.md": "Before\n", "notes/undone.md": "Kept\n"})
    saved({"notes/edited.md": "First\nSecond\n", "notes/undone.md": "Changed\n"})
    saved({"notes/undone.md": "Kept\n"})
    git(repo, "mv", "old.md", f"{below}notes/moved.md")
    saved({"notes/beside a move.md": "New\n"})
    git(repo, "checkout", "-qb", "side")
    saved({"notes/side.md": "Side\n", "notes/twice.md": "Picked\n"})
    git(repo, "checkout", "-q", "main")
    saved({"notes/twice.md": "Picked\n"})
    git(repo, "merge", "-q", "--no-commit", "side")
    saved({"notes/merged.md": "Before\nAdded in the merge\n", "notes/in the merge.md": "Late\n"})

    folder = repo / below
    paths = [f"notes/{file.name}" for file in (folder / "notes").iterdir()] + ["notes/unsaved.md"]
    alone = {path: blame.blames(folder, "HEAD", [path])[path] for path in paths}
    assert len(set(alone["notes/edited.md"].values())) == 2
    assert set(alone["notes/moved.md"].values()) == {alone["notes/edited.md"]["First"]}

    monkeypatch.setattr(blame, "_hunks", blamed := Mock(wraps=blame._hunks))
    assert blame.blames(folder, "HEAD", paths) == alone
    assert blamed.call_count == 7
