"""Daemons of several machines on one ledger."""

from datetime import UTC, datetime, timedelta

from tests.support.daemons import until
from tests.support.ledgers import needs_server, sql
from tests.support.memories import FETCH, OTHER
from tests.support.repos import commit, git, write

pytestmark = needs_server

DEPLOYS, RETRIES = "Deploys need a ticket.", "Fetching retries 3 times."
MORE_RETRIES = FETCH.replace("3", "5") + OTHER


async def stale_alerts(member):
    await member.call("POST", "/v1/brains/shop/reconcile")
    alerts = await member.alerts("shop")
    return [alert["subject"] for alert in alerts if alert["kind"] == "stale_memory"]


async def test_the_next_read_everywhere_sees_a_write_and_a_withdrawal(team):
    ada, bob = await team.join("ada"), await team.join("bob")
    texts = [DEPLOYS, "Deploys are announced in chat.", "Deploys run from the release branch."]
    assert await bob.recalls("deploys") == {}
    _, forgotten, doubted = [await ada.say(text) for text in texts]
    assert set(await bob.recalls("deploys")) == set(texts)

    await ada.do("forget", forgotten)
    assert set(await bob.recalls("deploys")) == {texts[0], texts[2]}
    assert (await bob.say(texts[1]))["status"] == "rejected"

    for member, client in ((ada, ada.agent), (bob, bob.agent), (bob, None)):
        doubted = await member.do("feedback", doubted, client, helpful=False)
    assert doubted["status"] == "quarantined"
    assert set(await ada.recalls("deploys")) == {DEPLOYS}


async def test_a_daemon_loads_the_teams_memories_before_it_is_asked(team):
    await (await team.join("ada")).say(DEPLOYS)
    bob = team.machine("bob")
    await bob.start(f'[ledger]\nurl = "{team.url}"\n')
    await until(lambda: bob.daemon.services.replica.unembedded == 1)


async def test_clones_find_one_project_and_namesakes_do_not(team):
    ada = await team.join("ada")
    bob = await team.join("bob", remote="https://bob@git.example.org/acme/shop")
    eve = await team.join("eve", remote="https://git.example.org/other/shop.git")
    await ada.say(DEPLOYS)
    projects = [(await each.status("shop"))["project"] for each in (ada, bob, eve)]
    assert projects == ["shop", "shop", "shop-2"]
    assert [set(await each.recalls("deploys")) for each in (bob, eve)] == [{DEPLOYS}, set()]

    await eve.call("PATCH", "/v1/brains/shop", {"project": "shop"})
    await bob.call("PATCH", "/v1/brains/shop", {"project": "experiment"})
    assert [set(await each.recalls("deploys")) for each in (bob, eve)] == [set(), {DEPLOYS}]

    await eve.call("DELETE", "/v1/brains/shop")
    assert set(await ada.recalls("deploys")) == {DEPLOYS}
    assert await sql(team.url, "SELECT count(*) FROM brains WHERE name = 'shop'") == [(2,)]


async def test_a_teammates_branch_flags_nothing_on_mine(team):
    ada, bob = await team.join("ada"), await team.join("bob")
    memory = await ada.say(RETRIES, "net.py::fetch")
    git(bob.clone, "switch", "-q", "-c", "patient")
    commit(bob.clone, {"net.py": MORE_RETRIES, "wait.py": "def pause():\n    sleep(9)\n"})
    pauses = await bob.say("Each pause lasts 9 seconds.", "wait.py::pause")
    assert await bob.recalls("retries") == {RETRIES: "changed"}
    assert await stale_alerts(bob) == [memory["id"]]
    assert await ada.recalls("retries") == {RETRIES: "fresh"}
    assert await stale_alerts(ada) == []
    seen = await ada.call("GET", f"/v1/brains/shop/memories/{pauses['id']}")
    assert (seen["freshness"], seen["anchors"][0]["other_branch"]) == ("missing", True)

    await bob.do("verify", memory, bob.agent)
    assert await ada.recalls("retries") == await bob.recalls("retries") == {RETRIES: "fresh"}
    assert await stale_alerts(ada) == await stale_alerts(bob) == []


