"""These fill the disk under Gardener's home. `test_full_disk.py` mounts it, and runs them."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.conversations import FACT, FILES, QUESTION, Talk, edit_charge, over_http
from tests.support.daemons import Garden, Shell, WordEmbedder, until
from tests.support.repos import make_repo, write

B = "/v1/brains/shop"
LATER = "Refunds need a second signature."


class Disk:
    def __init__(self, folder):
        self.home, self._ballast = folder / "home", folder / "ballast"

    def fill(self):
        with pytest.raises(OSError, match="No space"):
            self._ballast.write_bytes(bytes(shutil.disk_usage(self.home).total))

    def free(self):
        self._ballast.unlink(missing_ok=True)


@pytest.fixture
def disk():
    folder = Path(os.environ["SMALL_DISK"])
    assert shutil.disk_usage(folder).total < 2**25
    yield (disk := Disk(folder))
    disk.free()
    shutil.rmtree(disk.home)


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", FILES)


@pytest.fixture
async def garden(disk, repo):
    garden = await Garden(disk.home).start("[tending]\nmax_warm_brains = 1\n", WordEmbedder())
    await garden.add("shop", repo)
    await garden.remember("shop", FACT, "pay.py::charge")
    await garden.daemon.services.ledger.scrub()  # so that its log has no room left over
    yield garden
    await garden.stop()


async def refusal(response):
    response = await response
    return response.status_code, "is full" in response.json()["error"]["message"]


async def test_writes_are_refused_reads_go_on_and_room_ends_it(garden, disk, repo):
    await garden.supervisor("shop").compact()
    disk.fill()
    for path, body in (
        (f"{B}/memories", {"text": LATER}),
        (f"{B}/lease", {}),
        ("/v1/tokens", {"name": "lea"}),
        ("/v1/brains", {"name": "blog", "roots": [str(repo / "web")]}),
    ):
        assert await refusal(garden.operator.post(path, json=body)) == (507, True), path
    assert await refusal(garden.operator.get("/v1/backup")) == (507, True)
    assert (await garden.status("shop"))["state"] == "disk_full"
    assert await garden.finds("shop", "refund") == ["pay.py"]
    assert FACT in await Talk(garden, repo).ask()
    async with over_http(garden) as tools:
        assert FACT in await tools("recall", query=QUESTION)
        assert "is full" in await tools("remember", fails=True, text=LATER)

    edit_charge(repo)
    answer = await garden.recall("shop", QUESTION)
    assert (answer["up_to_date"], "is full" in answer["notes"][0]) == (False, True)
    assert [(hit["text"], hit["freshness"]) for hit in answer["hits"]] == [(FACT, "unknown")]
    assert await refusal(garden.operator.post(f"{B}/ingest")) == (507, True)

    disk.free()
    await garden.reaches("shop", "watching")
    assert await garden.finds("shop", "range(5)") == ["pay.py"]
    assert (await garden.remember("shop", LATER))["status"] == "active"
    assert (await garden.call("GET", "/v1/audit/verify"))["ok"]


async def test_a_cold_brain_opens_for_reading(garden, disk, repo, tmp_path):
    await garden.add("blog", write(tmp_path / "blog", {"post.md": "A post."}))
    await until(lambda: garden.supervisor("shop").live is None)
    disk.fill()
    assert await garden.finds("shop", "refund") == ["pay.py"]

    disk.free()
    edit_charge(repo)
    assert await garden.finds("shop", "range(5)") == ["pay.py"]


async def test_a_ledger_that_cannot_be_opened_names_the_disk_and_opens_later(garden, disk):
    await garden.daemon.services.ledger.close()
    disk.fill()
    assert await refusal(garden.operator.post(f"{B}/memories", json={"text": LATER})) == (507, True)
    assert await garden.finds("shop", "refund") == ["pay.py"]

    disk.free()
    assert (await garden.recall("shop", QUESTION, sources=["memory"]))["hits"][0]["text"] == FACT


@pytest.mark.parametrize("command", ["up", "serve"])
def test_a_daemon_that_has_no_room_to_start_says_so(disk, repo, command):
    shell = Shell(disk.home)
    disk.fill()
    assert "The disk is full" in shell(command, cwd=repo, status=2).stderr
