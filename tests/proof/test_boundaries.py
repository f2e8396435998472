"""What a watched repository, and the names and text in it, cannot make Gardener do."""

import json
import os
import socket
import stat
import sysconfig
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prometheus_client.parser import text_string_to_metric_families

from brains.index import embedder
from tests.support.conversations import FACT, FILES, Talk, edit_charge
from tests.support.daemons import Garden, WordEmbedder
from tests.support.repos import commit, git, make_repo, write

RULE = "`charge()` in `pay.py` tries the gateway 3 times.\n"
B = "/v1/brains/shop"

# Every setting by which git runs a program while it reads, and some by which it does otherwise.
PROGRAMS = [
    *("core.fsmonitor", "core.pager", "core.editor", "core.askPass", "core.sshCommand"),
    *("core.gitProxy", "core.alternateRefsCommand", "credential.helper", "gpg.program"),
    *("filter.spy.clean", "filter.spy.smudge", "filter.spy.process", "merge.spy.driver"),
    *("diff.external", "diff.spy.command", "diff.spy.textconv", "remote.origin.uploadpack"),
    *("pager.log", "pager.blame", "pager.config", "pager.ls-files", "pager.rev-parse"),
]
SWITCHES = {
    "log.showSignature": "true",
    "format.pretty": "%G?",
    "core.repositoryFormatVersion": "1",
    "extensions.partialClone": "origin",
    "remote.origin.promisor": "true",
    "protocol.allow": "always",
}


def booby_trap(repo, marker):
    spy = write(repo / ".git", {"spy": f'#!/bin/sh\necho "$@" >> {marker}\nexit 1\n'}) / "spy"
    spy.chmod(0o755)
    (repo / ".git/hooks").mkdir(exist_ok=True)
    for hook in ("post-index-change", "reference-transaction", "pre-auto-gc"):
        (repo / ".git/hooks" / hook).symlink_to(spy)
    settings = dict.fromkeys(PROGRAMS, spy) | SWITCHES | {"remote.origin.url": repo / "absent"}
    for name, value in settings.items():
        git(repo, "config", name, value)


def sign_the_last_commit(repo):
    """Git would ask its `gpg.program` about such a commit."""
    headers, _, message = git(repo, "cat-file", "commit", "HEAD").partition("\n\n")
    signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n \n -----END PGP SIGNATURE-----"
    write(repo / ".git", {"signed": f"{headers}\n{signature}\n\n{message}\n"})
    signed = git(repo, "hash-object", "-w", "-t", "commit", ".git/signed")
    git(repo, "update-ref", "HEAD", signed)
    return signed


async def test_gits_configuration_cannot_make_it_run_a_program(garden, tmp_path):
    files = {"AGENTS.md": f"{RULE}Start at `web/views.py`.\n", ".gitattributes": "* filter=spy"}
    repo, marker = make_repo(tmp_path / "shop", FILES | files), tmp_path / "ran"
    await garden.start()
    await garden.add("shop", repo)
    memory = await garden.remember("shop", FACT, "pay.py::charge")
    await garden.stop()
    edit_charge(repo)
    git(repo, "mv", "web/views.py", "web/pages.py")
    commit(repo, {".gitattributes": "* filter=spy diff=spy merge=spy"}, "Try harder")
    culprit = sign_the_last_commit(repo)
    absent = git(repo, "rev-parse", "HEAD~:.gitattributes")  # which a partial clone would fetch
    (repo / ".git/objects" / absent[:2] / absent[2:]).unlink()
    booby_trap(repo, marker)
    os.utime(repo / "pay.py")  # so that git would refresh its index

    await garden.start()
    await garden.add("again", repo)
    await garden.remember("shop", "Refunds go through the gateway.", "pay.py::refund")
    shown = await garden.call("GET", f"{B}/memories/{memory['id']}")
    assert shown["anchors"][0]["commit"] == culprit
    await garden.call("POST", f"{B}/reconcile")
    kinds = sorted(alert["kind"] for alert in await garden.alerts("shop"))
    assert kinds.count("stale_instruction") >= 2
    await garden.daemon.patrol()
    assert not marker.exists(), marker.read_text()

    with suppress(AssertionError):  # whether git survives its failing filter is a race
        git(repo, "status")
    assert marker.exists()  # the trap does work


def test_run_inside_a_repository_it_imports_none_of_it_and_keeps_its_state_private(shell, tmp_path):
    marker = tmp_path / "ran"
    trap = f"open({str(marker)!r}, 'a').write(__name__)\n"
    names = ["sitecustomize", "json", "pickle", "numpy", "brains/__init__", "gardener/__init__"]
    odd = "odd\x1b]0;title\x07\n{}.py"
    files = {f"{name}.py": trap for name in names} | {"AGENTS.md": RULE, odd: b"\0"}
    repo = make_repo(tmp_path / "shop", FILES | files)
    shell.forked = False
    shell.command = [f"{sysconfig.get_path('scripts')}/gardener"]
    shell.environment["GARDENER_SERVER__LOG_LEVEL"] = "debug"
    umask = os.umask(0)
    try:
        shell("up", cwd=repo)
        shell("remember", FACT, cwd=repo)
        listed = shell("files", cwd=repo).stdout
        shell("check", cwd=repo)
    finally:
        os.umask(umask)

    assert not marker.exists()
    assert r"odd\x1b]0;title\x07\n{}.py" in listed
    home = shell.home
    assert all(json.loads(line)["event"] for line in home.log.read_text().splitlines())
    state = {home.data, *home.data.rglob("*")}
    assert {home.ledger, home.log, home.indexes / "shop/index.db"} < state
    assert [each for each in state if stat.S_IMODE(each.stat().st_mode) & 0o077] == []


