"""`token …`."""

import sys
from typing import Annotated
from urllib.parse import quote

import typer

from gardener.cli.common import JsonOption, OperatorOption, as_caller
from gardener.cli.output import age, print_json, say, table

app = typer.Typer(help="Create, list and revoke named tokens.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="The author of what is written with it.")],
    role: Annotated[str, typer.Option(help="agent or operator.")] = "agent",
    project: Annotated[list[str] | None, typer.Option(help="By default, every project.")] = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Print a new token. It is shown this once."""
    body = {"name": name, "role": role, "projects": project}
    issued = as_caller(operator).call("POST", "/v1/tokens", body)
    if as_json:
        print_json(issued)
    else:
        print(issued["token"])
        print("Keep it now: only its digest is stored.", file=sys.stderr)


@app.command("list")
def list_tokens(operator: OperatorOption = False, as_json: JsonOption = False) -> None:
    """List the named tokens."""
    answer = as_caller(operator).call("GET", "/v1/tokens")
    if as_json:
        print_json(answer)
        return
    rows = [
        [
            token["name"],
            token["role"],
            "all" if token["projects"] is None else ", ".join(token["projects"]),
            "revoked" if token["revoked"] else age(token["issued_at"]),
        ]
        for token in answer["tokens"]
    ]
    print(table(("NAME", "ROLE", "PROJECTS", "ISSUED"), rows))


@app.command()
def revoke(
    name: Annotated[str, typer.Argument(help="As `token list` shows it.")],
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """End a token at once. `operator` and `agent` get a new one, in their files."""
    answer = as_caller(operator).call("DELETE", f"/v1/tokens/{quote(name, safe='')}")
    if as_json:
        print_json(answer)
    else:
        say(f"The token of {name} is revoked.")
