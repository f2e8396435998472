from datetime import UTC, datetime, timedelta

import pytest

from brains.memory.checks.quality import check_time

NOW = datetime(2026, 6, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("starts_in", "ends_in", "verdict"),
    [
        (None, None, "approve"),
        (-400, None, "approve"),
        (-1, 1, "approve"),
        (30, 60, "approve"),
        (None, 0, "reject"),
        (-9, -1, "reject"),
        (9, 3, "reject"),
        (9, 9, "reject"),
        (-100_000, None, "reject"),
        (10_000, None, "quarantine"),
    ],
)
def test_dates_in_days_from_now(starts_in, ends_in, verdict):
    start, end = (None if days is None else NOW + timedelta(days) for days in (starts_in, ends_in))
    assert check_time(start, end, NOW).verdict == verdict
