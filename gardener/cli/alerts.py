"""`alerts` and `alerts ack`."""

from typing import Annotated, Any

import typer

from brains.errors import InvalidInput
from gardener.cli.common import BrainOption, JsonOption, Remote, as_operator
from gardener.cli.groups import runs_alone
from gardener.cli.output import Cell, age, plural, print_json, say, table

app = typer.Typer()


@app.callback(invoke_without_command=True)
def alerts(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Acknowledged ones too.")] = False,
    brain: BrainOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the open alerts, urgent and then newest first."""
    if not runs_alone(context):
        return
    answer = Remote(as_operator(), brain).whole("alerts", "alerts", acknowledged=everything)
    if as_json:
        print_json(answer)
        return
    rows = [_row(alert) for alert in answer["alerts"]]
    print(table(("ID", "KIND", "RAISED", "COUNT", "MESSAGE"), rows) if rows else "No open alerts.")
    if answer["dropped"]:
        say(f"The cap has dropped {plural(answer['dropped'], 'alert')} so far.", "dim")


@app.command()
def ack(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="As `alerts` lists them.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every open alert.")] = False,
    brain: BrainOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take alerts off the open list, until they have something new to say."""
    if everything == bool(ids):
        raise InvalidInput(
            "Give either the ids of alerts or --all.", "`gardener alerts` lists them."
        )
    remote = Remote(as_operator(), brain)
    chosen = set(ids or (alert["id"] for alert in remote.whole("alerts", "alerts")["alerts"]))
    answer = remote.call("POST", "alerts", "ack", body={"ids": list(chosen)})
    if as_json:
        print_json(answer)
    else:
        say(f"Acknowledged {plural(len(chosen), 'alert')}; {answer['total']:,} still open.")


def _row(alert: dict[str, Any]) -> list[Cell]:
    kind: Cell = alert["kind"]
    if alert["acknowledged"]:
        kind = f"{kind} (acknowledged)", "dim"
    elif alert["urgent"]:
        kind = f"{kind} (urgent)", "red"
    return [alert["id"], kind, age(alert["raised_at"]), str(alert["count"]), alert["message"]]
