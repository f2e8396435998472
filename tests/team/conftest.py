import pytest

from tests.support.daemons import Garden
from tests.support.ledgers import postgres_database
from tests.support.memories import FETCH, OTHER
from tests.support.postgres import server  # noqa: F401
from tests.support.repos import git, make_repo


class Member(Garden):
    """A developer's machine: a daemon, and a clone that it knows as the brain `shop`."""

    def __init__(self, folder):
        super().__init__(folder / "home")
        self.clone = folder / "shop"

    async def say(self, text, *anchors, **options):
        return await self.remember("shop", text, *anchors, client=self.agent, **options)

    async def do(self, verb, memory, client=None, **body):
        path = f"/v1/brains/shop/memories/{memory['id']}/{verb}"
        return await self.call("POST", path, body, client)

    async def recalls(self, query, brain="shop"):
        """Each memory's text and freshness, as this machine's agent is given them."""
        answer = await self.recall(brain, query, self.agent, sources=["memory"])
        assert not any("unavailable" in note for note in answer["notes"]), answer["notes"]
        return {hit["text"]: hit["freshness"] for hit in answer["hits"]}


class Team:
    def __init__(self, folder, url):
        self.url = url
        self.origin = make_repo(folder / "origin", {"net.py": FETCH + OTHER})
        self.members = []
        self._folder = folder

    def machine(self, name, remote="git@git.example.org:acme/shop.git"):
        member = Member(self._folder / name)
        git(self._folder, "clone", "-q", self.origin, member.clone)
        git(member.clone, "remote", "set-url", "origin", remote)
        self.members.append(member)
        return member

    async def join(self, name, *, named=True, url=None, **clone):
        member = self.machine(name, **clone)
        settings = f'[ledger]\nurl = "{url or self.url}"\n' + (f'member = "{name}"\n' * named)
        await member.start(settings)
        await member.add("shop", member.clone)
        return member


@pytest.fixture
async def team(tmp_path):
    async with postgres_database() as url:
        team = Team(tmp_path, url)
        yield team
        for member in reversed(team.members):
            await member.stop()
