"""The manual's links lead somewhere, and its examples do what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.repos import make_repo

TOP = Path(__file__).parents[1]
README = TOP / "README.md"
PAGES = [README, *sorted((TOP / "docs").glob("*.md"))]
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


def example(page, language):
    return re.search(rf"(?s)```{language}\n(.*?)```", page.read_text())[1]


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


def test_the_readme_shows_what_its_commands_print(shell, tmp_path):
    repo = make_repo(tmp_path / "shop", CLIENT)
    shell("up", cwd=repo)
    lines = example(README, "console").splitlines()
    environment = shell.environment | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GARDENER_TOKEN": (shell.home.tokens / "operator").read_text(),  # as at a terminal
    }
    for command in (line[2:] for line in lines if line.startswith("$ ")):
        printed = subprocess.check_output(command, shell=True, cwd=repo, env=environment, text=True)
    shown = "\n".join(line for line in lines if not line.startswith("$ "))
    assert printed.strip().partition(" ")[2] == shown.partition(" ")[2]  # after the memory's id


def test_the_library_example_runs(tmp_path):
    repo = make_repo(tmp_path / "shop", CLIENT)
    program = example(TOP / "docs/library.md", "python")
    command = [sys.executable, "-c", program, repo, tmp_path / "state"]
    printed = subprocess.check_output(command, text=True)
    assert sorted(printed.splitlines()) == ["code client.py", "memory fresh"]
