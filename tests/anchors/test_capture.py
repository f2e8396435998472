from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from brains.anchors.capture import MAX_ANCHORS, capture, recapture
from brains.anchors.checker import FreshnessChecker
from brains.anchors.checkouts import WorkTree
from brains.claims.checker import take_claims
from brains.errors import InvalidInput, Unavailable
from brains.files.roots import Root
from brains.memory.grounds import found_anchors
from tests.support.anchoring import PARSE, RETRY, Project
from tests.support.repos import git, make_repo, write

CLIENT = """\
TIMEOUT = 30
LIMIT = 5
UNUSED = 30


class Client:
    def send(self, request):
        return self.pool.post(request, timeout=TIMEOUT, limit=LIMIT)

    def close(self):
        self.pool.close()


class Pool:
    def close(self):
        self.open = False
"""


@pytest.fixture
def project(tmp_path):
    files = {
        "src/net.py": f"{RETRY}\n\n{PARSE}",
        "src/client.py": CLIENT,
        "src/utils.py": "def helper():\n    return 1\n",
        "tests/utils.py": "def helper():\n    return 2\n",
        "docs/guide.md": "# Guide\n\n## Getting started\n\nRun it.\n\n## Limits\n\nFew.\n",
        "pyproject.toml": '[project]\nrequires-python = ">=3.11"\n',
        "logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0",
    }
    return Project(tmp_path / "shop", files)


@pytest.fixture
def checkout(project):
    return project.checkout


@pytest.mark.parametrize(
    ("ref", "form", "place", "lines"),
    [
        ("src/net.py", "file", "src/net.py", (1, 12)),
        ("./src//net.py::parse", "symbol", "src/net.py::parse", (10, 12)),
        ("src/client.py::Client.send", "symbol", "src/client.py::Client.send", (7, 8)),
        ("src/client.py::Client::send", "symbol", "src/client.py::Client.send", (7, 8)),
        ("src/client.py::send()", "symbol", "src/client.py::Client.send", (7, 8)),
        ("src/net.py:3-6", "range", "src/net.py::retry", (3, 6)),
        ("src/net.py#L3-L6", "range", "src/net.py::retry", (3, 6)),
        ("src/net.py:11", "range", "src/net.py::parse", (11, 11)),
        ("docs/guide.md#Limits", "heading", "docs/guide.md::Limits", (7, 9)),
        ("docs/guide.md#limits", "heading", "docs/guide.md::Limits", (7, 9)),
        ("@shop/src/net.py::retry", "symbol", "src/net.py::retry", (1, 7)),
        ("src/", "mention", "src/", (None, None)),
        (
            "pyproject.toml::project.requires-python",
            "key",
            "pyproject.toml::project.requires-python",
            (2, 2),
        ),
    ],
)
def test_each_form_resolves(project, ref, form, place, lines):
    evidence = project.cite(ref)
    assert (evidence.ref, evidence.form, str(evidence.place)) == (ref, form, place)
    assert (evidence.start_line, evidence.end_line) == lines


def test_an_absolute_path_inside_a_root_is_accepted(project):
    assert project.cite(f"{project.folder}/src/net.py::retry").path == "src/net.py"


@pytest.mark.parametrize(
    ("ref", "nearest"),
    [
        ("net.py::retry", "src/net.py"),
        ("src/nett.py", "src/net.py"),
        ("src/net.py::retyr", "src/net.py::retry"),
        ("src/client.py::close", "src/client.py::Pool.close"),
        ("docs/guide.md#Limit", "docs/guide.md#Limits"),
        ("pyproject.toml::project.requires_python", "pyproject.toml::project.requires-python"),
        ("src/net.py:10-99", "1-12"),
        ("src/net.py:6-3", "1-12"),
        ("src/net.py:8-9", "src/a.py:10-20"),
        ("", "src/a.py"),
        ("src/net.py::", "src/a.py"),
    ],
)
def test_a_ref_that_does_not_resolve_is_refused_with_a_way_on(project, ref, nearest):
    with pytest.raises(InvalidInput) as refusal:
        project.cite(ref)
    assert nearest in refusal.value.hint


