from tests.support.repos import write

B = "/v1/brains/shop"


async def test_an_alert_is_listed_acknowledged_and_stays_so_after_a_restart(garden, tmp_path):
    tree = write(tmp_path / "shop", {"a.py": "def limit():\n    return 30\n"})
    await garden.start()
    await garden.add("shop", tree)
    memory = await garden.remember("shop", "The limit is 30.", "a.py::limit")
    write(tree, {"a.py": "def limit():\n    return 50\n"})
    await garden.call("POST", f"{B}/reconcile")
    [alert] = await garden.alerts("shop")
    assert (alert["subject"], alert["count"], alert["urgent"]) == (memory["id"], 1, True)

    body = {"ids": [alert["id"]]}
    assert (await garden.agent.post(f"{B}/alerts/ack", json=body)).status_code == 403
    outdated = body | {"counts": {alert["id"]: 0}}
    assert (await garden.operator.post(f"{B}/alerts/ack", json=outdated)).status_code == 409
    shown = body | {"counts": {alert["id"]: 1}}
    assert (await garden.call("POST", f"{B}/alerts/ack", shown))["alerts"] == []
    reopened = await garden.call("POST", f"{B}/alerts/ack", body | {"acknowledged": False})
    assert reopened["alerts"] == [alert]
    assert (await garden.call("POST", f"{B}/alerts/ack", body))["alerts"] == []

    await garden.stop()
    await garden.start()
    assert (await garden.call("POST", f"{B}/reconcile"))["outcome"] == "unchanged"
    assert (await garden.status("shop"))["open_alerts"] == 0
    kept = await garden.call("GET", f"{B}/alerts", acknowledged=True)
    assert kept == {"alerts": [alert | {"acknowledged": True}], "total": 1, "dropped": 0}
