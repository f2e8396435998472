"""Each kind of claim: what refutes it, what does not, and what is suggested."""

import json
from typing import NamedTuple

import pytest

from tests.support.claiming import said

NET = '''\
"""Talks to the shop_gateway."""
from shop.limits import MAX_DELAY_MS

PAGE_SIZE = 50
BACKENDS = ["sqlite", "postgres", "memory"]
UPLOAD_LIMIT = 10 * 1024 * 1024


def retry(call, attempts=3):
    # legacy_retry did this before
    for attempt in range(attempts):
        backoff_delay(attempt, MAX_DELAY_MS)
    return call(cookie="cookie-session")


def backoff_delay(attempt, most):
    return min(2**attempt, most)


class Client:
    def open(self, url):
        return connect(url, form="NFKD")
'''
SHOP = {
    "shop/net.py": NET,
    "shop/limits.py": "MAX_DELAY_MS = 5000\n",
    "shop/rules/a.py": "class ARule(Rule): pass\n",
    "shop/rules/b.py": "class BRule(Rule): pass\n",
    "shop/rules/c.py": "class CRule(Rule): pass\n",
    "shop/base.py": "class Rule:\n    def run(self): pass\n",
    "shop/color.py": "class Color(Enum):\n    RED = 1\n    GREEN = 2\n    BLUE = 3\n",
    "app/[id]/page.tsx": "export const PriceTag = () => <b />;\n"
    "const minRetries = 1, maxRetries = 3;\n",
    "docs/user guide/start.md": "# Start\n",
    "tests/test_net.py": "def test_retry():\n    assert retry and backoff_delay\n",
    "Makefile": "seed:\n\tpython seed.py\n",
    "pyproject.toml": '[project]\nname = "shop"\n'
    'requires-python = ">=3.7"\ndependencies = ["black"]\n',
    "package.json": json.dumps({"scripts": {"e2e": "x"}, "dependencies": {"svelte": "^4.2.0"}}),
}


def edited(path, old, new):
    assert old in SHOP[path]
    return {path: SHOP[path].replace(old, new)}


def net(old, new):
    return edited("shop/net.py", old, new)


def moved(old, new):
    return {old: None, new: SHOP[old]}


class Case(NamedTuple):
    text: str
    change: dict
    reason: str
    suggestion: str | None = None
    anchor: str | None = None


def changed(folder, text, change, *anchors):
    statement = said(folder, SHOP, text, *filter(None, anchors))
    assert statement.support == "supported", statement.watched
    statement.project.write({path: text for path, text in change.items() if text is not None})
    for path in (path for path, text in change.items() if text is None):
        statement.project.delete(path)
    return statement


