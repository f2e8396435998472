import pytest

from brains.blocks import store
from brains.blocks.model import BlockMap, checked
from brains.errors import InvalidInput
from brains.files.roots import Place


@pytest.mark.parametrize(
    ("patterns", "member", "outsider"),
    [
        (["src"], "src/a/b.py", "lib/src/b.py"),
        (["./src/"], "src/b.py", "src2/b.py"),
        (["README.md"], "README.md", "docs/README.md"),
        (["*.sql"], "db/deep/a.sql", "a.sqlite"),
        (["./*.py"], "setup.py", "src/a.py"),
        (["src/*.py"], "src/a.py", "src/deep/a.py"),
        (["src/**/*.py"], "src/a.py", "src/a.js"),
        (["src/**"], "src/a/b.py", "a.py"),
        (["src/", "!src/gen/"], "src/a.py", "src/gen/a.py"),
        (["src/", "!src/*/"], "src/a.py", "src/gen/a.py"),
        (["src/", "!src/gen", "src/gen/own.py"], "src/gen/own.py", "src/gen/a.py"),
        (["app/[id]/"], "app/[id]/page.tsx", "app/page.tsx"),
        (["#notes/*"], "#notes/a", "notes/a"),
        (["./@types/"], "@types/a.d.ts", "a.d.ts"),
        (["請求/"], "請求/a.py", "a.py"),
        ([".", "!docs"], ".github/a.yml", "docs/a.md"),
    ],
)
def test_patterns(patterns, member, outsider):
    assert Place(None, member) in checked("core", "", patterns).patterns
    assert Place(None, outsider) not in checked("core", "", patterns).patterns


def test_equal_paths_in_two_roots_stay_apart():
    first, second = Place(None, "src/a.py"), Place("web", "src/a.py")
    for pattern, expected in {"src": [first], "@web/src": [second], "@web/": [second]}.items():
        assert [
            file for file in (first, second) if file in checked("core", "", [pattern]).patterns
        ] == expected


@pytest.mark.parametrize(
    "path", ["", "!", "/etc", "../x", "a/../..", "~/x", "a\\b", "a\0", "a\nb", "*a" * 7, "a" * 1001]
)
def test_a_bad_path_is_refused(path):
    with pytest.raises(InvalidInput):
        checked("core", "Core.", ["src/", path])


@pytest.mark.parametrize(
    ("name", "purpose", "paths"),
    [
        ("a/b", "P.", ["a"]),
        ("a\n", "P.", ["a"]),
        ("a" * 65, "P.", ["a"]),
        ("a", "P\x1b[31m", ["a"]),
        ("a", "P" * 1001, ["a"]),
        ("a", "P.", []),
    ],
)
def test_a_bad_block_is_refused(name, purpose, paths):
    with pytest.raises(InvalidInput):
        checked(name, purpose, paths)


def test_a_secret_in_a_purpose_is_not_kept():
    purpose = checked("api", "Deploys\n  with ghp_" + "a1B2c3" * 6, ["api"]).purpose
    assert purpose.startswith("Deploys with [redacted")
    assert "a1B2c3" not in purpose


def test_a_file_belongs_to_the_ratified_block_that_names_it_most_closely():
    blocks = [
        checked("all", "", ["src/"], "ratified"),
        checked("billing", "", ["src/billing/**"], "ratified"),
        checked("draft", "", ["src/billing/tax/", "docs/"]),
    ]
    drawn = BlockMap(1, {block.name: block for block in blocks})
    assert drawn.of(Place(None, "src/billing/tax/a.py")).name == "billing"
    assert drawn.of(Place(None, "src/a.py")).name == "all"
    assert drawn.of(Place(None, "docs/a.md")) is None


def test_the_file_round_trips():
    blocks = [
        checked("a.b", 'Says "hi" \\ 日本語 # not a comment', ["a/", "!a/b/"], "ratified"),
        checked("请求", "", ["*.sql"]),
    ]
    assert store.loads(store.dumps(blocks[::-1])) == blocks
    assert store.loads(store.dumps([])) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[blocks.a\n", "line 1"),
        ("\n", "is empty"),
        ("[block.a]", "unknown key 'block'"),
        ("[[blocks]]", "not a table"),
        ("[blocks.a]\npurpose = 'P'\npath = ['a']", "unknown key 'path'"),
        ("[blocks.a]\npurpose = 'P'\npaths = 'a'", "list of strings"),
        ("[blocks.a]\npaths = ['a']", "`purpose`"),
        ("[blocks.a]\npurpose = 'P'\npaths = ['a']\nstate = 'done'", "`state`"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        store.loads(text)