async def test_a_teammates_uncommitted_work_flags_nothing_on_mine(team):
    ada, bob = await team.join("ada"), await team.join("bob")
    write(bob.clone, {"net.py": MORE_RETRIES})
    memory = await bob.say("Fetching retries 5 times.", "net.py::fetch")
    seen = await ada.call("GET", f"/v1/brains/shop/memories/{memory['id']}")
    assert (seen["freshness"], seen["anchors"][0]["other_branch"]) == ("changed", True)
    assert await stale_alerts(ada) == []


async def test_a_teammates_correction_reaches_me_with_their_code(team):
    ada, bob = await team.join("ada"), await team.join("bob")
    memory, corrected = await ada.say(RETRIES, "net.py::fetch"), RETRIES.replace("3", "5")
    commit(bob.clone, {"net.py": MORE_RETRIES})
    await bob.do("correct", memory, bob.agent, text=corrected)
    assert await bob.recalls("retries") == {corrected: "fresh"}
    assert await ada.recalls("retries") == {RETRIES: "fresh"}
    git(ada.clone, "pull", "-q", "--ff-only", bob.clone, "main")
    assert await ada.recalls("retries") == {corrected: "fresh"}


async def test_identities_of_one_name_on_two_machines_are_two(team):
    ada, bob = await team.join("ada"), await team.join("bob")
    await ada.say("Deploys are rehearsed in my sandbox.", scope="private")
    memory = await ada.say(DEPLOYS)
    waiting = await ada.say("Deploys never happen on Fridays.", kind="constraint")
    assert (memory["author"], waiting["status"]) == ("agent@ada", "pending")
    assert len(await ada.recalls("deploys")) == 2
    assert set(await bob.recalls("deploys")) == {DEPLOYS}
    shown = [
        await each.agent.get(f"/v1/brains/shop/memories/{waiting['id']}") for each in (ada, bob)
    ]
    assert [each.status_code for each in shown] == [200, 404]

    repeats = [(await each.say(DEPLOYS))["authority"] for each in (ada, bob, bob)]
    assert repeats == [3, 4, 4]
    token = (await bob.call("POST", "/v1/tokens", {"name": "claude"}))["token"]
    await bob.remember("shop", DEPLOYS, client=await bob.client(token))
    await ada.do("pin", memory)
    await bob.do("pin", memory, pinned=False)
    history = await ada.call("GET", f"/v1/brains/shop/memories/{memory['id']}/history")
    actors = ["agent@ada", "agent@bob", "claude@bob", "operator@ada", "operator@bob"]
    assert [event["actor"] for event in history["events"]] == actors

    await ada.call("POST", "/v1/brains/shop/lease", {})
    refused = await bob.operator.post("/v1/brains/shop/lease", json={})
    assert "operator@ada holds the lease" in refused.json()["error"]["message"]


async def test_machines_with_one_login_get_names_of_their_own_and_keep_them(team):
    one, two = await team.join("one", named=False), await team.join("two", named=False)
    first, second = await one.say(DEPLOYS), await two.say("Builds are cached.")
    assert first["author"] != second["author"]
    await one.stop()
    await one.start()
    assert (await one.say("Logs are kept a week."))["author"] == first["author"]


async def test_curation_runs_on_one_daemon_at_a_time(team):
    ada, bob = await team.join("ada"), await team.join("bob")
    soon = datetime.now(UTC) + timedelta(hours=1)
    await ada.say("Deploys are frozen.", valid_until=soon.isoformat())
    curate = bob.daemon.curator.curate
    async with ada.daemon.services.ledger.turn():
        assert (await curate(soon)).archived == 0
    await bob.daemon.curate()
    assert (await curate(soon)).archived == 1


async def test_a_daemon_older_than_the_schema_says_so_and_writes_nothing(team):
    ada = await team.join("ada")
    await ada.say(RETRIES)
    await sql(team.url, "UPDATE schema_version SET version_num = '9999'")
    before = await sql(team.url, "SELECT sequence FROM head")
    for member in (ada, await team.join("bob")):  # one that was running, and one that starts
        answer = await member.recall("shop", "retries")
        assert [hit["source"] for hit in answer["hits"]] == ["code"]
        assert any("schema 9999" in note for note in answer["notes"])
        assert any("Upgrade" in note for note in (await member.status("shop"))["notes"])
        refused = await member.agent.post("/v1/brains/shop/memories", json={"text": DEPLOYS})
        assert refused.status_code == 503
        assert "schema 9999" in refused.json()["error"]["message"]
    assert await sql(team.url, "SELECT sequence FROM head") == before
