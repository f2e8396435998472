from pathlib import Path

import pytest

from brains.errors import InvalidInput
from brains.files.paths import PathMatcher, key_of
from brains.files.roots import FileKey, Place, Root

ROOTS = [Root("app", Path("/code/app")), Root("docs", Path("/code/docs"))]
FILES = [
    FileKey("app", "a.py"),
    FileKey("app", "src/b.py"),
    FileKey("app", "src/[id]/c.ts"),
    FileKey("app", "srcs/d.md"),
    FileKey("docs", "src/e.md"),
]


def letters(files):
    return "".join(Path(file.path).stem for file in files)


@pytest.mark.parametrize(
    ("path", "found"),
    [
        (".", "abcde"),
        ("src/", "bce"),
        ("@docs/src", "e"),
        ("/code/app/src", "bc"),
        ("*.py", "ab"),
        ("src/*", "bce"),
        ("src/**/*.py", "b"),
        ("src/[id]", "c"),
    ],
)
def test_a_search_holds_in_every_root_and_its_star_crosses_folders(path, found):
    matcher = PathMatcher.for_search([path], ROOTS)
    assert letters(file for file in FILES if file in matcher) == found


def test_a_search_outside_the_roots_is_refused():
    with pytest.raises(InvalidInput, match="outside"):
        PathMatcher.for_search(["/etc"], ROOTS)


@pytest.mark.parametrize(
    ("patterns", "found"),
    [
        (["."], "abcd"),
        (["src/", "!*.py"], "c"),
        (["./*.py"], "a"),
        (["src/[id]/"], "c"),
        (["@docs/src", "a.py"], "ae"),
    ],
)
def test_a_block_holds_in_the_first_root_and_its_last_pattern_decides(patterns, found):
    matcher = PathMatcher.for_block(patterns)
    assert letters(file for file in FILES if Place.of(ROOTS, file) in matcher) == found


def test_closeness_is_the_part_that_a_pattern_spells_out():
    matcher = PathMatcher.for_block(["*.py", "src/*.py"])
    assert [matcher.closeness(Place.of(ROOTS, file)) for file in FILES[:3]] == [0, 4, None]


def test_a_cited_folder_overlaps_the_paths_in_it():
    matcher = PathMatcher.for_keys([key_of(ROOTS, "src/b.py")])
    cited = [FileKey("app", "src/"), FileKey("app", "srcs/"), FileKey("docs", "src/")]
    assert [matcher.overlaps(each) for each in cited] == [True, False, False]


def test_gitignore_lines_hold_in_every_root():
    matcher = PathMatcher.for_gitignore(["*.md", "*.py", "!/a.py"])
    assert letters(file for file in FILES if file in matcher) == "bde"
