"""What every page is made with: its call, its frame, its templates and its paging.

Everything is escaped: no template or filter marks a value as safe.
"""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined, TemplateRuntimeError, nodes

from gardener.api.operation import Call, Paging
from gardener.console import health, marks, wording

BRAIN_PAGES = "/console/brains/{name}"


def link(brain: str, *segments: str) -> str:
    return "/".join(["/console/brains", *(quote(each, safe="") for each in (brain, *segments))])


_LOADER = PackageLoader(__package__)
_TEMPLATES = Environment(
    loader=_LOADER,
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"link": link, "marks": marks, "charts": health, "wording": wording}


@dataclass(frozen=True, slots=True)
class Undo:
    """The request that reverses a change."""

    url: str
    body: Mapping[str, object]


@dataclass(frozen=True, slots=True)
class Done:
    """The answer to a change. The script shows the message, and goes on or reads the page anew."""

    message: str
    go: str | None = None
    undo: Undo | None = None


PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


def page_of(number: int, size: int) -> Paging:
    return Paging(size, (number - 1) * size)


def render(
    request: Request, template: str, values: Mapping[str, object], status: int = 200
) -> Response:
    session = getattr(request.state, "session", None)
    given = {"brain": None, "brains": [], **values} | {
        "url": request.url,
        "operator": session and request.state.caller,
        "console_key": session and session.give_key(),
    }
    file = f"{template}.html"
    if shadowed := _names_bound_in(file) & {*given, *_TEMPLATES.globals}:
        raise TemplateRuntimeError(f"{file} shadows {', '.join(sorted(shadowed))}.")
    page = _TEMPLATES.get_template(file).render(given)
    # A file's name need not be valid text.
    return HTMLResponse(page.encode(errors="backslashreplace"), status)


@cache
def _names_bound_in(file: str) -> set[str]:
    """What a template and its base set, loop over, define or import."""
    tree = _TEMPLATES.parse(_LOADER.get_source(_TEMPLATES, file)[0])
    names = {each.name for each in tree.find_all(nodes.Name) if each.ctx == "store"}
    names |= {each.name for each in tree.find_all(nodes.Macro)}
    names |= {each.target for each in tree.find_all(nodes.Import)}
    for imported in tree.find_all(nodes.FromImport):
        names |= {name if isinstance(name, str) else name[1] for name in imported.names}
    for base in tree.find_all(nodes.Extends):
        names |= _names_bound_in(base.template.as_const())
    return names


class PageCall(Call):
    """The call of one request to the console."""

    def __init__(self, request: Request) -> None:
        brain = request.path_params.get("name", "")
        super().__init__(request.state.agents, request.state.caller, brain)
        self.request = request

    async def show(self, template: str, **values: object) -> Response:
        """A page of one brain, framed by its state, its counts and the other brains."""
        brain = await health.health_of(await self.supervisor(), self.services, self.caller)
        brains = [each.name for each in await self.daemon.registry.visible_to(self.caller)]
        return render(self.request, template, values | {"brain": brain, "brains": brains})

    async def show_list(
        self, template: str, paging: Paging, total: int, **values: object
    ) -> Response:
        """One page of a list. If that page has been emptied, the last one takes its place."""
        if paging.offset and paging.offset >= total:
            last = self.request.url.include_query_params(page=max(1, -(-total // paging.limit)))
            return RedirectResponse(f"?{last.query}", 303)
        return await self.show(template, paging=paging, **values)


async def _call(request: Request) -> AsyncIterator[PageCall]:
    async with PageCall(request) as call:
        yield call


TheCall = Annotated[PageCall, Depends(_call, scope="function")]
