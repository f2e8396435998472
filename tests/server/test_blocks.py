import os

import pytest

from tests.support.repos import write

B = "/v1/brains/shop"
FILES = {
    "billing/tax.py": "def total(price):\n    return price\n",
    "web/cart.py": "def total(items):\n    return len(items)\n",
}


@pytest.fixture
async def tree(garden, tmp_path):
    tree = write(tmp_path / "shop", FILES)
    await garden.start()
    await garden.add("shop", tree)
    return tree


async def draw_billing(garden):
    body = {"store_version": 0, "purpose": "Invoices.", "paths": ["billing/"]}
    await garden.call("PUT", f"{B}/blocks/billing", body, garden.agent)
    return await garden.call("POST", f"{B}/blocks/billing/ratify", {"store_version": 1})


async def reconcile(garden):
    return (await garden.call("POST", f"{B}/reconcile"))["outcome"]


async def test_a_boundary_from_its_baseline_to_its_alert(garden, tree):
    write(tree, {os.fsdecode(b"caf\xe9.txt"): "A name that is not UTF-8."})
    await draw_billing(garden)
    assert await reconcile(garden) == "applied"
    write(tree, {"billing/vat.py": "RATE = 20\n"})
    assert await reconcile(garden) == "applied"

    answer = await garden.call("GET", f"{B}/blocks")
    [block] = answer["blocks"]
    assert (answer["store_version"], block["boundary_version"]) == (3, 2)
    assert block["members"] == ["billing/tax.py", "billing/vat.py"]
    assert answer["unmapped"] == [r"caf\xe9.txt", "web/cart.py"]
    [alert] = await garden.alerts("shop")
    assert alert["detail"] == {"added": ["billing/vat.py"], "removed": []}


async def test_recall_names_a_hit_s_block_and_narrows_to_one(garden, tree):
    await draw_billing(garden)
    hits = (await garden.recall("shop", "total"))["hits"]
    assert {hit["path"]: (hit["block"], hit["block_purpose"]) for hit in hits} == {
        "billing/tax.py": ("billing", "Invoices."),
        "web/cart.py": (None, None),
    }
    narrowed = (await garden.recall("shop", "total", block="billing"))["hits"]
    assert [hit["path"] for hit in narrowed] == ["billing/tax.py"]


async def test_refusals(garden, tree):
    await draw_billing(garden)
    block = {"store_version": 2, "purpose": "Mine.", "paths": ["web/"]}
    for client, method, path, body, status in (
        (garden.operator, "PUT", "web", block | {"store_version": 1}, 409),
        (garden.operator, "PUT", "web", block | {"paths": ["../x"]}, 422),
        (garden.operator, "POST", "nothing/ratify", {"store_version": 2}, 404),
        (garden.operator, "POST", "import", {"store_version": 2, "toml": "["}, 422),
        (garden.agent, "PUT", "billing", block, 403),
        (garden.agent, "POST", "billing/ratify", {"store_version": 2}, 403),
        (garden.agent, "DELETE", "billing?store_version=2", None, 403),
    ):
        response = await client.request(method, f"{B}/blocks/{path}", json=body)
        assert response.status_code == status, response.text
    assert (await garden.call("GET", f"{B}/blocks"))["store_version"] == 2


async def test_proposed_blocks_travel_through_their_file(garden, tree):
    proposed = await garden.call("POST", f"{B}/blocks/propose")
    assert [block["name"] for block in proposed["blocks"]] == ["billing", "web"]
    exported = await garden.call("GET", f"{B}/blocks/export")
    assert (await garden.call("DELETE", f"{B}/blocks/web", store_version=1))["total"] == 1
    imported = await garden.call("POST", f"{B}/blocks/import", exported | {"store_version": 2})
    assert imported["blocks"] == proposed["blocks"]


async def test_a_lease_holds_off_the_reconcile_and_no_edit(garden, tree):
    lease = await garden.call("POST", f"{B}/lease")
    assert lease == await garden.call("GET", f"{B}/lease")
    assert lease["expires_at"].endswith("Z")
    assert (await garden.agent.post(f"{B}/lease", json={"ttl_s": 5})).status_code == 409
    await draw_billing(garden)
    assert await reconcile(garden) == "yielded"
    assert await garden.call("DELETE", f"{B}/lease") == {"holder": None, "expires_at": None}
    assert await reconcile(garden) == "applied"