NO_NET, NO_PAGE = {"shop/net.py": None}, {"app/[id]/page.tsx": None}
PAGE_100 = net("= 50", "= 100")
REFUTED = [
    # Paths
    Case("See shop/net.py.", NO_NET, "shop/net.py is gone"),
    Case("配置在shop/net.py，请勿修改", NO_NET, "shop/net.py is gone"),
    Case("It is in `shop\\net.py`.", NO_NET, "shop/net.py is gone"),
    Case("Run `python ./shop/net.py --fast`.", NO_NET, "shop/net.py is gone"),
    Case("The page (app/[id]/page.tsx) renders it.", NO_PAGE, "app/[id]/page.tsx is gone"),
    Case("Pages are `app/**/*.tsx`.", NO_PAGE, "nothing matches app/**/*.tsx any more"),
    Case(
        "Read docs/user guide/start.md first.",
        {"docs/user guide/start.md": None},
        "docs/user guide/start.md is gone",
    ),
    Case("shop/\n|-- base.py\n`-- net.py  # retries", NO_NET, "net.py is gone"),
    Case("shop/\n  base.py\n  net.py    retries", NO_NET, "net.py is gone"),
    Case("📁 shop/\n├── 📄 net.py", NO_NET, "net.py is gone"),
    Case(
        "See [this](shop/limits.py).",
        moved("shop/limits.py", "lib/limits.py"),
        "shop/limits.py is now lib/limits.py",
        "See [this](lib/limits.py).",
    ),
    Case(
        "Colours are in `color.py`.",
        moved("shop/color.py", "shop/color/__init__.py"),
        "color.py is now shop/color/",
        "Colours are in `color/`.",
    ),
    Case(
        "shop/\n└── limits.py",
        moved("shop/limits.py", "lib/limits.py"),
        "limits.py is now lib/limits.py",
    ),
    # Names and places
    Case(
        "Waits come from backoff_delay.",
        net("backoff_delay", "wait_for"),
        "backoff_delay is now wait_for",
        "Waits come from wait_for.",
    ),
    Case("Prices use `<PriceTag />`.", NO_PAGE, "PriceTag is gone"),
    Case("Tune maxRetries.", NO_PAGE, "maxRetries is gone"),
    Case("The shop Client is not thread-safe.", NO_NET, "Client is gone"),
    Case(
        "Call `Client.open()`.",
        net("def open", "def connect_to"),
        "Client.open is now Client.connect_to",
        "Call `Client.connect_to()`.",
    ),
    Case(
        "`MAX_DELAY_MS` is in shop/limits.py.",
        {"shop/limits.py": "", "shop/config.py": SHOP["shop/limits.py"]},
        "MAX_DELAY_MS moved from shop/limits.py to shop/config.py",
        "`MAX_DELAY_MS` is in shop/config.py.",
    ),
    Case(
        "`retry()` calls `backoff_delay`.",
        net("backoff_delay(attempt, MAX_DELAY_MS)", "pass"),
        "retry no longer has backoff_delay",
    ),
    # Values
    Case("PAGE_SIZE is 50.", PAGE_100, "PAGE_SIZE is now 100", "PAGE_SIZE is 100."),
    Case("The page size is 50.", PAGE_100, "PAGE_SIZE is now 100", "The page size is 100."),
    Case("`retry()` 最多重试3次", net("=3", "=5"), "attempts is now 5", "`retry()` 最多重试5次"),
    Case(
        "A call gets three attempts.",
        net("=3", "=5"),
        "attempts is now 5",
        "A call gets five attempts.",
        "shop/net.py::retry",
    ),
    Case(
        "It waits 5 seconds at most.",
        {"shop/limits.py": "MAX_DELAY_MS = 8000\n"},
        "MAX_DELAY_MS is now 8000",
        "It waits 8 seconds at most.",
        "shop/net.py::retry",
    ),
    Case(
        "UPLOAD_LIMIT is 10 MB.",
        net("10 * 1024", "25 * 1024"),
        "UPLOAD_LIMIT is now 26214400",
        "UPLOAD_LIMIT is 25 MB.",
    ),
    Case(
        'The session is "cookie-session".',
        net("cookie-session", "flask.session"),
        'cookie is now "flask.session"',
        'The session is "flask.session".',
        "shop/net.py::retry",
    ),
    Case(
        "Text is NFKD.",
        net("NFKD", "NFD"),
        'form is now "NFD"',
        "Text is NFD.",
        "shop/net.py::open",
    ),
    # Signatures and quotes
    Case(
        "Use `backoff_delay(attempt, most)`.",
        net("attempt, most):", "attempt, cap):"),
        "backoff_delay now takes (attempt, cap)",
        "Use `backoff_delay(attempt, cap)`.",
    ),
    Case("It grows as `2**attempt`.", net("2**", "3*"), "the code no longer has 2**attempt"),
    # Commands and dependencies
    Case(
        "Run make seed first.",
        edited("Makefile", "seed:", "fixtures:"),
        "make seed is now make fixtures",
        "Run make fixtures first.",
    ),
    Case(
        "`npm run e2e`",
        edited("package.json", '"e2e": "x"', ""),
        "npm run e2e is no longer declared",
    ),
    Case(
        "We still support Python 3.7.",
        edited("pyproject.toml", "3.7", "3.9"),
        "python is now >=3.9",
        "We still support Python 3.9.",
    ),
    Case(
        "Built on Svelte 4.",
        edited("package.json", "4.2", "5.1"),
        "svelte is now ^5.1.0",
        "Built on Svelte 5.",
    ),
    Case(
        "Formatting is done with black.",
        edited("pyproject.toml", "black", "ruff"),
        "no manifest names black any more",
    ),
    # Sets
    Case(
        "`shop/rules/` has 3 files.",
        {"shop/rules/d.py": ""},
        "there are now 4 in shop/rules/, not 3",
        "`shop/rules/` has 4 files.",
    ),
    Case(
        "There are three backends.",
        net('"memory"', '"memory", "redis"'),
        "there are now 4 in BACKENDS, not three",
        "There are four backends.",
    ),
    Case(
        "It runs on sqlite, postgres or memory.",
        net('"memory"', '"redis"'),
        "BACKENDS no longer has memory and now also has redis",
    ),
    Case(
        "`Color` is red, green or blue.",
        edited("shop/color.py", "    BLUE = 3\n", ""),
        "Color no longer has blue",
    ),
    Case(
        "`Rule` has 3 subclasses.",
        {"shop/more.py": "class More(Rule): pass\n"},
        "there are now 4 in Rule, not 3",
        "`Rule` has 4 subclasses.",
    ),
]


