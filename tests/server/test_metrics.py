import asyncio
import re
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from brains.alerts import raise_alert
from gardener.server import metrics
from tests.support.daemons import until
from tests.support.repos import write

TOP = Path(__file__).parents[2]


@pytest.fixture
def shop(tmp_path):
    return write(tmp_path / "shop", {"net.py": "def fetch():\n    return 3\n"})


async def scrape(garden, **labels):
    """The values of the series that have these labels, by their name and their other labels."""
    response = await garden.agent.get("/metrics", headers={"Authorization": ""})
    assert response.status_code == 200
    return {
        " ".join([each.name, *(v for k, v in each.labels.items() if k not in labels)]): each.value
        for family in text_string_to_metric_families(response.text)
        for each in family.samples
        if labels.items() <= each.labels.items()
    }


async def test_series_start_at_zero_and_leave_with_their_brain(garden, shop):
    await garden.start()
    await garden.add("shop", shop, enabled=False)
    found = await scrape(garden, brain="shop")
    assert set(found.values()) == {0}
    assert {"gardener_ticks_total error events", "gardener_reconciles_total conflict"} <= set(found)
    assert {f"gardener_alerts_open {kind}" for kind in metrics.ALERT_KINDS} <= set(found)
    await garden.call("DELETE", "/v1/brains/shop")
    assert await scrape(garden, brain="shop") == {}


async def test_they_follow_what_happens(garden, shop):
    await garden.start()
    await garden.add("shop", shop)
    await garden.remember("shop", "The fetch function gives three.", "net.py::fetch")
    write(shop, {"net.py": "def fetch():\n    return 5\n"})
    await garden.recall("shop", "fetch")
    await garden.call("POST", "/v1/brains/shop/reconcile")
    expected = {
        "gardener_watcher_armed": 1,
        "gardener_files_parsed_total": 2,
        "gardener_recall_duration_seconds_count": 1,
        "gardener_memories changed": 1,
        "gardener_memories fresh": 0,
        "gardener_memory_support refuted": 1,
        "gardener_memory_support supported": 0,
        "gardener_alerts_open stale_memory": 1,
        "gardener_reconciles_total applied": 1,
    }
    found = await scrape(garden, brain="shop")
    assert {name: found[name] for name in expected} == expected


async def test_they_show_the_backlogs_age_and_who_clears_it(garden, shop):
    await garden.start()
    await garden.add("shop", shop)
    memory = await garden.remember("shop", "It gives three.", "net.py::fetch", client=garden.agent)
    write(shop, {"net.py": "def get():\n    pass\n"})
    began = time.time()
    await garden.call("POST", "/v1/brains/shop/reconcile")
    oldest = "gardener_oldest_stale_memory_timestamp_seconds shop"
    assert began - 1 <= (await scrape(garden))[oldest] <= time.time()

    review = await garden.call("POST", "/v1/brains/shop/reviews", {})
    verdict = {"id": memory["id"], "verdict": "false", "evidence": ["net.py:1"]}
    await garden.call("POST", f"/v1/brains/shop/reviews/{review['id']}", {"verdicts": [verdict]})
    for _ in range(2):
        found = await scrape(garden)
        decisions = {name: n for name, n in found.items() if "decisions" in name and n}
        assert decisions == {"gardener_memory_decisions_total retire reviewer": 1}
        assert found[oldest] == 0


async def test_they_show_since_when_a_memory_has_been_touched(garden, shop):
    async def since():
        await garden.call("POST", "/v1/brains/shop/reconcile")
        return (await scrape(garden))["gardener_oldest_touched_memory_timestamp_seconds shop"]

    write(shop, {"pay.py": "def charge():\n    pass\n"})
    await garden.start()
    await garden.add("shop", shop)
    memory = await garden.remember("shop", "Charging is safe to repeat.", "pay.py::charge")
    assert await since() == 0
    began = time.time()
    write(shop, {"pay.py": "def charge():\n    audit()\n"})
    assert began <= (first := await since()) <= time.time()
    write(shop, {"pay.py": "def charge():\n    report()\n"})
    assert await since() == first
    await garden.call("POST", f"/v1/brains/shop/memories/{memory['id']}/verify")
    assert await since() == 0


async def test_a_scrape_warms_no_brain(garden, shop, tmp_path):
    await garden.start("[tending]\nmax_warm_brains = 1\n")
    await garden.add("shop", shop)
    await garden.add("blog", write(tmp_path / "blog", {"a.md": "# A\n"}))
    await garden.reaches("shop", "cold")
    found = await scrape(garden)
    assert (found["gardener_brain_warm shop"], found["gardener_brain_warm blog"]) == (0, 1)
    assert "gardener_memories blog fresh" in found
    assert "gardener_memories shop fresh" not in found
    assert garden.supervisor("shop").live is None


async def test_an_alert_of_an_unknown_kind_adds_no_series(garden, shop):
    await garden.start()
    await garden.add("shop", shop, enabled=False)
    before = await scrape(garden, brain="shop")
    brain_id = garden.supervisor("shop").project.known.brain_id
    await raise_alert(garden.daemon.services.ledger, brain_id, "of_a_later_version", "x", "Look.")
    assert await scrape(garden, brain="shop") == before | {"gardener_alerts_open other": 1}


async def test_a_damaged_ledger_costs_only_its_own_series(garden, shop):
    garden.home.create()
    garden.home.ledger.write_text("not a database " * 100)
    await garden.start()
    await garden.add("shop", shop)
    found = await scrape(garden)
    assert (found["gardener_ledger_up"], found["gardener_watcher_armed shop"]) == (0, 1)
    assert "gardener_alerts_open shop settings" not in found


async def test_a_silent_ledger_holds_up_no_scrape_and_is_asked_once(garden, monkeypatch):
    await garden.start()
    asked, answering = [], asyncio.Event()

    async def counts(ledger, brain_ids):
        asked.append(brain_ids)
        await answering.wait()
        return {}

    monkeypatch.setattr(metrics, "count_alerts", counts)
    monkeypatch.setattr(metrics, "LEDGER_TIMEOUT_S", 0.05)
    assert [(await scrape(garden))["gardener_ledger_up"] for _ in range(3)] == [0, 0, 0]
    assert len(asked) == 1
    answering.set()

    async def up():
        return (await scrape(garden))["gardener_ledger_up"]

    await until(up)


async def test_the_rules_the_dashboard_and_the_reference_name_what_is_served(garden, shop):
    await garden.start()
    await garden.add("shop", shop)
    await garden.daemon.backups.check_chain()

    def names(text):
        found = re.findall(r"\bgardener_\w+", text)
        return {re.sub("_(bucket|count|sum)$", "", name) for name in found}

    served = names(" ".join(await scrape(garden)))
    for file in ("alerts.yml", "dashboard.json"):
        assert set() < names((TOP / "config" / file).read_text()) <= served
    assert names((TOP / "docs/monitoring.md").read_text()) == served
