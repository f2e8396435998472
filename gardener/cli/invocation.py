"""What the commands that call the daemon share: their options, their token and their brain."""

import glob
import inspect
import os
import re
import sys
from collections.abc import Callable
from functools import cached_property, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from brains.files.roots import Root
from gardener.cli.output import Show, report
from gardener.clients.http import Client, brain_path
from gardener.home import Home

Command = Callable[..., None]

BrainOption = Annotated[
    str | None,
    typer.Option("--brain", metavar="NAME", help="By default, the one that holds this folder."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OperatorOption = Annotated[
    bool, typer.Option("--operator", help="Act as the operator, even without a terminal.")
]

_SHARED_OPTIONS = {
    "brain": (BrainOption, None),
    "operator": (OperatorOption, False),
    "as_json": (JsonOption, False),
}
_PAGE = 10_000


def operator_client() -> Client:
    """The client for running the daemon and its brains."""
    return Client(Home.from_environment(), "operator")


def caller_client(operator: bool) -> Client:
    """The client for memories, blocks and tokens. Agents run commands too, with no terminal."""
    person = operator or (sys.stdin is not None and sys.stdin.isatty())
    return Client(Home.from_environment(), "operator" if person else "agent")


class RemoteBrain:
    """One brain of the daemon: the one named, or else the one that holds the current folder."""

    def __init__(self, client: Client, name: str | None) -> None:
        self.client = client
        self.name = name or client.locate(".")

    @cached_property
    def roots(self) -> list[Root]:
        return [Root(each["name"], Path(each["path"])) for each in self.get()["roots"]]

    def root_of(self, place: Path) -> Root | None:
        return next((root for root in self.roots if place.is_relative_to(root.path)), None)

    def from_here(self, references: list[str] | None) -> list[str] | None:
        """Paths, globs or anchors as the daemon reads them, which is from a root.

        One that exists from the current folder means that file. Any other is left as it is.
        """
        return [self._from_here(each) for each in references] if references else None

    def _from_here(self, reference: str) -> str:
        path = re.split(r"::|#|:\d", reference, maxsplit=1)[0]
        place = Path(os.path.abspath(path))
        root = self.root_of(place)
        if root is None or (root == self.roots[0] and Path.cwd() == root.path):
            return reference
        if not os.path.exists(path) and not any(glob.iglob(path, recursive=True)):
            return reference
        below = place.relative_to(root.path).as_posix() + "/" * path.endswith("/")
        return f"@{root.name}/{below}{reference.removeprefix(path)}"

    def call(self, method: str, *segments: str, body: object = None, **query: object) -> Any:
        return self.client.call(method, brain_path(self.name, *segments), body, query=query)

    def get(self, *segments: str, **query: object) -> Any:
        return self.call("GET", *segments, **query)

    def post(self, *segments: str, **body: object) -> Any:
        return self.call("POST", *segments, body=body or None)

    def get_all(self, route: str, items: str | None = None, **query: object) -> Any:
        """A list route's answer, with the items of all its pages. `items` is their key."""
        items = items or route
        answer = page = self.get(route, limit=_PAGE, **query)
        while page[items] and len(answer[items]) < page["total"]:
            page = self.get(route, limit=_PAGE, offset=len(answer[items]), **query)
            answer[items] += page[items]
        return answer


class Invocation:
    """One run of a command on a brain, as its shared options describe it."""

    def __init__(self, brain: str | None, operator: bool, as_json: bool) -> None:
        self._brain_name = brain
        self._operator = operator
        self.as_json = as_json

    @cached_property
    def brain(self) -> RemoteBrain:
        """Found on first use, so that a command can check its arguments without the daemon."""
        return RemoteBrain(caller_client(self._operator), self._brain_name)

    def as_operator(self) -> "Invocation":
        return Invocation(self._brain_name, True, self.as_json)

    def report(self, answer: Any, show: Show) -> None:
        report(answer, self.as_json, show)


def as_caller(command: Command) -> Command:
    """Gives a command `--brain`, `--operator` and `--json`, as an `Invocation` in first place."""
    return _with_options(command, ("brain", "operator", "as_json"))


def as_operator(command: Command) -> Command:
    """Like `as_caller`, for a command that always acts as the operator."""
    return _with_options(command, ("brain", "as_json"))


def _with_options(command: Command, names: tuple[str, ...]) -> Command:
    """Wraps a command in one that takes the named options. Without `operator`, that is true."""

    @wraps(command)
    def run(brain: str | None, as_json: bool, operator: bool = True, **own: object) -> None:
        command(Invocation(brain, operator, as_json), **own)

    _, *parameters = inspect.signature(command).parameters.values()
    for name in names:
        annotation, default = _SHARED_OPTIONS[name]
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, kind, default=default, annotation=annotation))
    # Typer makes the command's options from these two.
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def runs_alone(context: typer.Context) -> bool:
    """Whether no subcommand follows. One that does gets the shared options given before it."""
    if context.invoked_subcommand is None:
        return True
    shared = {name: value for name, value in context.params.items() if name in _SHARED_OPTIONS}
    context.default_map = {context.invoked_subcommand: shared}
    return False
