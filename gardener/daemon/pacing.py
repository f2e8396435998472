"""When to act. Plain values in, a time or a delay out."""

from dataclasses import dataclass

_FIRST_RETRY_S = 1.0
_LONGEST_RETRY_S = 300.0
_LONGEST_WAIT_FOR_ROOM_S = 5.0  # someone is freeing it now, and watching the status


@dataclass(frozen=True, slots=True)
class Burst:
    """A run of events, by the times of its first and its last."""

    first_at: float
    last_at: float

    def extended(self, now: float) -> "Burst":
        return Burst(self.first_at, now)

    def due_at(self, silence_s: float, ceiling_s: float, *, git_busy: bool = False) -> float:
        """A burst ends on silence, or at the ceiling. Git at work is not silence."""
        ceiling_at = self.first_at + ceiling_s
        return ceiling_at if git_busy else min(self.last_at + silence_s, ceiling_at)


def retry_delay(failures: int, *, disk_full: bool = False) -> float:
    """How long to wait after this many failures in a row."""
    longest = _LONGEST_WAIT_FOR_ROOM_S if disk_full else _LONGEST_RETRY_S
    return min(_FIRST_RETRY_S * 2.0 ** min(failures - 1, 20), longest)
