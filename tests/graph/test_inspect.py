"""`inspect`, through the library."""

import pytest

from brains import Brain, GardenerError
from tests.support.repos import commit, git, make_repo, write

CART = """\
from shop.tax import rate as tax_rate


class Cart:
    def __init__(self):
        self.items = []

    def total(self, rounded=False):
        return sum(self.items) * tax_rate()

    def show(self):
        return self.total()
"""
SHOP = {
    "shop/__init__.py": "from .tax import rate as vat\n",
    "shop/tax.py": "def rate():\n    return 1.2\n",
    "shop/cart.py": CART,
    "shop/other.py": "def rate():\n    return 0\n\n\nclass Bill:\n"
    "    def total(self): return rate()\n",
    "shop/views.py": """\
import shop.tax
from shop import vat
from shop.cart import Cart
from shop.other import Bill


def buy(anything, bill: Bill):
    # rate() and total() in a comment
    cart = Cart()
    print("rate()", bill.total())
    return cart.total(), anything.total(), vat(), shop.tax.rate()


def shadowed(rate):
    return rate()
""",
    "tests/test_views.py": "from shop.views import buy\n\n\ndef test_buy():\n    buy(1, 2)\n",
    "web/money.ts": "export function cents(n: number) { return n * 100; }\n"
    "export default function euros() { return 1; }\n",
    "web/index.ts": "export { cents as toCents } from './money.js';\n",
    "web/app.tsx": "import { toCents } from '.';\nimport * as money from './money';\n"
    "import inEuros from './money';\n"
    "export const App = () => toCents(1) + money.cents(2) + inEuros();\n",
    "go.mod": "module example.com/shop\n",
    "store/db.go": "package store\ntype DB struct{}\nfunc Open() *DB { return nil }\n"
    "func (d *DB) Close() {}\n",
    "store/more.go": "package store\nfunc (d *DB) Reset() { d.Close() }\n",
    "cmd/main.go": 'package main\nimport "example.com/shop/store"\n'
    "func main() {\n\tdb := store.Open()\n\tdb.Close()\n}\n",
}


@pytest.fixture
def root(tmp_path):
    return make_repo(tmp_path / "shop", SHOP)


@pytest.fixture
async def brain(root, tmp_path):
    async with Brain.open(root, state=tmp_path / "state") as brain:
        yield brain


def brief(uses):
    return [
        f"{u.path}:{u.line} {u.kind} {u.symbol or ''}{'' if u.certain else '?'}".strip()
        for u in uses
    ]


async def test_callers_are_followed_through_imports_aliases_and_reexports(brain):
    assert brief((await brain.inspect("shop/tax.py::rate")).callers) == [
        "shop/__init__.py:1 import",
        "shop/cart.py:1 import",
        "shop/cart.py:9 call Cart.total",
        "shop/views.py:2 import",
        "shop/views.py:11 call buy",
        "shop/views.py:11 call buy",
    ]
    assert brief((await brain.inspect("cents")).callers) == [
        "web/app.tsx:1 import",
        "web/app.tsx:4 call App",
        "web/app.tsx:4 call App",
        "web/index.ts:1 import",
    ]
    assert "web/app.tsx:4 call App" in brief((await brain.inspect("euros")).callers)
    assert brief((await brain.inspect("DB.Close")).callers) == [
        "cmd/main.go:5 call main",
        "store/more.go:2 call DB.Reset",
    ]


async def test_a_script_is_read_in_the_language_of_its_first_line(tmp_path):
    script = "#!/usr/bin/env python3\nfrom shop.tax import rate\n\n\ndef main():\n    rate()\n"
    root = make_repo(
        tmp_path / "scripts", SHOP | {"bin/quote": script, "bin/run": "#!/bin/sh\nrate\n"}
    )
    async with Brain.open(root, state=tmp_path / "state") as brain:
        callers = brief((await brain.inspect("shop/tax.py::rate")).callers)
        assert [each for each in callers if each.startswith("bin/")] == [
            "bin/quote:2 import",
            "bin/quote:6 call main",
        ]
        assert [each.symbol for each in (await brain.inspect("bin")).outline] == ["main"]


