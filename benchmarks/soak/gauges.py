"""What the daemon holds, sampled through a run, and whether that stays level."""

import statistics
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from gardener.home import Home

TOLERANCE = 0.05
RULE = (
    "The first third of the run is warm-up. A gauge is level if its median in the last third is "
    f"at most {TOLERANCE:.0%} above its median in the second."
)

Sample = dict[str, float]


class Trend(NamedTuple):
    gauge: str
    middle: float
    last: float
    peak: float

    @property
    def level(self) -> bool:
        return self.last <= self.middle * (1 + TOLERANCE)


def sample(daemon: psutil.Process, home: Home) -> Sample:
    """Memory and descriptors count the daemon's parsing processes too."""
    resident = descriptors = 0
    command = daemon.cmdline()
    for process in (daemon, *daemon.children(recursive=True)):
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            if process != daemon and process.cmdline() == command:
                continue  # about to become git, and still showing all that its parent holds
            resident += process.memory_info().rss
            descriptors += process.num_fds()
    return {
        "Resident memory, MB": resident / 1e6,
        "Open descriptors": descriptors,
        "inotify watches": _watches(daemon.pid),
        "Indexes on disk, MB": bytes_in(home.indexes, "**/*") / 1e6,
    }


def trends(samples: Sequence[Sample]) -> list[Trend]:
    third = len(samples) // 3
    return [
        Trend(
            gauge,
            statistics.median(each[gauge] for each in samples[third:-third]),
            statistics.median(each[gauge] for each in samples[-third:]),
            max(each[gauge] for each in samples),
        )
        for gauge in samples[0]
    ]


def bytes_in(folder: Path, pattern: str) -> int:
    total = 0
    for file in folder.glob(pattern):
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def _watches(process_id: int) -> int:
    watches = 0
    for descriptor in Path(f"/proc/{process_id}/fdinfo").glob("*"):
        with suppress(OSError):
            watches += descriptor.read_text().count("inotify wd:")
    return watches