@pytest.mark.parametrize("case", REFUTED, ids=lambda case: case.text[:40])
def test_a_statement_that_became_false_is_refuted(tmp_path, case):
    statement = changed(tmp_path, case.text, case.change, case.anchor)
    assert (statement.reasons, statement.suggestion) == ([case.reason], case.suggestion)


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("`Client` must never log card numbers.", net("connect(url", "dial(url")),
        ("See net.py.", moved("shop/net.py", "lib/net.py")),
        ("Use `retry()`.", moved("shop/net.py", "lib/http.py")),
        ("Use `retry()`.", {"shop/net.py": "from tenacity import retry\n"}),
        ("`retry` is in shop/net.py.", {"shop/net.py": "def make():\n    retry = wrap(1)\n"}),
        ("`retry()` tries 3 times.", {"shop/net.py": "TRIES = 3\n" + NET.replace("=3", "=TRIES")}),
        ("PAGE_SIZE is 50.", net("= 50", "= (\n    5e1  # rows\n)")),
        ("PAGE_SIZE is 50.", net("PAGE_SIZE = 50", "") | {"shop/paging.py": "PAGE_SIZE: int = 50"}),
        ("Use `retry(call, attempts)`.", net("attempts=3", "attempts=3, *, jitter=False")),
        ("It grows as `2**attempt`.", net("2**attempt", "2 ** attempt")),
        ("Built on Svelte 4.", edited("package.json", "4.2", "4.9")),
        ("`shop/rules/` has about 3 files, or 3+ rules.", {"shop/rules/d.py": ""}),
        ("`BACKENDS` has sqlite, postgres, memory, etc.", net('"memory"', '"memory", "redis"')),
        (
            "`Color` covers red/green/blue and more.",
            edited("shop/color.py", "BLUE = 3", "BLUE_ISH = 3"),
        ),
        ("3. `retry()` is on line 9.", net("=3", "=5")),
    ],
)
def test_a_statement_that_stayed_true_is_supported(tmp_path, text, change):
    assert changed(tmp_path, text, change).support == "supported"


@pytest.mark.parametrize(
    "elsewhere",
    [
        {"shop/old.py": '"""backoff_delay was here."""\n# backoff_delay\n'},
        {"web/old.ts": "/* backoff_delay */ // backoff_delay\n"},
        {
            "CHANGELOG.md": "backoff_delay",
            "README.md": "`backoff_delay`",
            "uv.lock": "backoff_delay",
        },
        {"dist/bundle.js": "function backoff_delay() {}\n"},
    ],
)
def test_only_the_projects_own_code_keeps_a_name_alive(tmp_path, elsewhere):
    statement = changed(tmp_path, "Use backoff_delay.", NO_NET | elsewhere)
    assert statement.reasons == ["backoff_delay is gone"]


def test_what_did_not_hold_is_no_claim(tmp_path):
    text = "legacy_retry, shop_gateway, `src/never.py`, make sure, and https://x.io/shop/net.py"
    assert said(tmp_path, SHOP, f"{text}; PAGE_SIZE is 51.").watched == [("name", "PAGE_SIZE")]


def test_what_a_text_says_is_absent_only_touches_it_when_it_appears(tmp_path):
    statement = changed(tmp_path, "There is no `setup.py`.", {"setup.py": ""})
    assert statement.support == "touched"
    assert statement.verdicts[0].reason == "setup.py has appeared in setup.py"