async def test_a_method_is_certain_only_where_its_receiver_is_known(brain):
    found = await brain.inspect("Cart.total")
    assert brief(found.callers) == [
        "shop/cart.py:12 call Cart.show",
        "shop/views.py:11 call buy",
        "shop/views.py:11 call buy?",
    ]
    assert [(d.signature, d.start_line) for d in found.definitions] == [
        ("total(self, rounded=False)", 8)
    ]
    assert brief(found.callees) == ["shop/tax.py:1 call rate"]
    assert brief(found.tests) == ["tests/test_views.py:5 call test_buy"]
    assert brief((await brain.inspect("Cart.__init__")).callers) == ["shop/views.py:9 call buy"]


async def test_it_holds_the_last_save_and_names_the_commits_of_the_symbol_alone(brain, root):
    commit(root, {"shop/cart.py": CART.replace("False", "True")}, "Round")
    commit(root, {"shop/cart.py": CART.replace("False", "True").replace("[]", "[0]")}, "Seed")
    write(root, {"shop/new.py": "from shop.cart import Cart\nCart().total()\n"})
    write(root, {"shop/cart.py": "\n" * 9 + (root / "shop/cart.py").read_text()})
    found = await brain.inspect("Cart.total")
    assert "shop/new.py:2 call" in brief(found.callers)
    assert [each.subject for each in found.commits] == ["Round", "Start"]


async def test_a_file_or_a_folder_has_an_outline_and_importers(brain):
    file, folder = await brain.inspect("shop/cart.py"), await brain.inspect("store/")
    assert [each.symbol for each in file.outline] == [
        "Cart",
        "Cart.__init__",
        "Cart.total",
        "Cart.show",
    ]
    assert brief(file.callers) == ["shop/views.py:3 import"]
    assert {each.path for each in folder.outline} == {"store/db.go", "store/more.go"}
    assert brief(folder.callers) == ["cmd/main.go:2 import"]


async def test_an_unclear_target_gets_the_candidates_and_a_cut_list_says_so(brain):
    both = await brain.inspect("rate")
    assert [each.path for each in both.definitions] == ["shop/other.py", "shop/tax.py"]
    assert (both.callers, "any of these 2" in both.notes[0]) == ([], True)
    with pytest.raises(GardenerError) as unknown:
        await brain.inspect("shadowd")
    assert "shop/views.py::shadowed" in unknown.value.hint
    cut = await brain.inspect("shop.tax.rate", limit=2)
    assert (len(cut.callers), cut.omitted, cut.notes) == (2, 4, ["`limit` left out 4 of callers."])


async def test_since_gives_what_changed_with_its_callers_tests_and_memories(brain, root, tmp_path):
    refuted = await brain.remember("The tax rate is 1.2 now.", anchors=["shop/tax.py::rate"])
    await brain.remember("A cart shows its total.", anchors=["shop/cart.py::Cart.show"])
    assert [each.id for each in (await brain.inspect("shop.tax.rate")).memories] == [refuted.id]
    git(root, "config", "filter.spy.clean", f"touch {tmp_path}/ran; cat")
    (root / ".git/info/attributes").write_text("* filter=spy\n")
    function, _, bill = SHOP["shop/other.py"].partition("\n\n\n")
    write(
        root,
        {
            "shop/tax.py": "def rate():\n    return 1.25\n\n\ndef fee(): ...\n",
            "shop/cart.py": CART.replace("sum(self.items)", "sum( self.items )  # all\\").replace(
                "  # all\\", ""
            ),
            "shop/other.py": f"{function}\n",
            "shop/bill.py": bill,
            "web/money.ts": SHOP["web/money.ts"].partition("\n")[2],
        },
    )
    found = await brain.inspect(since="HEAD")
    assert sorted((each.change, each.symbol) for each in found.changed) == [
        ("added", "fee"),
        ("edited", "rate"),
        ("moved", "Bill"),
        ("moved", "Bill.total"),
        ("removed", "cents"),
    ]
    assert {"shop/cart.py:9 call Cart.total", "web/app.tsx:4 call App?"} <= set(
        brief(found.callers)
    )
    assert brief(found.tests) == ["tests/test_views.py:5 call test_buy"]
    assert [(each.id, each.support) for each in found.memories] == [(refuted.id, "refuted")]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("asked", [{}, {"since": "--output=x"}, {"target": "a", "since": "HEAD"}])
async def test_a_bad_question_is_refused(brain, asked):
    with pytest.raises(GardenerError) as refusal:
        await brain.inspect(**asked)
    assert refusal.value.code == "invalid_input"
