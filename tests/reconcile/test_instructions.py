from tests.support.repos import make_repo

LINE = "`retry` in `net.py` makes 3 attempts.\n"
RETRY = "def retry(call):\n    for attempt in range(3):\n        call(attempt)\n"


async def test_a_stale_line_is_one_alert_until_it_is_corrected(new_brain):
    shop = await new_brain({"AGENTS.md": LINE, "net.py": RETRY})
    make_repo(shop.folder)
    assert (await shop.reconcile()).outcome == "unchanged"

    shop.save({"net.py": RETRY.replace("3", "5")})
    await shop.reconcile()
    [alert] = await shop.alerts()
    assert (alert.kind, alert.urgent) == ("stale_instruction", True)
    assert alert.message.startswith("AGENTS.md: ")

    shop.save({"AGENTS.md": "# Notes\n\n" + LINE})
    assert (await shop.reconcile()).outcome == "unchanged"
    shop.save({"AGENTS.md": LINE.replace("3", "5")})
    assert (await shop.reconcile()).alerts_closed == 1
