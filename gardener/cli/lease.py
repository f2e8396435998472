"""`lease …`."""

from typing import Annotated, Any

import typer

from gardener.cli.common import BrainOption, JsonOption, OperatorOption, Remote, as_caller
from gardener.cli.groups import runs_alone
from gardener.cli.output import age, print_json, say

app = typer.Typer()


@app.callback(invoke_without_command=True)
def lease(context: typer.Context, brain: BrainOption = None, as_json: JsonOption = False) -> None:
    """Show who holds the lease that makes the project's reconciles wait."""
    if runs_alone(context):
        _report(Remote(as_caller(False), brain).call("GET", "lease"), as_json)


@app.command()
def take(
    ttl: Annotated[float | None, typer.Option(metavar="SECONDS", help="By default, 900.")] = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take the lease, or renew your own."""
    body = {} if ttl is None else {"ttl_s": ttl}
    _report(Remote(as_caller(operator), brain).call("POST", "lease", body=body), as_json)


@app.command()
def release(
    brain: BrainOption = None, operator: OperatorOption = False, as_json: JsonOption = False
) -> None:
    """End your lease. An operator can end anyone's."""
    _report(Remote(as_caller(operator), brain).call("DELETE", "lease"), as_json)


def _report(answer: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(answer)
    elif answer["holder"] is None:
        say("Nobody holds the lease.")
    else:
        say(f"{answer['holder']} holds the lease. It ends {age(answer['expires_at'])}.")
