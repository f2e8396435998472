"""What a release showed to programs only grows. `surface.py` says how a release is recorded."""

import json

import pytest

from tests.contracts.surface import CONTRACTS, breaks, installed, read


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with installed(tmp_path_factory.mktemp("surface")) as installation:
        yield installation


@pytest.mark.parametrize("name", CONTRACTS)
def test_nothing_that_was_released_is_broken(installation, name):
    released, present = read(name), dict(CONTRACTS[name](installation))
    assert breaks(released, present) == []

    removed = next(iter(released))
    del present[removed]
    assert breaks(released, present) == [f"{removed} is gone"]


def test_the_hook_that_was_written_into_settings_still_answers(installation):
    """A hook does not pass the argument parser, so the contract of the commands misses it."""
    words = read("written")["shop/.claude/settings.local.json SessionStart"]
    _, program, *arguments = words[: words.index("2>/dev/null")]  # the rest is for the shell
    assert program == "gardener"
    event = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(installation.root)}
    said = installation.run(*arguments, "--deadline-ms", "60000", input=json.dumps(event))
    assert "Never log a card number." in json.loads(said)["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize(
    ("change", "broken"),
    [
        ({"Ask limit": ["string", "default 10"]}, ["Ask limit lost integer"]),
        ({"Ask limit": ["integer", "default 20"]}, ["Ask limit lost default 10"]),
        ({"Ask limit": ["integer", "default 10", "required"]}, ["Ask limit became required"]),
        ({"Ask kind": ['"fact"', "required"]}, ['Ask kind lost "state"']),
        ({"Ask page": ["integer", "required"]}, ["Ask page is new and required"]),
        ({"Answer text": ["string"]}, ["Answer text lost always"]),
        ({"Answer text": ["string", "nullable", "always"]}, ["Answer text became nullable"]),
        ({"Ask kind": ['"fact"', '"state"', '"plan"']}, []),
        ({"Ask page": ["integer"], "Answer page": ["integer", "always"]}, []),
        ({"Order": ["object"], "Order item": ["string", "required"]}, []),
    ],
)
def test_a_break_is_told_from_growth(change, broken):
    released = {
        "Ask": ["object"],
        "Ask limit": ["integer", "default 10"],
        "Ask kind": ['"fact"', '"state"', "required"],
        "Answer": ["object"],
        "Answer text": ["string", "always"],
    }
    assert breaks(released, released | change) == broken
