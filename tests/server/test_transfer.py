import pytest

from tests.support.repos import write

B = "/v1/brains/shop"


@pytest.fixture
async def shop(garden, tmp_path):
    await garden.start()
    await garden.add("shop", write(tmp_path / "shop", {"net.py": "def fetch():\n    return 3\n"}))
    return garden


async def test_an_import_is_recalled_and_a_name_is_never_opened(shop, tmp_path):
    on_disk = write(tmp_path / "notes", {"n.md": "The zebra printer jams."}) / "n.md"
    body = {"files": [{"name": str(on_disk), "text": "`fetch` feeds the giraffe."}]}

    report = await shop.call("POST", f"{B}/import", body, shop.agent)

    [hit] = (await shop.recall("shop", "giraffe zebra", sources=["memory"]))["hits"]
    assert (hit["id"], hit["freshness"]) == (report["rows"][0]["id"], "fresh")
    markdown = await shop.call("GET", f"{B}/export", format="markdown")
    assert "giraffe" in markdown["text"]
    assert "zebra" not in markdown["text"]


async def test_an_unknown_format_is_an_error_with_a_hint(shop):
    body = {"files": [{"name": "facts.csv", "text": "who,what\nana,tea\n"}]}
    response = await shop.operator.post(f"{B}/import", json=body)

    error = response.json()["error"]
    assert error["code"] == "invalid_input"
    assert "facts.csv" in error["message"]
    assert "--format" in error["hint"]
