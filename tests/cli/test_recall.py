import pytest

from tests.support.repos import make_repo, write

PAY = "def pay():\n    return 'refund'\n"


@pytest.fixture
def shop(shell, tmp_path):
    """A running brain with two roots, shop and lib."""
    files = {"pay.py": PAY, "src/pay.py": PAY, "docs/a.md": "Nothing.\n", ".gitignore": "out/\n"}
    shop = make_repo(tmp_path / "shop", files)
    lib = make_repo(tmp_path / "lib", {"pay.py": PAY, "src/pay.py": PAY})
    shell("brain", "add", "shop", shop, lib)
    shell("up", shop)
    return shop


def test_paths_are_read_from_the_current_folder_and_shown_with_their_root(shell, shop):
    def found(path, cwd):
        shown = shell("recall", "refund", "--path", path, cwd=cwd).stdout
        return {line.partition(":")[0] for line in shown.splitlines() if ".py:" in line}

    for path in ("pay.py", "./pay.py", "*.py", "."):
        assert found(path, shop / "src") == {"src/pay.py"}
    assert found("../pay.py", shop / "src") == {"pay.py"}
    assert found("pay.py", shop) == {"pay.py", "@lib/pay.py"}
    assert found("src/", shop / "docs") == {"src/pay.py", "@lib/src/pay.py"}
    assert found("pay.py", shop.with_name("lib") / "src") == {"@lib/src/pay.py"}
    assert found("../lib/pay.py", shop) == {"@lib/pay.py"}


def test_a_folder_that_the_brain_ignores_says_so_and_what_to_do(shell, shop):
    nested = make_repo(shop / "out/blog", {"post.py": "def publish(): ...\n"})
    write(shop, {"out/plain/a.py": "publish = 1\n"})
    for folder in (nested, shop / "out/plain"):
        for query in ("publish", "refund"):
            said = shell("recall", query, cwd=folder).stderr
            assert f"{folder} is not indexed" in said
    assert "`gardener up .`" in said
    assert "not indexed" in shell.json("recall", "publish", cwd=nested)["notes"][-1]
    for folder in (shop, shop / "docs"):
        done = shell("recall", "publish", cwd=folder)
        assert ("Nothing found." in done.stdout, "not indexed" in done.stderr) == (True, False)

    shell("up", ".", cwd=nested)
    assert "post.py:1" in shell("recall", "publish", cwd=nested).stdout
