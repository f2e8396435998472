import httpx


def test_open_prints_a_link_and_gives_it_to_the_browser(shell, tmp_path):
    (tmp_path / "shop").mkdir()
    assert "gardener up" in shell("open", "--operator", status=2).stderr
    shell("up", tmp_path / "shop")
    assert "--operator" in shell("open", status=2).stderr

    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "$1" > "$0.got"\n')
    browser.chmod(0o755)
    shell.environment["BROWSER"] = str(browser)
    link = shell("open", "--operator").stdout
    assert browser.with_suffix(".got").read_text() == link
    assert "shop" in httpx.get(link.strip(), follow_redirects=True, trust_env=False).text
