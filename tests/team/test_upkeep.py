"""What the docs promise of the server's own files and tools."""

from tests.support.ledgers import needs_server, sql

pytestmark = needs_server

KEPT, SECRET = "Deploys need a ticket.", "Deploys go through zanzibar."


async def test_a_purge_leaves_the_text_in_no_table_s_file(server, team):
    async def holds(word):
        await sql(server.url, "CHECKPOINT")
        files = (file for file in (server.data / "base").rglob("*") if file.is_file())
        return any(word in file.read_bytes() for file in files)

    ada = await team.join("ada", url=server.url)
    await ada.say(KEPT)
    secret = await ada.say(SECRET)
    await sql(server.url, "ANALYZE")
    assert await holds(b"zanzibar")
    assert "write-ahead log" in (await ada.do("forget", secret, purge=True))["note"]
    assert not await holds(b"zanzibar")
    assert await holds(b"ticket")


async def test_a_dump_restores_with_its_chain_and_refusals(server, team):
    ada = await team.join("ada", url=server.url)
    await ada.say(KEPT)
    await ada.do("forget", await ada.say(SECRET))
    server.run("pg_dump", "--format=custom", "--file=team.dump", server.url)
    await sql(server.url, "CREATE DATABASE restored")
    url = server.url.removesuffix("/postgres") + "/restored"
    server.run("pg_restore", "--single-transaction", "--no-owner", "--dbname", url, "team.dump")

    bob = await team.join("bob", url=url)
    assert set(await bob.recalls("deploys")) == {KEPT}
    assert (await bob.say(SECRET))["status"] == "rejected"
    assert (await bob.call("GET", "/v1/audit/verify"))["ok"]