def test_nothing_outside_the_roots_can_be_cited(project, tmp_path):
    write(tmp_path, {"outside.py": RETRY})
    (project.folder / "link.py").symlink_to(tmp_path / "outside.py")
    outside = ("../outside.py", "src/../../outside.py", "@shop/../outside.py", "link.py", "a\0.py")
    for ref in (*outside, f"{tmp_path}/outside.py"):
        with pytest.raises(InvalidInput):
            project.cite(ref)
    assert project.found_in("See ../outside.py and src/net.py") == {("mention", "src/net.py")}


def test_a_skipped_file_can_be_mentioned_but_not_cited(project):
    with pytest.raises(Unavailable, match=r"logo\.png"):
        project.cite("logo.png")
    assert project.found_in("The logo is logo.png.") == {("mention", "logo.png")}


def test_equal_paths_in_two_roots_stay_apart(tmp_path):
    roots = [Root(name, write(tmp_path / name, {"a.py": f"{name} = 1\n"})) for name in ("x", "y")]
    first, second = capture(WorkTree(roots), ["a.py", "@y/a.py"])
    assert (first.root, first.text, second.root, second.text) == (None, "x = 1\n", "y", "y = 1\n")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Look in src/net.py.", {("mention", "src/net.py")}),
        ("Look in net.py (twice)", {("mention", "src/net.py")}),
        ("See [the guide](docs/guide.md#limits)", {("heading", "docs/guide.md::Limits")}),
        ("Always go through `retry()`", {("symbol", "src/net.py::retry")}),
        ("Use `client.Client.send`", {("symbol", "src/client.py::Client.send")}),
        ("`helper` in src/utils.py is slow", {("symbol", "src/utils.py::helper")}),
        ("Pool.close in client.py is lazy", {("symbol", "src/client.py::Pool.close")}),
        ("src/net.py::parse lowers names", {("symbol", "src/net.py::parse")}),
        ("Tests are in tests/", {("mention", "tests/")}),
        ("配置在src/net.py，请勿修改", {("mention", "src/net.py")}),
        ("`retry()` 最多重试3次", {("symbol", "src/net.py::retry")}),
        (r"Look in src\net.py", {("mention", "src/net.py")}),
        ("utils.py has `helper` and `close`", set()),
        ("We retry and parse, and/or give up, e.g. on `pip install x`", set()),
        ("See https://example.com/src/net.py and src/*.py", set()),
    ],
)
def test_citations_in_the_text(project, text, found):
    assert project.found_in(text) == found


@pytest.mark.parametrize("path", ["app/[id]/page.tsx", "app/(shop)/a+b.tsx", "docs/My Notes.md"])
def test_a_path_with_signs_or_spaces_is_cited_whole(project, path):
    project.write({path: "// a page\n", "app/other.tsx": "// another\n"})
    assert project.found_in(f"The page is {path}, for now.") == {("mention", path)}


@pytest.mark.parametrize(
    ("text", "path", "code", "symbol"),
    [
        ("Use `<PriceTag />`.", "ui.tsx", "function PriceTag() { return <b />; }", "PriceTag"),
        ("Return `ApiResult<T>`.", "api.ts", "type ApiResult<T> = { data: T };", "ApiResult"),
        ("Call `log_event!`.", "log.rs", "macro_rules! log_event { () => {}; }", "log_event"),
    ],
)
def test_a_name_is_cited_as_its_language_writes_it(project, text, path, code, symbol):
    project.write({path: f"{code}\n"})
    assert project.found_in(text) == {("symbol", f"{path}::{symbol}")}


def test_the_entries_of_a_drawn_tree_are_cited(project):
    found = project.found_in("```\nsrc/\n|-- net.py\n`-- utils.py\n```")
    assert found == {("mention", path) for path in ("src/", "src/net.py", "src/utils.py")}


def test_neither_a_bundle_nor_a_constant_that_shares_a_word_is_cited(project):
    code = (
        'logger = getLogger("shop")\n\nclass Till:\n    def ring(self):\n        logger.info(1)\n'
    )
    project.write({"src/till.py": code, "dist/bundle.js": "class Till { ring() {} }\n"})
    found = project.found_in("The shop `Till` is not thread-safe")
    assert found == {("symbol", "src/till.py::Till")}


