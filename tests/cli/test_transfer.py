import json
import os

from tests.support.repos import write


def test_notes_go_in_and_an_export_goes_round(shell, tmp_path):
    shop = write(tmp_path / "shop", {"net.py": "def fetch(url):\n    return get(url, retries=3)\n"})
    notes = write(
        tmp_path / "notes",
        {
            "a/b.MD": "- `fetch` retries 3 times.\n- ok\n",
            ".trash/c.md": "Thrown away.",
            "d.png": "x",
        },
    )
    (notes / "café.md").write_bytes("The café opens at 9.\r\n".encode("utf-16"))
    os.utime(notes / "café.md", (1e9, 1e9))
    shell("up", shop)

    assert "Would import 2 of 3 rows" in shell("import", notes, "--dry-run", cwd=shop).stdout
    assert shell("import", notes, cwd=shop).stdout.splitlines() == [
        "a/b.MD:2: skipped: It is filler, with no fact in it.",
        "Imported 2 of 3 rows: 0 already here, 1 skipped.",
    ]

    partial = shell("export", cwd=shop)
    _, cafe, fetch = map(json.loads, partial.stdout.splitlines())
    assert cafe["revisions"][0]["text"] == "The café opens at 9."
    assert cafe["recorded_at"] == "2001-09-09T01:46:40Z"
    assert fetch["origin"] == "notes: a/b.MD; anchors first checked at import"
    assert "--operator" in partial.stderr

    export = tmp_path / "all.jsonl"
    assert shell("export", "-o", export, "--operator", cwd=shop).stderr == ""
    assert export.stat().st_mode & 0o777 == 0o600
    again = shell.json("import", export, "--operator", cwd=shop)
    assert (again["formats"], again["imported"], again["duplicates"]) == (["gardener"], 0, 2)


def test_what_cannot_be_read_is_named_before_the_daemon_is_asked(shell, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "No such file" in shell("import", tmp_path / "absent.json", status=2).stderr
    assert "no Markdown notes" in shell("import", tmp_path / "empty", status=2).stderr
