"""The reference pages name every command, route and field that there is, and no other."""

import re
from pathlib import Path

import pytest
import typer

from brains import errors
from gardener.api.errors import status_of
from gardener.cli.main import build

DOCS = Path(__file__).parents[1] / "docs"
CLI, HTTP = (DOCS / "cli.md").read_text(), (DOCS / "http.md").read_text()


def commands(group, above=""):
    for name, command in group.commands.items():
        if not hasattr(command, "commands") or command.invoke_without_command:
            yield f"{above}{name}", command
        if hasattr(command, "commands"):
            yield from commands(command, f"{above}{name} ")


@pytest.fixture
async def openapi(garden):
    await garden.start()
    return await garden.call("GET", "/openapi.json")


def test_every_command_is_listed():
    cells = re.findall(r"(?m)^\| (.*?) \|", CLI.partition("## Running")[2])
    listed = {name.strip() for cell in cells for name in re.findall(r"`([a-z][a-z -]*)", cell)}
    assert listed == dict(commands(typer.main.get_command(build()))).keys()


def test_every_argument_and_option_has_help():
    helps = {
        f"{name}: {parameter.name}": parameter.help
        for name, command in commands(typer.main.get_command(build()))
        for parameter in command.params
        if not parameter.hidden
    }
    assert helps["up: force"]
    assert [name for name, help in helps.items() if not help] == []


def test_every_command_accepts_operator():
    options = {
        name: [option for parameter in command.params for option in parameter.opts]
        for name, command in commands(typer.main.get_command(build()))
    }
    assert "audit verify" in options
    assert [name for name in options if options[name].count("--operator") != 1] == []


async def test_every_route_is_listed(openapi):
    served = {
        f"{method.upper()} {path.replace('/v1/brains/{name}', 'B')}"
        for path, methods in openapi["paths"].items()
        for method in methods
    }
    listed = set(re.findall(r"`((?:GET|POST|PUT|PATCH|DELETE) [^`]+)`", HTTP))
    assert listed == served | {"POST /mcp"}


async def test_every_field_of_a_shape_is_listed(openapi):
    schemas = openapi["components"]["schemas"]
    for shape in ("Status", "Hit", "Memory", "Anchor", "Alert"):
        section = HTTP.partition(f"### {shape}\n")[2].partition("\n### ")[0]
        assert schemas[shape]["properties"].keys() <= set(re.findall(r"`(\w+)`", section)), shape
    # Two classes of one name would get names with their modules in them, in generated clients too.
    assert [name for name in schemas if not name.isalpha()] == []


def test_every_error_is_listed_with_its_status():
    for kind in vars(errors).values():
        if isinstance(kind, type) and errors.GardenerError in kind.__mro__[1:]:
            assert f"| {status_of(kind.__new__(kind))} | `{kind.code}` |" in HTTP
