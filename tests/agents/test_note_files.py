from tests.support.repos import write


async def test_a_note_is_injected_and_retracted_as_any_memory(shop, talk):
    bank = "memory-bank/billing.md"
    notes = "# Billing\n- Refunds wait `REFUND_DAYS` = 14 days.\n- Invoices go out on Mondays.\n"
    write(shop, {"terms.py": "REFUND_DAYS = 14\n", bank: notes})
    given = await talk.ask("How many days do refunds wait, and when do invoices go out?")
    assert "14 days" in given
    assert "Mondays" in given

    write(shop, {"terms.py": "REFUND_DAYS = 30\n"})
    assert "REFUND_DAYS is now 30" in await talk.ask("Go on.")
    write(shop, {bank: notes.replace("- Invoices go out on Mondays.\n", "")})
    told = await talk.ask("Go on.")
    assert "Retracted" in told
    assert "REFUND_DAYS" not in told


async def test_a_folder_of_the_settings_is_recalled_with_its_file(garden, shop, tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("vault"), {"office.md": "The zebra printer jams."})
    await garden.call("PATCH", "/v1/brains/shop", {"notes": [str(folder)]})
    body = {"query": "zebra printer", "sources": ["memory"]}
    [hit] = (await garden.call("POST", "/v1/brains/shop/recall", body))["hits"]
    assert hit["file"] == {"path": str(folder / "office.md"), "line": 1}
