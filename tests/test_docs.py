"""The manual's links lead somewhere, and its examples do what it shows."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from gardener.server.metrics import ALERT_KINDS
from tests.support.repos import make_repo

TOP = Path(__file__).parents[1]
README = TOP / "README.md"
PAGES = [README, *sorted((TOP / "docs").glob("*.md"))]
MEMORY_ID = re.compile(r"\bm_\w{10}")
CLIENT = {"client.py": "def retries():\n    return 3\n"}


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def links(page):
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, heading = link.partition("#")
        yield (page.parent / path).resolve() if path else page, heading


def headings(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def example(page, heading, language):
    return re.search(rf"(?s)# {heading}\n.*?```{language}\n(.*?)```", page.read_text())[1]


def first_column(page, heading):
    """The names in backticks that the tables of a section have rows for."""
    section = prose(page).partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\| (.*?) \|", section))))


def test_every_link_leads_somewhere():
    found = [(page.name, *link) for page in PAGES for link in links(page)]
    assert ("README.md", TOP / "docs/service.md", "the-system-unit") in found
    assert [
        (name, target.name, heading)
        for name, target, heading in found
        if not target.exists() or (heading and heading not in headings(target))
    ] == []


def test_the_readme_leads_to_every_page():
    assert {target for target, _ in links(README)} >= set(PAGES[1:])


def test_every_page_that_the_product_names_is_there():
    folders = ("brains", "gardener", "systemd", "config")
    files = [file for folder in folders for file in (TOP / folder).rglob("*") if file.is_file()]
    texts = (file.read_bytes() for file in files if file.suffix != ".pyc")
    named = {name for text in texts for name in re.findall(rb"see (docs/[\w-]+\.md)", text)}
    assert b"docs/service.md" in named
    assert [name for name in named if not (TOP / name.decode()).exists()] == []


def test_every_tool_is_listed():
    tools = json.loads((TOP / "gardener/clients/mcp_tools.json").read_text())["tools"]
    assert first_column(TOP / "docs/agents.md", "Tools") == {tool["name"] for tool in tools}


def test_every_kind_of_alert_is_listed():
    assert first_column(TOP / "docs/reconcile.md", "Alerts") | {"other"} == set(ALERT_KINDS)


def test_the_readme_shows_what_its_commands_print(shell, tmp_path):
    repo = make_repo(tmp_path / "shop", CLIENT | {"CLAUDE.md": "`retries` returns 3.\n"})
    shell("up", cwd=repo)
    steps = example(README, "When the code changes", "console").split("$ ")[1:]
    environment = shell.environment | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GARDENER_TOKEN": (shell.home.tokens / "operator").read_text(),  # as at a terminal
    }
    compared = 0
    for command, _, shown in (step.partition("\n") for step in steps):
        printed = subprocess.check_output(command, shell=True, cwd=repo, env=environment, text=True)
        if shown:
            assert MEMORY_ID.sub("ID", printed).strip() == MEMORY_ID.sub("ID", shown).strip()
            compared += 1
    assert compared == 2


def test_the_library_example_runs(tmp_path):
    repo = make_repo(tmp_path / "shop", CLIENT)
    program = example(TOP / "docs/library.md", "The library", "python")
    command = [sys.executable, "-c", program, repo, tmp_path / "state"]
    printed = subprocess.check_output(command, text=True)
    assert sorted(printed.splitlines()) == ["code client.py", "memory fresh"]
