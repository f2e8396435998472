import pytest

from brains.anchors.checkouts import Readings, WorkTree
from brains.claims.lookup import Lookup
from brains.errors import Unavailable
from brains.files.checkout import Parser
from brains.files.roots import FileKey, Root
from brains.instructions.check import Instructions
from brains.instructions.files import instruction_files
from tests.support.anchoring import PARSE, RETRY, Project
from tests.support.repos import commit, git, make_repo

CODE = {"src/net.py": f"{RETRY}\n\n{PARSE}", "src/util/text.py": "def slug_of(s):\n    return s\n"}


@pytest.fixture
def project(tmp_path):
    return Project(make_repo(tmp_path / "shop", CODE))


def instruct(project, *lines, path="AGENTS.md"):
    commit(project.folder, {path: "\n".join(lines) + "\n"})


def findings(project):
    """Warnings too."""
    checkout = project.checkout
    reports = Instructions().check(checkout, instruction_files(checkout), edits=True)
    found = [each for report in reports for each in report.open]
    assert [each for each in found if each.fails] == Instructions().findings(checkout)
    return [(each.line, each.kind, each.message) for each in found]


def test_which_files_instruct(project):
    found = [
        "AGENTS.md",
        "a/CLAUDE.md",
        "a/.cursor/rules/b/c.mdc",
        ".github/copilot-instructions.md",
    ]
    project.write(dict.fromkeys([*found, "docs/agents.md", "notes/a.md"], "x"))
    assert {key.path for key in instruction_files(project.checkout)} == set(found)
    assert {k.path for k in instruction_files(project.checkout, ["notes/"])} == {
        *found,
        "notes/a.md",
    }


def test_which_client_loads_which_file(project):
    project.write(
        {
            "AGENTS.md": "See @docs/style.md, not `@docs/unread.md`.",
            "docs/style.md": "And @deep/more.md",
            "docs/deep/more.md": "Back to @../style.md, or out to @../../../x.md",
            "docs/unread.md": "x",
            "web/AGENTS.md": "@../docs/unread.md",
            "web/AGENTS.override.md": "x",
            ".gitignore": "CLAUDE.local.md",
            **dict.fromkeys(["CLAUDE.local.md", "GEMINI.md", ".claude/rules/a/b.md"], "x"),
            **dict.fromkeys(
                [".codex/skills/a/SKILL.md", ".clinerules/a.md", ".windsurfrules"], "x"
            ),
        }
    )
    (project.folder / "CLAUDE.md").symlink_to("AGENTS.md")
    loaded = instruction_files(project.checkout)
    assert {key.path: " ".join(sorted(clients)) for key, clients in loaded.items()} == {
        "AGENTS.md": "claude codex copilot cursor opencode",
        "docs/style.md": "claude",
        "docs/deep/more.md": "claude",
        "web/AGENTS.md": "copilot cursor opencode",
        "web/AGENTS.override.md": "codex",
        "CLAUDE.local.md": "claude",
        "GEMINI.md": "copilot gemini",
        ".claude/rules/a/b.md": "claude",
        ".codex/skills/a/SKILL.md": "codex",
        ".clinerules/a.md": "cline",
        ".windsurfrules": "windsurf",
    }


@pytest.mark.parametrize("globs", ["src/*.py,src/util/*.py", '["src/util/**/*.{py,pyi}"]'])
def test_the_globs_of_a_rule_must_still_match(project, globs):
    instruct(project, "---", f"globs: {globs}", "---", "Be brief.", path=".cursor/rules/a.mdc")
    project.delete("src/util/text.py")
    [report] = Instructions().reports(project.checkout)
    [finding] = report.open
    assert (report.checkable, finding.line, finding.clients) == (1, 2, {"cursor"})
    assert finding.message.startswith("nothing matches src/util/")


CART = "class Cart { total() { return 1 } }\nconst minRetries = 1, maxRetries = 3;\n"


