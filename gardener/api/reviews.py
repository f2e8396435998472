"""The two steps of `gardener review --agent`. No request makes the daemon run a program."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from gardener.api.operation import BRAIN, Body, Call, Operator, operation
from gardener.daemon.review.batch import DEFAULT_LIMIT, MAX_LIMIT
from gardener.daemon.review.verdicts import ReviewReport

_ROLE = Operator("run a reviewer")


class NewReview(Body):
    limit: int = Field(default=DEFAULT_LIMIT, ge=1, le=MAX_LIMIT)


class ReviewVerdicts(Body):
    verdicts: list[dict[str, Any]]
    dry_run: bool = False


@dataclass
class ReviewTask:
    id: str
    task: str
    total: int  # statements in the task


@operation("POST", f"{BRAIN}/reviews", role=_ROLE, tag="memories")
async def begin_review(call: Call, body: NewReview) -> ReviewTask:
    """The task for a reviewer."""
    id, batch = await call.daemon.reviews.begin((await call.supervisor()).name, body.limit)
    return ReviewTask(id, batch.task, len(batch.statements))


@operation("POST", f"{BRAIN}/reviews/{{id}}", role=_ROLE, tag="memories")
async def finish_review(call: Call, id: str, body: ReviewVerdicts) -> ReviewReport:
    """Applies a reviewer's verdicts, once, with an agent's rights."""
    brain = (await call.supervisor()).name
    return await call.daemon.reviews.finish(brain, id, body.verdicts, dry_run=body.dry_run)
