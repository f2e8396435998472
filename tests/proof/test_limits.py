"""What lies past a limit is refused by name, and costs nothing else."""

import os

import pytest

from brains.readers.chunks import MAX_CHUNK_CHARS
from brains.recall.answer import MAX_PATHS, MAX_QUERY_CHARACTERS
from tests.support.repos import make_repo, write

FILES = "/v1/brains/shop/files"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", {"a.py": "alpha = 1\n"})


def bury(folder, names, text):
    """Writes `x.py` below so many folders, whatever the length of its path."""
    above = os.open(folder, os.O_RDONLY)
    for name in names:
        os.mkdir(name, dir_fd=above)
        outer, above = above, os.open(name, os.O_RDONLY, dir_fd=above)
        os.close(outer)
    with open(os.open("x.py", os.O_WRONLY | os.O_CREAT, dir_fd=above), "w") as file:
        file.write(text)
    os.close(above)


@pytest.mark.parametrize("backend", ["inotify", "watchfiles", "polling"])
async def test_folders_nest_as_deep_as_the_system_can_name_them(garden, repo, backend):
    await garden.start(f'[tending]\nbackend = "{backend}"\n')
    await garden.add("shop", repo)
    bury(repo, ["d"] * 300, "deep = 1\n")
    bury(repo, ["n" * 200] * 30, "buried = 1\n")

    assert await garden.finds("shop", "deep") == ["d/" * 300 + "x.py"]
    [failed] = (await garden.call("GET", FILES, state="failed"))["files"]
    assert failed["reason"] == "File name too long"
    write(repo, {"a.py": "beta = 1\n"})
    assert await garden.finds("shop", "beta") == ["a.py"]
    assert (await garden.status("shop"))["watcher"] == backend


async def test_a_line_may_be_as_long_as_its_file(garden, repo):
    await garden.start()
    await garden.add("shop", repo)
    write(
        repo,
        {
            "prose.md": "A sentence goes by. " * 25_000 + "At last comes the needle.",
            "word.txt": "x" * 500_000 + " thimble",
            "data.py": f"BLOB = '{'ab12' * 125_000}'\n\n\ndef bobbin():\n    return BLOB\n",
        },
    )
    for word, path in (("needle", "prose.md"), ("thimble", "word.txt"), ("bobbin", "data.py")):
        [hit] = (await garden.recall("shop", word))["hits"]
        assert (hit["path"], word in hit["text"]) == (path, True)
        assert len(hit["text"]) <= MAX_CHUNK_CHARS


@pytest.mark.parametrize("backend", ["inotify", "polling"])
async def test_too_many_files_stop_indexing_loudly_until_some_are_left_out(garden, repo, backend):
    await garden.start(f'[tending]\nbackend = "{backend}"\n[limits]\nmax_files = 5\n')
    await garden.add("shop", repo)
    write(repo, {f"data/{number}.txt": "alpha" for number in range(10)})

    answer = await garden.recall("shop", "alpha")
    assert not answer["up_to_date"]
    assert "raise [limits] max_files" in answer["notes"][0]
    assert [hit["path"] for hit in answer["hits"]] == ["a.py"]
    assert (await garden.status("shop"))["state"] == "degraded"

    write(repo, {".gardenerignore": "data/\n", "a.py": "beta = 1\n"})
    await garden.call("POST", "/v1/brains/shop/ingest")
    assert await garden.finds("shop", "beta") == ["a.py"]
    assert (await garden.reaches("shop", "watching"))["watcher"] == backend


async def test_the_longest_query_is_answered_and_a_longer_one_refused(garden, repo):
    await garden.start()
    await garden.add("shop", repo)
    longest = " ".join(["alpha", *(f"w{number}" for number in range(5000))])[:MAX_QUERY_CHARACTERS]
    assert (await garden.recall("shop", longest))["hits"][0]["path"] == "a.py"
    refused = await garden.agent.post("/v1/brains/shop/recall", json={"query": f"{longest}x"})
    assert refused.status_code == 413
    assert "20,000 characters" in refused.json()["error"]["message"]


async def test_a_search_is_narrowed_by_so_many_paths_and_no_more(garden, repo):
    await garden.start()
    await garden.add("shop", repo)
    most = [*(f"p{number}/*" for number in range(MAX_PATHS - 1)), "*.py"]
    assert (await garden.recall("shop", "alpha", paths=most))["hits"][0]["path"] == "a.py"
    for paths in ([*most, "b"], ["*a" * 3000]):
        asked = {"query": "alpha", "paths": paths}
        refused = await garden.agent.post("/v1/brains/shop/recall", json=asked)
        assert (refused.status_code, "at most 100 paths" in refused.text) == (413, True)


@pytest.mark.parametrize("declared", [True, False])
async def test_the_limit_on_a_request_holds_for_mcp_too(garden, declared):
    async def stream():
        for _ in range(20):
            yield b" " * 65536

    await garden.start()
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    content = b" " * (20 * 65536) if declared else stream()
    refused = await garden.agent.post("/mcp", content=content, headers=headers)
    assert refused.status_code == 413
    assert "max_request_bytes" in refused.json()["error"]["hint"]