@pytest.mark.parametrize(
    ("text", "path", "before", "after", "message"),
    [
        ("配置在 src/net.py，请勿修改", "src/net.py", RETRY, None, "src/net.py is gone"),
        (
            "`retry()` 最多重试3次",
            "src/net.py",
            RETRY,
            RETRY.replace("=3", "=5"),
            "attempts is now 5",
        ),
        ("See app/[id]/page.tsx.", "app/[id]/page.tsx", "x", None, "app/[id]/page.tsx is gone"),
        ("See `src\\net.py`.", "src/net.py", RETRY, None, "src/net.py is gone"),
        ("Use `<PriceTag />`.", "a.tsx", "const PriceTag = () => 1\n", "", "PriceTag is gone"),
        ("Use `ApiResult<T>`.", "a.ts", "type ApiResult<T> = T\n", "", "ApiResult is gone"),
        ("Use `log_event!`.", "a.rs", "macro_rules! log_event {}\n", "", "log_event is gone"),
        ("Use `Cart.total`.", "a.ts", CART, "class Cart {}\n", "Cart.total is gone"),
        ("See `maxRetries`.", "a.ts", CART, "const minRetries = 1;\n", "maxRetries is gone"),
        ("```\nsrc/\n|-- net.py\n```", "src/net.py", RETRY, None, "net.py is gone"),
        ("```\nsrc/\n  📄 net.py\n```", "src/net.py", RETRY, None, "net.py is gone"),
        (
            "Call `onSave()`.",
            "a.ts",
            "function onSave() {}\n",
            "function App() { const onSave = useCallback(() => {}) }\n",
            None,
        ),
        (
            "Use `ReaderFactory.Open()`.",
            "a.cs",
            "class ReaderFactory { public static void Open(Stream s) {} }\n",
            "class ReaderFactory { public static void OpenReader(Stream s) {} }\n",
            "ReaderFactory.Open is now ReaderFactory.OpenReader",
        ),
        (
            'The cookie of `sign()` is "cookie-session".',
            "a.py",
            'def sign():\n    return "cookie-session"\n',
            'def sign():\n    return "flask.session"\n',
            'sign now has "flask.session", not cookie-session',
        ),
        ("See `a.py::sign`.", "a.py", "def sign(): pass\n", "", "a.py::sign is gone"),
        ("See [it](a.md#limits).", "a.md", "# Limits\nTen.\n", "# Other\n", "a.md#limits is gone"),
    ],
)
def test_references_are_read_as_people_write_them(project, text, path, before, after, message):
    commit(project.folder, {path: before, "dist/bundle.js": before, "AGENTS.md": text})
    project.delete(path) if after is None else project.write({path: after})
    [report] = Instructions().reports(project.checkout)
    assert report.checkable
    assert [finding.message for finding in report.open] == [message] * bool(message)


def test_what_a_sparse_checkout_leaves_out_is_not_gone(project):
    commit(project.folder, {"web/a.js": "const MAX_ITEMS = 3\n"})
    instruct(project, "See `web/` and web/a.js.", "MAX_ITEMS is 3.", "See src/net.py.")
    git(project.folder, "sparse-checkout", "set", "src")
    project.delete("src/net.py")
    assert findings(project) == [(3, "gone", "src/net.py is gone")]


def test_each_line_is_compared_with_the_code_that_it_was_written_for(project):
    instruct(project, "`retry()` tries 3 times.")
    project.edit("src/net.py", "attempts=3", "attempts=5")
    instruct(project, "`retry()` tries 3 times.", "`retry()` tries 5 times.", "Use `parse()`.")
    assert findings(project) == [(1, "lost", "attempts is now 5")]
    project.edit("src/net.py", ".lower()", "")
    assert findings(project)[1:] == [(3, "changed", "parse() in src/net.py was edited")]


def test_respacing_a_line_does_not_vouch_for_it(project):
    instruct(project, "`retry()` tries 3 times.")
    project.edit("src/net.py", "attempts=3", "attempts=5")
    instruct(project, "  `retry()`  tries 3 times.\r")
    assert [kind for _, kind, _ in findings(project)] == ["lost"]


def test_a_move_matters_only_to_a_line_that_gives_the_path(project):
    instruct(
        project,
        "Use `retry()`.",
        "See net.py.",
        "Use `retry` from `src/net.py`.",
        "Read [this](src/net.py).",
        "Helpers are in `src/util/`.",
    )
    project.move("src", "lib")
    assert findings(project) == [
        (3, "moved", "src/net.py is now lib/net.py"),
        (4, "moved", "src/net.py is now lib/net.py"),
        (5, "moved", "src/util/ is now lib/util/"),
    ]


def test_a_whole_path_is_not_excused_by_being_the_end_of_the_new_one(project):
    commit(project.folder, {"NOTES.md": "Notes"})
    instruct(project, "See `src/`.", "See [this](NOTES.md).", "`retry` is in src/net.py.")
    project.move("src", "app/src")
    project.move("NOTES.md", "app/NOTES.md")
    assert [(line, kind) for line, kind, _ in findings(project)] == [
        (n, "moved") for n in (1, 2, 3)
    ]


def test_what_is_gone_or_renamed_fails(project):
    instruct(project, "Use `retry()`.", "Use `parse()`.", "See `src/util/text.py`.")
    project.write({"src/net.py": RETRY.replace("retry", "again")})
    project.delete("src/util/text.py")
    assert findings(project) == [
        (1, "gone", "retry is now again"),
        (2, "gone", "parse is gone"),
        (3, "gone", "src/util/text.py is gone"),
    ]