def test_nothing_is_suggested_unless_every_failure_has_one_successor(tmp_path):
    statement = changed(tmp_path, "PAGE_SIZE is 50, see shop/base.py.", PAGE_100)
    assert statement.suggestion == "PAGE_SIZE is 100, see shop/base.py."
    statement.project.delete("shop/base.py")
    assert (len(statement.reasons), statement.suggestion) == (2, None)


def test_a_secret_is_neither_told_nor_suggested(tmp_path):
    statement = said(tmp_path, {"a.py": 'DB_PASSWORD = "dev"\n'}, 'DB_PASSWORD is "dev".')
    statement.project.write({"a.py": 'DB_PASSWORD = "Xk9mP2vL7qR4"\n'})
    assert (statement.reasons, statement.suggestion) == (
        ["DB_PASSWORD has another value now"],
        None,
    )


GO_MAIN = 'package main\nvar c = &cobra.Command{\n\tUse: "sync",\n\tShort: "Send changes",\n}\n'
GO_TOOL = {"cmd/tool/main.go": GO_MAIN + 'func init() { c.Flags().Bool("dry", false, "") }\n'}


@pytest.mark.parametrize(
    ("files", "text", "change", "reason"),
    [
        (
            {"app.py": "HTTP_PORT = 8888\n"},
            "Open http://localhost:8888/health.",
            {"app.py": "HTTP_PORT = 8000\n"},
            "HTTP_PORT is now 8000",
        ),
        (
            {"agent-list.json": '{"agents": [1, 2, 3, 4, 5]}'},
            "It knows 5 agents.",
            {"agent-list.json": '{"agents": [1, 2, 3, 4, 5, 6]}'},
            "there are now 6 in agent-list.json, not 5",
        ),
        (
            GO_TOOL,
            "Run `tool sync`.",
            {"cmd/tool/main.go": GO_MAIN.replace("Send changes", "Deprecated: use push")},
            "tool sync is now deprecated or does nothing",
        ),
        (
            GO_TOOL,
            "Run `tool sync --dry`.",
            {"cmd/tool/main.go": GO_MAIN + 'func again() { exec.Command("tool", "--dry") }\n'},
            "there is no flag --dry any more",
        ),
        (
            {"src/config.rs": "fn a() {}", "src/web/config.rs": "fn b() {}"},
            "Settings are in config.rs.",
            {"src/config.rs": None, "src/config/mod.rs": "fn a() {}"},
            "config.rs is now src/config/",
        ),
    ],
)
def test_what_is_left_behind_or_said_in_passing_hides_no_change(
    tmp_path, files, text, change, reason
):
    statement = said(tmp_path, files, text)
    assert statement.support == "supported"
    for path, content in change.items():
        project = statement.project
        project.delete(path) if content is None else project.write({path: content})
    assert statement.reasons == [reason]


def empty(*paths):
    return dict.fromkeys(paths, "x = 1\n")


def cases(count, case="def test_{}(): pass\n"):
    return "".join(case.format(number) for number in range(count))


def scripts(**others):
    return {"package.json": json.dumps({"scripts": {"lint": "x"}, "devDependencies": others})}


MODES = empty("app/modes/plan.yml", "app/modes/edit.yml", "app/modes/ask.yml", "app/modes/fix.yml")
WRITERS = empty(*(f"lib/out/{name}_writer.rb" for name in ("json", "xml", "csv")), "lib/out/io.rb")
STATES = "package job\ntype State string\nconst (\n{})\n"
STATE = '\tState{0} State = "{0}"\n'
SCHEMA = "".join(f"CREATE TABLE {name} (id INT);\n" for name in ("users", "orders", "items"))
FETCHER = "class Fetcher(AMixin, BMixin, CMixin, DMixin, EMixin): pass\n"
REVIEW = "package a\nfunc (c *Codex) Review(ctx context.Context, repo, sha string) error {}\n"
RUST_CASE = "#[test]\nfn case_{}() {{}}\n"


