"""Templates into pages. Everything is escaped: no template or filter marks a value as safe."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, Query, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from gardener.console import charts, marks, wording
from gardener.console.health import health_of
from gardener.server.dependencies import TheCaller, TheDaemon


def link(brain: str, *segments: str) -> str:
    return "/".join(["/console/brains", *(quote(each, safe="") for each in (brain, *segments))])


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"link": link, "marks": marks, "charts": charts, "wording": wording}


@dataclass(frozen=True, slots=True)
class Done:
    """The answer to a change. The script shows the message, and goes on or reads the page anew."""

    message: str
    go: str | None = None


@dataclass(frozen=True, slots=True)
class ConsolePage:
    """One page of a long list."""

    number: int
    size: int

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size


PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


def render(
    request: Request, template: str, values: Mapping[str, object], status: int = 200
) -> Response:
    session = getattr(request.state, "session", None)
    page = _TEMPLATES.get_template(f"{template}.html").render(
        {"brain": None, "brains": []} | dict(values),
        url=request.url,
        operator=session and request.state.caller,
        key=session and session.give_key(),
    )
    # A file's name need not be valid text.
    return HTMLResponse(page.encode(errors="backslashreplace"), status)


@dataclass(frozen=True)
class Frame:
    """What surrounds each page of one brain: its state, its counts and the other brains."""

    request: Request
    name: str
    daemon: TheDaemon
    caller: TheCaller

    async def show(self, template: str, **values: object) -> Response:
        registry = self.daemon.registry
        supervisor = await registry.supervisor(self.name, self.caller)
        brain = await health_of(supervisor, self.daemon.services, self.caller)
        brains = [each.name for each in await registry.visible_to(self.caller)]
        return render(self.request, template, values | {"brain": brain, "brains": brains})


TheFrame = Annotated[Frame, Depends()]
