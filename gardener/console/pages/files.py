"""The files that are not in the index, and why."""

from typing import get_args

from fastapi import APIRouter, Response

from brains.index.scan import FileState
from gardener.console.rendering import ConsolePage, Done, PageNumber, TheFrame
from gardener.console.wording import plural
from gardener.server.dependencies import Paging, TheCaller, TheDaemon, TheView
from gardener.server.routes import index

router = APIRouter(prefix="/console/brains/{name}")

_PAGE = 200


@router.get("/files")
async def list_files(
    frame: TheFrame, view: TheView, state: FileState | None = None, page: PageNumber = 1
) -> Response:
    counts = {each: view.knowledge.index.catalogue.states[each] for each in get_args(FileState)}
    state = state or ("failed" if counts["failed"] else "skipped")
    leaf = ConsolePage(page, _PAGE)
    found = await index.list_files(view, Paging(leaf.size, leaf.offset), state)
    return await frame.show("files", found=found, leaf=leaf, state=state, counts=counts)


@router.post("/ingest")
async def ingest(name: str, daemon: TheDaemon, caller: TheCaller) -> Done:
    done = await index.ingest(name, daemon, caller)
    return Done(f"Scanned. {plural(done.files, 'file')} indexed, {done.changed:,} changed.")