SHELL_COMMAND = 'case "$1" in\n  search) run ;;\nesac\n'
GO_COMMAND = 'package main\nvar c = &cobra.Command{Use: "search <query>"}\n'
SETTINGS = 'ENV = {{"SHOP_PAGE_SIZE": "page_size"}}\nDEFAULTS = {{"page_size": {}}}\n'
RESUME = "def resume_chat({}):\n    pass\n"
TOOL = '@mcp.tool(\n    description="Saves it",\n)\nasync def {}():\n    pass\n'
TOOLS = {
    "client.py": "def get_audio():\n    pass\n",
    "server.py": TOOL.format("get_audio") + TOOL.format("get_video"),
}
BATS_CASE = '@test "case {}" {{ true; }}\n'


class Drift(NamedTuple):
    """A text, a change that leaves it true, and a further one that makes it false."""

    text: str
    files: dict
    harmless: dict
    change: dict
    reason: str


DRIFTS = [
    Drift(
        "Text is cleaned in `preprocessing/`.",
        empty("src/app/preprocessing/html.py", "tests/preprocessing/test_html.py"),
        {"src/app/preprocessing/html.py": None} | empty("lib/preprocessing/html.py"),
        {"lib/preprocessing/html.py": None} | empty("lib/cleaning/html.py"),
        "preprocessing/ is gone",
    ),
    Drift(
        "Costs are summed in `cost.ts`.",
        empty("cost.ts"),
        {"cost.ts": None} | empty("src/cost.ts"),
        {"src/cost.ts": None},
        "cost.ts is gone",
    ),
    Drift(
        "Run `bun cost.ts`.",
        empty("cost.ts"),
        empty("other.ts"),
        {"cost.ts": None} | empty("src/cost.ts"),
        "cost.ts is now src/cost.ts",
    ),
    Drift(
        "`rules/` has 3 files.",
        empty("app/rules/a.py", "app/rules/b.py", "app/rules/c.py", "tests/rules/test_a.py"),
        empty("tests/rules/test_b.py"),
        empty("app/rules/d.py"),
        "there are now 4 in rules/, not 3",
    ),
    Drift(
        "Run `python -m app.tools.seed`.",
        empty("src/app/tools/seed.py"),
        {"src/app/tools/seed.py": None} | empty("src/app/tools/seed/__init__.py"),
        {"src/app/tools/seed/__init__.py": None} | empty("src/app/seed.py"),
        "there is no module app.tools.seed any more",
    ),
    Drift(
        "`npm run lint`",
        scripts() | {"package-lock.json": "{}"},
        {"pnpm-lock.yaml": "a: 1"},
        {"package-lock.json": None},
        "the project now uses pnpm, not npm",
    ),
    Drift(
        "Linted with Biome.",
        scripts(**{"@biomejs/biome": "1.0"}),
        scripts(**{"@biomejs/biome": "2.0"}),
        scripts(eslint="9"),
        "no manifest names biome any more",
    ),
    Drift(
        "Styles are Tailwind CSS 3.",
        scripts(tailwindcss="^3.1"),
        scripts(tailwindcss="^3.4"),
        scripts(tailwindcss="^4.0"),
        "tailwind is now ^4.0",
    ),
    Drift(
        "```go\nReview(ctx context.Context, repo, sha string) error\n```",
        {"a.go": REVIEW},
        {"a.go": REVIEW.replace("{}", "{ return nil }")},
        {"a.go": REVIEW.replace("string)", "string, out io.Writer)")},
        "Review now takes (ctx, repo, sha, out)",
    ),
    Drift(
        "pytest runs 44 tests.",
        {"tests/test_a.py": cases(40)},
        {"tests/test_a.py": cases(30), "tests/test_b.py": cases(10)},
        {"tests/test_b.py": cases(15)},
        "the files now have 45 tests, and had 40 when 44 ran",
    ),
    Drift(
        "There are ~40 unit tests.",
        {"src/a.rs": cases(41, RUST_CASE), "tests/all.rs": cases(90, RUST_CASE)},
        {"src/b.rs": cases(5, RUST_CASE)},
        {"src/b.rs": cases(20, RUST_CASE)},
        "there are now about 61 in the tests, not 40",
    ),
    Drift(
        "app/main.py (100 lines)",
        {"app/main.py": cases(98)},
        {"app/main.py": cases(120)},
        {"app/main.py": cases(200)},
        "app/main.py now has 200 lines, not 100",
    ),
    Drift(
        "`app/core/` has 12 modules.",
        empty(*(f"app/core/m{number}.py" for number in range(13))),
        empty("app/core/helper.py"),
        empty(*(f"app/core/n{number}.py" for number in range(4))),
        "there are now about 18 in app/core/, not 12",
    ),
    Drift(
        "Modes (plan, edit, ask) are picked at the start.",
        MODES,
        {"app/modes/ask.yml": None} | empty("app/modes/chat/ask.yml", "app/modes/new.yml"),
        {"app/modes/plan.yml": None},
        "app/modes/ no longer has plan",
    ),
    Drift(
        "Pick one (plan/edit/ask/fix).",
        MODES,
        empty("app/other.yml"),
        empty("app/modes/new.yml"),
        "app/modes/ now also has new.yml",
    ),
    Drift(
        "`lib/out/` writes json, xml and csv.",
        WRITERS,
        empty("lib/out/base_writer.rb"),
        empty("lib/out/pdf_writer.rb"),
        "lib/out/ now also has pdf",
    ),
    Drift(
        "A job goes `queued` → `done`/`failed`.",
        {"job.go": STATES.format("".join(map(STATE.format, ["queued", "done", "failed"])))},
        empty("other.go"),
        {"job.go": STATES.format("".join(map(STATE.format, ["queued", "done", "failed", "x"])))},
        "State now also has x",
    ),
    Drift(
        "Sign in by basic, token or oauth.",
        {"a.py": 'class Config:\n    auth_type: Literal["basic", "token", "oauth"]\n'},
        empty("b.py"),
        {"a.py": 'class Config:\n    auth_type: Literal["basic", "pat", "oauth"]\n'},
        "auth_type no longer has token and now also has pat",
    ),
    Drift(
        "Tables: users, orders, items",
        {"db/schema.sql": SCHEMA},
        {"db/2.sql": "CREATE TABLE users_new (id INT);\n"},
        {"db/3.sql": "create table if not exists carts (id INT);\n"},
        "the schema now also has carts",
    ),
    Drift(
        "`Fetcher` is made of 5 mixins.",
        {"a.py": FETCHER},
        {"a.py": FETCHER.replace("EMixin", "EMixin, Generic")},
        {"a.py": FETCHER.replace("EMixin", "EMixin, FMixin")},
        "there are now 6 in Fetcher, not 5",
    ),
    Drift(
        "Run `shop search`.",
        {"bin/shop": SHELL_COMMAND, "ci/wrap.sh": SHELL_COMMAND},
        {"bin/shop": None, "ci/wrap.sh": None, "cmd/shop/a.go": GO_COMMAND},
        {"cmd/shop/a.go": GO_COMMAND.replace("search", "find")},
        "there is no command shop search any more",
    ),
    Drift(
        "Try `shop search`.",
        {"cmd/shop/search.go": GO_COMMAND, "cmd/shop/main.go": "package main\n"},
        {"ci/wrap.sh": SHELL_COMMAND},
        {"cmd/shop/search.go": None},
        "there is no command shop search any more",
    ),
    Drift(
        "`mise run test:shell`",
        {"mise.toml": '[tasks."test:shell"]\nrun = "bats"\n'},
        {"mise.toml": ""} | empty("mise-tasks/test/shell/_default", "mise-tasks/test/unit"),
        {"mise-tasks/test/shell/_default": None},
        "mise run test:shell is no longer declared",
    ),
    Drift(
        "`mise run lint`",
        empty(".mise/tasks/lint.sh"),
        empty(".mise/tasks/seed"),
        {".mise/tasks/lint.sh": None},
        "mise run lint is no longer declared",
    ),
    Drift(
        "| `SHOP_PAGE_SIZE` | 500 |",
        {"a.py": 'size = os.getenv("SHOP_PAGE_SIZE", "500")\n'},
        {"a.py": "size = get()\n", "config.py": SETTINGS.format(500)},
        {"config.py": SETTINGS.format(600)},
        "SHOP_PAGE_SIZE is now 600",
    ),
    Drift(
        "| `SHOP_PAGE_SIZE` | 1 |",
        {"a.py": 'size = os.getenv("SHOP_PAGE_SIZE", "1")\n'},
        {"a.py": "size = get()\n", "config.py": SETTINGS.format(True)},
        {"config.py": SETTINGS.format(False)},
        "SHOP_PAGE_SIZE no longer has 1",
    ),
    Drift(
        "Call `resume_chat(topic, days)`.",
        {"cli/tools.py": RESUME.format("topic, days")},
        {
            "cli/tools.py": None,
            "api/routes.py": RESUME.format("request"),
            "cli/tool.py": RESUME.format("topic, days"),
        },
        {"cli/tool.py": RESUME.format("topic, since")},
        "resume_chat now takes (topic, since)",
    ),
    Drift(
        "| `get_audio` | Saves the audio |",
        TOOLS,
        {"server.py": TOOL.format("get_video") + "mcp.add_tool(client.get_audio)\n"},
        {"server.py": TOOL.format("get_video") + "saved = client.get_audio()\n"},
        "there is no tool get_audio any more",
    ),
    Drift(
        "Run all tests (12 tests).",
        {"tests/a.bats": cases(12, BATS_CASE)},
        {"tests/a.bats": cases(7, BATS_CASE), "tests/b.bats": cases(5, BATS_CASE)},
        {"tests/b.bats": cases(6, BATS_CASE)},
        "there are now 13 in the tests, not 12",
    ),
    Drift(
        "**Tests:** 44 passed, 2 skipped",
        {"tests/test_a.py": cases(40)},
        {"tests/test_a.py": cases(30), "tests/test_b.py": cases(10)},
        {"tests/test_b.py": cases(15)},
        "the files now have 45 tests, and had 40 when 44 ran",
    ),
]


