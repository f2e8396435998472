"""A disk that really fills up: a small tmpfs, in a mount namespace that only this test sees."""

import subprocess
import sys
from pathlib import Path

import pytest

MOUNTING = 'mount -t tmpfs -o size=16m tmpfs "$SMALL_DISK" && exec "$@"'


def test_on_a_small_disk(tmp_path, monkeypatch):
    def with_the_disk(*command):
        unshared = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNTING, "sh"]
        return subprocess.run([*unshared, *command], capture_output=True, text=True)

    (disk := tmp_path / "disk").mkdir()
    monkeypatch.setenv("SMALL_DISK", str(disk))
    if sys.platform != "linux" or with_the_disk("true").returncode:
        pytest.skip("needs a mount namespace")
    tests = Path(__file__).with_name("small_disk.py")
    options = [f"--basetemp={tmp_path / 'inner'}", "-p", "no:cacheprovider"]
    done = with_the_disk(sys.executable, "-m", "pytest", *options, tests)
    assert done.returncode == 0, done.stdout + done.stderr
