import json

from gardener.clients.mcp_protocol import LISTING
from tests.graph.test_inspect import SHOP
from tests.support.repos import make_repo, write


async def test_the_route_and_the_tool_hold_the_last_save(garden, tmp_path):
    root = make_repo(tmp_path / "shop", SHOP)
    await garden.start()
    await garden.add("shop", root)
    memory = await garden.remember("shop", "Totals include tax.", "shop/cart.py::Cart.total")
    write(root, {"shop/new.py": "from shop.cart import Cart\n\n\ndef pay():\n    Cart().total()\n"})
    answer = await garden.call("POST", "/v1/brains/shop/inspect", {"target": "Cart.total"})
    call = {"root": "shop", "path": "shop/new.py", "symbol": "pay", "line": 5, "kind": "call"}
    assert call | {"certain": True} in answer["callers"]
    asked = {"arguments": {"target": "Cart.total"}}
    text = (await garden.call("POST", "/v1/tools/inspect", asked, garden.agent))["text"]
    assert "shop/new.py\n  5 call pay\nshop/views.py\n  11 call buy\n  11 call buy ?\n" in text
    assert memory["id"] in text


def test_the_command_shows_what_a_change_affects(shell, tmp_path):
    root = make_repo(tmp_path / "shop", SHOP)
    shell("up", cwd=root)
    write(root, {"shop/tax.py": "def rate():\n    return 1.25\n"})
    printed = shell("inspect", "--since", "HEAD", cwd=root).stdout
    assert printed.startswith("Changed:\nshop/tax.py\n  edited rate\nUsed by:\n")
    assert "Tests:\ntests/test_views.py\n  5 call test_buy\n" in printed


def test_all_the_tools_together_take_less_than_7_kb():
    tools = json.loads(LISTING.read_text())["tools"]
    assert "inspect" in [tool["name"] for tool in tools]
    assert len(json.dumps(tools, separators=(",", ":"))) < 7000
