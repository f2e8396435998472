"""The `token` commands."""

from typing import Annotated
from urllib.parse import quote

import typer

from gardener.cli.invocation import (
    JsonOption,
    OperatorOption,
    caller_client,
)
from gardener.cli.output import (
    Json,
    age,
    report,
    table,
    warn,
)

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
    report(caller_client(operator).call("POST", "/v1/tokens", body), as_json, _print_issued)


@app.command("list")
def list_tokens(operator: OperatorOption = False, as_json: JsonOption = False) -> None:
    """List the named tokens."""
    report(caller_client(operator).call("GET", "/v1/tokens"), as_json, _print_tokens)


@app.command()
def revoke(
    name: Annotated[str, typer.Argument(help="As `token list` shows it.")],
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Revoke a token at once. `operator` and `agent` get a new one, in their files."""
    answer = caller_client(operator).call("DELETE", f"/v1/tokens/{quote(name, safe='')}")
    report(answer, as_json, f"The token of {name} is revoked.")


def _print_issued(issued: Json) -> None:
    print(issued["token"])
    warn("Keep it now: only its digest is stored.")


def _print_tokens(answer: Json) -> None:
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
