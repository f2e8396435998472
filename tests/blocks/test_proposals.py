import pytest

from brains.blocks.proposals import propose
from brains.blocks.store import propose_blocks
from brains.callers import Caller

BOT = Caller("bot")


@pytest.fixture
def ledger_location(tmp_path):
    return tmp_path / "ledger.db"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            "setup.py shop/__init__.py shop/main.py shop/api/a.py shop/db/b.py docs/a.md "
            "tests/api/a.py tests/db/b.py tests/ui/c.py tests/ui/d.py tests/ui/e.py",
            {
                "api": ("shop/api/",),
                "db": ("shop/db/",),
                "shop": ("shop/", "!shop/*/"),
                "tests": ("tests/",),
            },
        ),
        (
            "packages/ui/package.json packages/ui/src/a.ts packages/ui/x/b.ts apps/ui/main.ts",
            {"ui": ("apps/ui/",), "packages-ui": ("packages/ui/",)},
        ),
        (
            "src/main/java/org/shop/cart/A.java src/main/java/org/shop/pay/B.java",
            {"cart": ("src/main/java/org/shop/cart/",), "pay": ("src/main/java/org/shop/pay/",)},
        ),
        ("@types/a.ts .github/b.js [id]/c.ts", {"types": ("./@types/",), "id": ("[id]/",)}),
    ],
)
async def test_candidates_follow_the_packages(new_brain, files, expected):
    shop = await new_brain(dict.fromkeys(files.split(), ""))
    assert {each.name: each.paths for each in propose(shop.context().checkout, [])} == expected


async def test_a_purpose_comes_from_the_package_s_own_words(new_brain):
    shop = await new_brain(
        {
            "api/__init__.py": '# Copyright\n"""The HTTP\ninterface. It is thin.\n\nMore."""\n',
            "db/README.md": "Storage\n=======\n\nTables and\nqueries. More.\n",
            "db/a.go": "",
            "ui/a.ts": "",
        }
    )
    purposes = [each.purpose for each in propose(shop.context().checkout, [])]
    assert purposes == ["The HTTP interface.", "Tables and queries.", "The code in ui/"]


async def test_only_proposing_refreshes_candidates_and_it_spares_what_someone_wrote(new_brain):
    async def drawn():
        return {block.name: block.paths for block in (await shop.overview()).blocks}

    async def propose_again():
        await propose_blocks(shop.context(BOT))

    shop = await new_brain({"api/a.py": "", "db/b.py": "", "old/c.py": ""})
    await shop.draw("web", "api/")
    await propose_again()
    await shop.draw("db", "db/", "*.sql", ratify=False)
    shop.save({"old/c.py": None, "new/c.py": ""})
    await shop.reconcile()
    assert (await drawn()).keys() == {"web", "db", "old"}
    await propose_again()
    assert await drawn() == {"web": ("api/",), "db": ("db/", "*.sql"), "new": ("new/",)}