@pytest.mark.parametrize("drift", DRIFTS, ids=lambda drift: drift.text[:40])
def test_a_statement_outlasts_a_harmless_change_but_not_the_next(tmp_path, drift):
    statement = said(tmp_path, drift.files, drift.text)

    def after(change):
        for path, content in change.items():
            project = statement.project
            project.delete(path) if content is None else project.write({path: content})
        return statement.support, statement.reasons

    assert after(drift.harmless) == ("supported", [])
    assert after(drift.change) == ("refuted", [drift.reason])


@pytest.mark.parametrize(
    "text",
    [
        "Keep app/main.py under 100 lines.",
        "app/main.py is one of about 100 things.",
        "app/main.py can plan, edit and ask.",
        "Post it to app/main.py.",
        "Run `bun app/main.py`.",
        "app/main.py needs `npm install -g tsx` and Node.",
    ],
)
def test_what_agrees_only_by_chance_is_no_claim(tmp_path, text):
    files = (
        MODES
        | scripts(**{"@types/node": "20", "bun": "1", "postcss": "8"})
        | {"package-lock.json": "{}"}
    )
    statement = said(tmp_path, files | {"app/main.py": cases(100)}, text)
    assert statement.watched == [("path", "app/main.py")]


@pytest.mark.parametrize(
    ("text", "files", "change"),
    [
        ("`PAGE_SIZE` is 50.", {"a.py": "PAGE_SIZE = 50\n"}, {"a.py": "PAGE_SIZE = config.size\n"}),
        ("The `get_audio` tool saves it.", TOOLS, {"server.py": "serve_all(client)\n"}),
    ],
)
def test_what_is_declared_in_an_unknown_way_is_only_touched(tmp_path, text, files, change):
    statement = said(tmp_path, files, text)
    statement.project.write(change)
    assert statement.support == "touched"


def test_a_function_outlasts_the_tool_of_its_name(tmp_path):
    statement = said(tmp_path, TOOLS, "The client saves it in `get_audio`.")
    statement.project.write({"server.py": TOOL.format("get_video")})
    assert statement.support == "supported"


@pytest.mark.parametrize("condition", ['if name == "get_radius"', "while get_radius"])
def test_the_block_after_a_condition_is_no_value(tmp_path, condition):
    files = {"a.py": f"{condition}:\n    run(depth=1)\n"}
    assert said(tmp_path, files, "Set 1 to use get_radius.").watched == [("name", "get_radius")]


def test_a_version_that_is_only_an_example_is_no_claim(tmp_path):
    files = {"pyproject.toml": '[project]\nname = "shop"\nversion = "1.2.0"\n'}
    assert said(tmp_path, files, "We are at v1.2.0.").watched == [("dependency", "shop 1.2.0")]
    assert said(tmp_path, files, "Give a tag (e.g., `v1.2.0`), as in --from v1.2.0.").watched == []
