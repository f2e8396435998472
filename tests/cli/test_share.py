from gardener.clients import launch
from tests.support.daemons import Shell
from tests.support.repos import commit, git, make_repo, write

FETCH = "def fetch(url):\n    return get(url, retries=3)\n"


def test_two_clones_share_correct_and_remove_through_commits(shell, tmp_path):
    ours, theirs = make_repo(tmp_path / "ours", {"net.py": FETCH}), tmp_path / "theirs"
    git(tmp_path, "clone", "-q", ours, theirs)
    teammate = Shell(tmp_path / "other-home")

    def recalled(at):
        hits = (shell if at == ours else teammate).json("recall", "fetch retries", cwd=at)["hits"]
        return [(h["text"], h["support"]) for h in hits if h["path"] != "net.py"]

    def remember(*arguments):
        return shell.json("remember", *arguments, cwd=ours)["id"]

    try:
        shell("up", ours)
        teammate("up", theirs)
        id = remember("`fetch` retries 3 times.", "--anchor", "net.py::fetch")
        private = remember("Ann likes tea.", "--scope", "private", "--operator")
        waiting = remember("Never deploy on Fridays.", "--kind", "constraint")
        assert "it is private" in shell("share", private, cwd=ours, status=2).stderr
        assert "waits for review" in shell("share", id, waiting, cwd=ours, status=2).stderr
        assert not (ours / ".gardener").exists()

        [file] = shell.json("share", "--all", cwd=ours)["files"]
        path, text = file["path"], (ours / file["path"]).read_text()
        assert text == "---\nkind: fact\nanchors:\n- net.py::fetch\n---\n`fetch` retries 3 times.\n"
        commit(ours)
        git(theirs, "pull", "-q")
        three = [("`fetch` retries 3 times.", "supported")]
        assert recalled(ours) == recalled(theirs) == three

        git(theirs, "checkout", "-qb", "patient")
        commit(theirs, {"net.py": FETCH.replace("3", "5")})
        assert recalled(theirs) == [("`fetch` retries 3 times.", "refuted")]
        write(theirs, {"memory-bank/a.md": "Fine.\n\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> x\n"})
        teammate("reconcile", cwd=theirs)
        alerts = {a["kind"]: a["message"] for a in teammate.json("alerts", cwd=theirs)["alerts"]}
        assert path in alerts["stale_memory"]
        assert "memory-bank/a.md:3: It has merge conflict markers." in alerts["bad_note"]
        (theirs / "memory-bank/a.md").unlink()
        commit(theirs, {path: text.replace("3", "5")})
        teammate("reconcile", cwd=theirs)
        assert teammate.json("alerts", cwd=theirs)["alerts"] == []

        five = [("`fetch` retries 5 times.", "supported")]
        assert recalled(theirs) == five
        git(theirs, "checkout", "-q", "main")
        assert recalled(theirs) == three
        git(ours, "pull", "-q", theirs, "patient")
        assert recalled(ours) == five

        git(theirs, "checkout", "-q", "patient")
        git(theirs, "rm", "-q", path)
        commit(theirs)
        git(ours, "pull", "-q", theirs, "patient")
        assert recalled(ours) == []
    finally:
        launch.stop(teammate.home)