def test_a_name_that_is_now_imported_is_only_a_warning(project):
    instruct(project, "Use `retry()`.")
    project.write({"src/net.py": f"from tenacity import retry\n{PARSE}"})
    assert [kind for _, kind, _ in findings(project)] == ["changed"]
    project.write({"src/net.py": f"import os\n{PARSE}\n# retry(parse)\n", "api.md": "# retry\n"})
    assert [kind for _, kind, _ in findings(project)] == ["gone"]


def test_a_value_that_became_a_constant_is_not_lost(project):
    instruct(project, "`retry()` tries 3 times.")
    project.write({"src/net.py": "TRIES = 3\n" + RETRY.replace("attempts=3", "attempts=TRIES")})
    assert [kind for _, kind, _ in findings(project)] == ["changed"]


def test_prose_and_list_numbers_state_no_fact(project):
    instruct(project, "3. `retry()` is why we gave up.", "`retry()` raises `GaveUp`.")
    project.edit("src/net.py", "attempts=3", "attempts=5")
    project.edit("src/net.py", "GaveUp", "Exhausted")
    assert [kind for _, kind, _ in findings(project)] == ["changed", "lost"]


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("`retry()` calls `backoff_delay`.", "lost"),
        ("Use `retry(call, attempts)`.", "lost"),
        ("The helpers are `retry()` and `backoff_delay`.", "changed"),
        ("Count the `attempts` before using `retry()`.", "changed"),
    ],
)
def test_a_name_that_is_still_in_the_file_is_lost_only_if_the_line_ties_it_to_the_code(
    project, line, kind
):
    helper = "def backoff_delay(attempts):\n    sleep(attempts)\n"
    project.write({"src/net.py": RETRY + helper})
    instruct(project, line)
    project.write({"src/net.py": "def retry(call):\n    return call()\n" + helper})
    assert [found for _, found, _ in findings(project)] == [kind]


def test_git_traces_a_file_that_has_no_symbols(project):
    commit(project.folder, {"ci/run.sh": "set -e\nmake lint\nmake test\n"})
    instruct(project, "CI is `ci/run.sh`.")
    project.move("ci/run.sh", "tools/ci.sh")
    commit(project.folder)
    assert findings(project) == [(1, "moved", "ci/run.sh is now tools/ci.sh")]


def test_a_line_that_was_touched_after_its_file_went_is_still_found(project):
    project.delete("src/net.py")
    commit(project.folder)
    instruct(project, "Retries are in `src/net.py`.", "`src/net.py` was removed.")
    assert findings(project) == [(1, "gone", "src/net.py is gone")]


def test_what_is_no_finding(project):
    commit(project.folder, {"dist/app.js": "built()\n"})
    instruct(
        project,
        "Run `python -m http.server --bind x` or `make test`.",
        "Add `src/<name>.py`, `src/{a,b}.py` or `src/*.py`.",
        "See https://example.com/src/net.py and [it](https://example.com/src/net.py).",
        "`src/never.py` and `NeverDefined` are examples, and parse is a word.",
        "The bundle is `dist/app.js`. Create a `net.py` in each service.",
        "```sh\ncat src/never.py\n```",
        "<!-- src/net.py -->",
        "But `src/net.py` is cited.",
    )
    project.delete("src/net.py")
    project.delete("dist/app.js")
    commit(project.folder, {".gitignore": "dist/\n"})
    assert findings(project) == [(10, "gone", "src/net.py is gone")]


def test_the_entries_of_a_drawn_tree_are_citations(project):
    instruct(project, "```", "src/", "├── net.py   # retries", "└── util/", "```")
    project.delete("src/net.py")
    assert findings(project) == [(3, "gone", "net.py is gone")]


def test_a_drawn_tree_may_start_with_a_name_that_git_ignores(project):
    commit(project.folder, {".gitignore": "/shop\n"})
    instruct(project, "```", "shop/", "└── src/", "    ├── net.py", "    └── util/", "```")
    project.delete("src/net.py")
    assert findings(project) == [(4, "gone", "net.py is gone")]


def test_a_nested_file_speaks_from_its_own_folder(project):
    commit(project.folder, {"web/util/text.py": "x = 1\n"})
    instruct(project, "See `util/text.py` and `src/net.py`.", path="web/AGENTS.md")
    project.delete("src/util/text.py")
    assert findings(project) == []
    project.delete("src/net.py")
    assert findings(project) == [(1, "gone", "src/net.py is gone")]


