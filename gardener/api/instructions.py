"""A brain's instruction files, such as AGENTS.md, and their lines that are no longer true."""

import asyncio
import os
from dataclasses import dataclass

from brains.instructions.check import RefutedLine
from gardener.api.operation import BRAIN, Call, Paging, operation


@dataclass
class InstructionFile:
    root: str
    path: str
    clients: list[str]  # those that load it
    checkable: int  # how many of its lines state something that can be checked
    refuted: list[RefutedLine]


@dataclass
class InstructionFiles:
    files: list[InstructionFile]
    total: int
    up_to_date: bool


@operation("GET", f"{BRAIN}/instructions", opens="barrier", tag="index")
async def list_instructions(call: Call, paging: Paging) -> InstructionFiles:
    """The instruction files, with their refuted lines. None while the index is behind its files."""
    context, checkout = call.context, call.context.checkout
    check = context.brain.instructions.reports
    reports = (
        await asyncio.to_thread(check, checkout, context.instructions) if checkout.settled else []
    )
    files = [
        InstructionFile(
            each.key.root,
            os.fsencode(each.key.path).decode(errors="backslashreplace"),
            sorted(each.clients),
            each.checkable,
            each.refuted,
        )
        for each in paging.of(reports)
    ]
    return InstructionFiles(files, len(reports), context.up_to_date)
