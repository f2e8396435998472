"""Claims for the texts that were stored without any, as by a release that knew none.

A claim must have held when its text was written, so it is taken from the commit of that time.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from itertools import islice

from sqlalchemy import func, select

from brains.anchors.checkouts import GitRevision, Readings
from brains.callers import DAEMON
from brains.claims.checker import cited_by, take_claims
from brains.claims.engine import find_claims
from brains.context import Context
from brains.files.git import git_line
from brains.ledger.tables import audit
from brains.memory.model import ClaimSet, Record, Revision, statement_of, with_claims
from brains.memory.transaction import transaction

_MEMORIES_PER_COMMIT = 50


async def backfill_claims(context: Context) -> int:
    """Give claims to the project's texts that lack them, and return how many memories got them."""
    project_id = (await context.project()).project_id
    waiting = (await context.replica.sync()).without_claims(project_id)
    if not waiting or not context.checkout.settled:
        return 0
    past = await asyncio.to_thread(_PastClaims, context, await _last_verified(context))
    done, rest = 0, iter(waiting)
    while batch := list(islice(rest, _MEMORIES_PER_COMMIT)):
        taken = [await asyncio.to_thread(past.of_record, record) for record in batch]
        async with transaction(context.replica, DAEMON) as edit:
            # One that has changed meanwhile, or that another daemon has done, is left as it is.
            unchanged = [new for new in taken if (now := edit.get(new.id)) and now.seq == new.seq]
            edit.stage_together(unchanged, "memories.claims", project_id)
        done += len(unchanged)
    return done


async def _last_verified(context: Context) -> dict[str, datetime]:
    verified = select(audit.c.subject, func.max(audit.c.at).label("at")).filter_by(
        action="memory.verify", project_id=context.project_id
    )
    async with context.ledger.reading() as connection:
        rows = await connection.execute(verified.group_by(audit.c.subject))
        return {row.subject: row.at for row in rows}


class _PastClaims:
    """Takes claims from the history of a brain's first root. For one thread at a time."""

    def __init__(self, context: Context, verified: Mapping[str, datetime]) -> None:
        self._checkout = context.checkout
        self._verified = verified
        root = context.checkout.roots[0]
        log = git_line(root.path, "rev-list", "--first-parent", "--timestamp", "HEAD") or ""
        self._commits = [(int(at), id) for at, id in map(str.split, log.splitlines())]
        readings = Readings(context.checkout.parser)
        self._tree = lru_cache(4)(partial(GitRevision, root, readings=readings))

    def of_record(self, record: Record) -> Record:
        for revision in record.standing():
            if revision.claims is None:
                is_about_any_project = record.scope == "global" and not revision.citations
                claims = () if is_about_any_project else self._of_text(record.id, revision)
                record = record.with_revision(replace(revision, claims=claims))
        return record

    def _of_text(self, id: str, revision: Revision) -> tuple[ClaimSet, ...]:
        """Without git, only what holds now can be watched."""
        anchors = [citation.evidence[-1] for citation in revision.citations]
        now = tuple(take_claims(self._checkout, revision.text, anchors))
        sets: tuple[ClaimSet, ...] = ()
        for commit in dict.fromkeys(self._commits_of(id, revision)):
            found = find_claims(self._tree(commit), revision.text, cited_by(anchors))
            then = tuple(replace(claim, commit=commit) for claim in found)
            sets = with_claims(sets, _completed(then, now))
        was_waived = any(citation.waived for citation in revision.citations)
        return with_claims(sets, now) if was_waived or not sets else sets

    def _commits_of(self, id: str, revision: Revision) -> Iterator[str]:
        """Those at which the text was written and verified, oldest first."""
        evidence = [each for citation in revision.citations for each in citation.evidence]
        named = [each.commit for each in evidence if each.commit and each.root is None]
        known = [commit for commit in named if self._tree(commit).paths()]
        yield from known or self._current_at(revision.recorded_at)
        if id in self._verified and self._verified[id] > revision.recorded_at:
            yield from self._current_at(self._verified[id])

    def _current_at(self, moment: datetime) -> Sequence[str]:
        return list(islice((id for at, id in self._commits if at <= moment.timestamp()), 1))


def _completed(then: ClaimSet, now: ClaimSet) -> ClaimSet:
    """With what holds now of the text's other words: it may have described uncommitted work.

    A claim that still holds takes today's place and digests, which spare it a test.
    """
    same = {statement_of(claim): claim for claim in now}
    kept = [replace(same.get(statement_of(claim), claim), commit=claim.commit) for claim in then]
    starts = {claim.start for claim in then}
    return (*kept, *(claim for claim in now if claim.start not in starts))