def test_an_uncommitted_line_is_checked_for_existence(project):
    project.write({"AGENTS.md": "`retry()` tries 3 times.\nSee src/util/text.py, or src/no.py.\n"})
    project.edit("src/net.py", "attempts=3", "attempts=5")
    project.delete("src/util/text.py")
    note = "(only existence was checked: the line is not committed)"
    assert findings(project) == [(2, "gone", f"src/util/text.py is gone {note}")]


def test_a_shallow_clone_is_checked_for_existence(project, tmp_path):
    instruct(project, "See `src/net.py`, `src/util/text.py`, `src/my_thing.py` and `a/b.py`.")
    project.delete("src/net.py")
    commit(project.folder)
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{project.folder}", "shallow")
    note = "(only existence was checked: the clone is shallow)"
    assert findings(Project(tmp_path / "shallow")) == [
        (1, "gone", f"src/net.py does not exist {note}")
    ]


def test_a_folder_without_git_is_checked_for_existence(tmp_path):
    project = Project(tmp_path, CODE | {"AGENTS.md": "See `src/net.py` and `src/http.py`.\n"})
    project.write({"CLAUDE.md": "Use `src/net.py::retry` or `src/net.py::again`.\n"})
    note = "(only existence was checked: there is no git history)"
    assert findings(project) == [
        (1, "gone", f"src/http.py does not exist {note}"),
        (1, "gone", f"src/net.py::again does not exist {note}"),
    ]


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8-sig", "\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_a_file_reads_the_same_however_it_was_saved(project, encoding, end):
    text = f"# Café{end}{end}`retry()` tries 3 times – déjà vu.{end}"
    commit(project.folder, {"AGENTS.md": text.encode(encoding)})
    project.edit("src/net.py", "attempts=3", "attempts=5")
    commit(project.folder)
    assert findings(project) == [(3, "lost", "attempts is now 5")]


def test_the_repositorys_filters_are_never_run(project, tmp_path):
    commit(project.folder, {".gitattributes": "* filter=spy diff=spy\n"})
    instruct(project, "`retry()` tries 3 times.")
    for setting in ("filter.spy.clean", "filter.spy.smudge", "diff.spy.textconv"):
        git(project.folder, "config", setting, f"touch {tmp_path}/ran; cat")
    git(project.folder, "config", "blame.ignoreRevsFile", "absent")
    project.edit("src/net.py", "attempts=3", "attempts=5")
    assert [kind for _, kind, _ in findings(project)] == ["lost"]
    assert not (tmp_path / "ran").exists()


def test_a_root_may_be_a_subfolder_and_need_not_come_first(project, tmp_path):
    instruct(project, "See `util/text.py`; `retry()` tries 3 times.", path="src/AGENTS.md")
    project.edit("src/net.py", "attempts=3", "attempts=5")
    project.delete("src/util/text.py")
    (tmp_path / "first").mkdir()
    checkout = WorkTree([Root("first", tmp_path / "first"), Root("src", project.folder / "src")])
    found = Instructions().findings(checkout)
    assert [(f.root, f.path, f.kind) for f in found] == [
        ("src", "AGENTS.md", "gone"),
        ("src", "AGENTS.md", "lost"),
    ]


def test_a_damaged_record_of_acceptances_stops_nothing(project):
    instruct(project, "See `src/net.py`.")
    project.delete("src/net.py")
    project.write({".gardener-accepted.toml": "<<<<<<< HEAD"})
    assert [each.message for each in Instructions().findings(project.checkout)] == [
        "src/net.py is gone"
    ]


def test_a_finding_keeps_its_subject_and_message_as_lines_shift(project):
    instruct(project, "See `src/net.py`.")
    project.delete("src/net.py")
    instructions = Instructions()
    (before,) = instructions.findings(project.checkout)
    instruct(project, "# Title", "", "See `src/net.py`.")
    (after,) = instructions.findings(project.checkout)
    assert (after.line, after.subject, after.message) == (3, before.subject, before.message)


def test_a_parser_that_has_stopped_is_not_asked_for_another_checkout(project):
    def unless_stopped(function, *args):
        if stopped:
            raise Unavailable("The readers have been stopped.")
        return function(*args)

    stopped = False
    commit(project.folder, {"src/once.py": "def only_once(call, tries=3):\n    return call()\n"})
    first = WorkTree(project.checkout.roots, Readings(Parser(unless_stopped)))
    instruct(project, "`only_once` makes 3 tries.")
    assert Lookup(first).code(FileKey("shop", "src/once.py"))
    stopped = True
    project.edit("src/once.py", "3", "5")
    assert findings(project) == [(1, "lost", "tries is now 5")]
