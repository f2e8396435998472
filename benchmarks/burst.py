"""A daemon's resident size around a burst of files, while a client asks without a pause.

    python -m benchmarks.burst

The brain is Django's `django/forms`. The burst copies the rest of `django/` into it, and deletes
that again once it is indexed. The size is that of the daemon and its workers, without the model.
"""

import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.speed.contenders import Gardener
from benchmarks.trees import source_tree

AFTER_S = 70


def asked(daemon: Gardener, seconds: float = 0) -> list[float]:
    """The size after each recall, for this long and until an answer is up to date."""
    until, sizes, answer = time.monotonic() + seconds, [], ""
    while not answer or time.monotonic() < until:
        answer = daemon.ask("validate a form field")
        sizes.append(daemon.resident_mb())
    return sizes


def run(folder: Path) -> None:
    django, tree = source_tree("django", "5.2") / "django", folder / "tree"
    shutil.copytree(django / "forms", tree / "forms")
    daemon = Gardener(folder / "home", tree)
    with daemon.home.settings.open("a") as settings:
        settings.write("[embedding]\nenabled = false\n")
    daemon.start()
    try:
        asked(daemon)
        time.sleep(10)
        print(f"Before: {asked(daemon, 2)[-1]:.0f} MB")
        shutil.copytree(django, tree / "burst")
        during = asked(daemon)
        shutil.rmtree(tree / "burst")
        print(f"During, at most: {max(during + asked(daemon)):.0f} MB")
        for second in range(10, AFTER_S + 1, 10):
            sizes = asked(daemon, 10)
            print(f"{second} s after: {sizes[-1]:.0f} MB, with {len(sizes)} more recalls")
    finally:
        daemon.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch))
