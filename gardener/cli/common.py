"""The options that most commands share, and whom a command acts as."""

import sys
from typing import Annotated, Any

import typer

from gardener.clients.http import Client, brain_path
from gardener.home import Home

BrainOption = Annotated[
    str | None,
    typer.Option("--brain", metavar="NAME", help="By default, the one that holds this folder."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OperatorOption = Annotated[
    bool, typer.Option("--operator", help="Act as the operator, even without a terminal.")
]

_PAGE = 10_000


def as_operator() -> Client:
    """For running the daemon and its brains."""
    return Client(Home.from_environment(), "operator")


def as_caller(operator: bool) -> Client:
    """For memories, blocks and tokens. Agents run commands too, and they have no terminal."""
    person = operator or (sys.stdin is not None and sys.stdin.isatty())
    return Client(Home.from_environment(), "operator" if person else "agent")


class Remote:
    """One brain of the daemon: the one named, or else the one that holds the current folder."""

    def __init__(self, client: Client, name: str | None) -> None:
        self.client = client
        self.name = name or client.locate(".")

    def call(self, method: str, *segments: str, body: object = None, **query: object) -> Any:
        return self.client.call(method, brain_path(self.name, *segments), body, query=query)

    def whole(self, items: str, *segments: str, **query: object) -> Any:
        """A list route's answer, with the `items` of all its pages."""
        answer = page = self.call("GET", *segments, limit=_PAGE, **query)
        while page[items] and len(answer[items]) < page["total"]:
            page = self.call("GET", *segments, limit=_PAGE, offset=len(answer[items]), **query)
            answer[items] += page[items]
        return answer
