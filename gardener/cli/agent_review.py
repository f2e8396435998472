"""`gardener review --agent`: it runs a reviewer as the user, between two calls of the daemon."""

import asyncio
import os
import signal
import time
from pathlib import Path
from typing import Any

from brains.errors import Conflict, InvalidInput, Unavailable
from gardener.cli.invocation import Invocation
from gardener.cli.output import Json, one_line, say, warn
from gardener.clients.reviewers import Reviewer, ask, reviewer_for
from gardener.clients.table import REVIEWING
from gardener.wording import plural

_PROGRESS_EVERY_S = 30
_ALWAYS_COUNTED = ("confirmed", "corrected", "retired", "left")
_COUNTED_AS = {"proposed": "proposed to a person", "edit": "for you to edit"}


def review_by_agent(
    run: Invocation, client: str | None, command: str | None, limit: int | None, *, dry_run: bool
) -> None:
    if os.environ.get(REVIEWING):
        raise Conflict("A reviewer cannot start a review.")
    if (client is None) == (command is None):
        raise InvalidInput("Give either --agent or --agent-command.")
    folder = run.brain.roots[0].path
    reviewer = reviewer_for(client, command, folder)
    asked = {} if limit is None else {"limit": limit}
    review = run.brain.call("POST", "reviews", body=asked)
    verdicts = []
    if review["total"]:
        warn(f"Asking {reviewer.words[0]} about {plural(review['total'], 'statement')}.")
        try:
            verdicts = asyncio.run(_ask_with_progress(reviewer, folder, review["task"]))
        except asyncio.CancelledError:
            raise Unavailable("The review was stopped, and nothing was changed.") from None
    answer = run.brain.post("reviews", review["id"], verdicts=verdicts, dry_run=dry_run)
    run.report(answer, _print_report if review["total"] else "Nothing waits for review.")


async def _ask_with_progress(reviewer: Reviewer, folder: Path, task: str) -> list[dict[str, Any]]:
    asking, started_at = asyncio.create_task(ask(reviewer, folder, task)), time.monotonic()
    # The reviewer has a session of its own, so no signal for this command reaches it.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, asking.cancel)
    while not (await asyncio.wait([asking], timeout=_PROGRESS_EVERY_S))[0]:
        warn(f"Still reviewing, after {time.monotonic() - started_at:.0f} s.")
    return asking.result()


def _print_report(report: Json) -> None:
    for result in report["results"]:
        outcome = result["outcome"]
        say(f"{outcome:10}{one_line(result['place'] or result['id'])}", "bold")
        changes = outcome in ("corrected", "retired", "edit") or result["new_text"]
        say(f"  {'-' if changes else ' '} {one_line(result['text'])}", "red" if changes else None)
        if result["new_text"]:
            say(f"  + {one_line(result['new_text'])}", "green")
        if why := " ".join(filter(None, (result["reason"], *result["evidence"]))):
            say(f"    {one_line(why)}", "dim")
    counts = (
        f"{count} {_COUNTED_AS.get(outcome, outcome)}"
        for outcome, count in report["counts"].items()
        if count or outcome in _ALWAYS_COUNTED
    )
    say(f"\n{', '.join(counts)}.")
    if report["dry_run"]:
        say("This was a dry run: nothing was changed, and the gate was not asked.")