async def test_nothing_that_a_link_leads_to_is_read(garden, tmp_path):
    """Opening a pipe that nobody writes would never end."""
    outside = write(tmp_path / "outside", {"secret.py": "trespass = 1\n", "CLAUDE.md": RULE})
    os.mkfifo(outside / "pipe")
    repo = make_repo(tmp_path / "shop", FILES | {"AGENTS.md": RULE})
    for name in (".gardenerignore", ".gardener-accepted.toml", "CLAUDE.md", "web/.gitignore"):
        (repo / name).symlink_to(outside / "pipe")
    (repo / "folder").symlink_to(outside)
    edit_charge(repo)
    await garden.start()
    await garden.add("shop", repo, instructions=["*.md", "../outside/*"])

    assert await garden.finds("shop", "trespass") == []
    assert (await garden.recall("shop", "trespass", paths=["../outside", "folder"]))["hits"] == []
    for ref in ("folder/secret.py", "../outside/secret.py", f"{outside}/secret.py", "CLAUDE.md"):
        refused = await garden.agent.post(f"{B}/memories", json={"text": FACT, "anchors": [ref]})
        assert refused.status_code == 422
    await Talk(garden, repo).use("Edit", "folder/pipe")
    await garden.call("POST", f"{B}/reconcile")
    assert [alert["subject"][:9] for alert in await garden.alerts("shop")][:1] == ["AGENTS.md"]


async def test_its_own_files_are_never_indexed_though_its_home_is_the_root(tmp_path):
    repo = make_repo(tmp_path / "shop", FILES)
    garden = await Garden(repo).start()
    try:
        await garden.add("shop", repo)
        await garden.remember("shop", FACT)
        await Talk(garden, repo).ask()
        await garden.daemon.backups.back_up_if_due()
        files = (await garden.call("GET", f"{B}/files"))["files"]
        assert [file["path"] for file in files] == sorted(FILES)
    finally:
        await garden.stop()


async def test_names_stay_text_in_sql_and_in_metrics(garden, tmp_path):
    odd = 'x\'); DROP TABLE files; -- "%s" ?1 {0} \\'
    repo = make_repo(tmp_path / odd, {f"{odd}.py": "def sow():\n    return 7\n", "b.py": "b = 2"})
    await garden.start()
    await garden.add("shop", repo, project=odd)
    memory = await garden.remember("shop", f"Sowing returns 7 in {odd}", f"{odd}.py::sow")
    commit(repo, {f"{odd}.py": "def sow():\n    return 8\n"}, odd)
    await garden.call("POST", f"{B}/reconcile")
    await garden.stop()
    await garden.start()

    hits = (await garden.recall("shop", f"sow {odd}"))["hits"]
    assert {hit["path"] or hit["id"] for hit in hits} == {f"{odd}.py", memory["id"]}
    assert (await garden.status("shop"))["project"] == odd
    assert len(await garden.alerts("shop")) == 1
    metrics = (await garden.agent.get("/metrics")).text
    assert "DROP" not in metrics
    assert "gardener_alerts_open" in {each.name for each in text_string_to_metric_families(metrics)}


async def test_the_daemon_connects_to_nothing(garden, tmp_path, monkeypatch):
    reached, connect = set(), socket.socket.connect

    def noting(self, address):
        reached.add(address[:2])
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", noting)
    await garden.start(embedder=WordEmbedder())
    await garden.add("shop", repo := make_repo(tmp_path / "shop", FILES))
    await garden.remember("shop", FACT, "pay.py::charge")
    assert FACT in await Talk(garden, repo).ask()
    await garden.call("POST", f"{B}/reconcile")
    await garden.daemon.patrol()
    assert reached == {("127.0.0.1", garden.agent.base_url.port)}  # by this test's own client


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the model hub, whose every file is cut short. Gives the requests it got."""
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, self.headers["User-Agent"]))
            self.send_response(200)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", f'"{len(self.path)}"')
            self.send_header("Content-Length", "1")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{")

    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGINGFACE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("AI_AGENT", "some-agent")  # which the client's telemetry would report
        threading.Thread(target=server.serve_forever).start()
        yield requests
        server.shutdown()


def test_the_hub_is_asked_for_the_model_once_and_told_nothing(hub, monkeypatch):
    loaded = []
    monkeypatch.setattr(embedder.OnnxEmbedder, "_load", lambda _, folder: loaded.append(folder))
    embedder.OnnxEmbedder("some/model")
    files = ("tokenizer.json", "onnx/model_quantized.onnx")
    assert {path for path, _ in hub} == {f"/some/model/resolve/main/{file}" for file in files}
    assert all("agent/" not in agent for _, agent in hub)

    hub.clear()
    embedder.OnnxEmbedder("some/model")
    assert (hub, loaded[1]) == ([], loaded[0])