def test_the_text_does_not_repeat_what_was_given(project):
    assert project.found_in("`retry` in src/net.py uses `parse`", "src/net.py::retry") == {
        ("symbol", "src/net.py::parse")
    }


def test_a_constant_is_cited_when_the_code_uses_it_and_the_text_states_its_value(project):
    found = project.found_in("Sending gives up after 30s", "src/client.py::Client.send")
    assert found == {("symbol", "src/client.py::TIMEOUT")}


def test_naming_a_symbol_states_no_value_of_a_constant_that_refers_to_it(project):
    code = "ACTIVE: Pool | None = None\nSIZE = 8\n\nclass Pool:\n    slots = ACTIVE or SIZE\n"
    project.write({"src/pool.py": code})
    found = project.found_in("`Pool` has 8 slots", "src/pool.py::Pool")
    assert found == {("symbol", "src/pool.py::SIZE")}


def test_a_word_shared_with_a_string_constant_does_not_state_its_value(project):
    code = 'SALT = "shop.session"\nKEY = "shop.context"\n\ndef sign():\n    return SALT + KEY\n'
    project.write({"src/sign.py": code})
    found = project.found_in("The salt is `shop.session`.", "src/sign.py::sign")
    assert found == {("symbol", "src/sign.py::SALT")}


def test_the_number_of_anchors_is_bounded(project):
    names = [f"src/m{n}.py" for n in range(MAX_ANCHORS + 1)]
    project.write(dict.fromkeys(names, "x = 1\n"))
    with pytest.raises(InvalidInput, match="at most 32"):
        capture(project.checkout, names)
    assert len(project.found_in(" ".join(names), "src/net.py")) == MAX_ANCHORS - 1


def test_evidence_names_the_commit(tmp_path):
    project = Project(make_repo(tmp_path, {"a.py": RETRY}))
    assert project.cite("a.py").commit == git(tmp_path, "rev-parse", "HEAD")


def test_recapture_takes_the_present_code_at_its_present_place(project):
    old = project.cite("src/net.py::retry")
    project.move("src/net.py", "lib/net.py")
    project.edit("lib/net.py", "attempts=3", "attempts=4")
    new = recapture(project.checkout, old, project.verdict(old))
    assert (new.ref, new.path) == (old.ref, "lib/net.py")
    assert project.verdict(new).freshness == "fresh"
    project.delete("lib/net.py")
    with pytest.raises(InvalidInput, match="gone"):
        recapture(project.checkout, new, project.verdict(new))


@pytest.mark.parametrize("ref", ["db.py", "db.py::connect", "db.py:3", "db.yaml::db.password"])
def test_no_secret_reaches_evidence_or_a_diff(project, ref):
    code = 'def connect():\n    password = (\n        "hunter2-Zq8"\n    )\n    return password\n'
    project.write({"db.py": code, "db.yaml": 'db:\n  password: "hunter2-Zq8"\n'})
    evidence = project.cite(ref)
    project.write({evidence.path: "# moved down\n" + (project.folder / evidence.path).read_text()})
    assert project.verdict(evidence).freshness == "fresh"
    project.edit(evidence.path, "hunter2-Zq8", "hunter3-Zq8")
    verdict = project.verdict(evidence)
    change = project.checker.explain(project.checkout, evidence, verdict)
    assert verdict.freshness == "changed"
    assert change.diff.count("MASKED_") == 2
    assert "hunter" not in f"{evidence} {verdict} {change}"


PIECES = ["src/", "net.py", "::", "retry", "0x_", "1e999", "](", "..", *"#:-3`)/@~ é\0\n\ud800"]


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_any_text_is_taken_and_any_ref_is_taken_or_refused(checkout, text):
    taken = capture(checkout, ["src/net.py::retry"])
    taken += found_anchors(checkout, text, take_claims(checkout, text, taken), taken)
    with suppress(InvalidInput):
        taken += capture(checkout, [text])
    assert {FreshnessChecker().check(checkout, evidence, text).freshness for evidence in taken} == {
        "fresh"
    }
