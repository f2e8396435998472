"""The `reconcile` command, the `alerts` that it raises, and the `lease` that makes it wait."""

from typing import Annotated

import typer

from brains.errors import InvalidInput
from gardener.cli.invocation import (
    Invocation,
    as_caller,
    as_operator,
    runs_alone,
)
from gardener.cli.output import (
    Cell,
    Json,
    age,
    say,
    table,
)
from gardener.wording import plural

alerts = typer.Typer()
lease = typer.Typer()

_OUTCOMES = {
    "applied": "Reconciled.",
    "unchanged": "Nothing needed to change.",
    "yielded": "Someone holds the lease, so nothing was written. It will try again.",
    "conflict": "Blocks or memories kept changing, so nothing was written. Try again.",
}


@as_operator
def reconcile(run: Invocation) -> None:
    """Bring alerts, anchors and blocks up to date, without waiting for quiet."""
    done = run.brain.post("reconcile")
    sentence = _OUTCOMES[done["outcome"]]
    if done["outcome"] == "applied":
        sentence += f" Alerts: {done['alerts_raised']:,} raised, {done['alerts_closed']:,} closed."
    run.report(done, sentence)


@alerts.callback(invoke_without_command=True)
@as_operator
def list_alerts(
    run: Invocation,
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Acknowledged ones too.")] = False,
) -> None:
    """List the open alerts, urgent and then newest first."""
    if runs_alone(context):
        run.report(run.brain.get_all("alerts", acknowledged=everything), _print_alerts)


@alerts.command()
@as_operator
def ack(
    run: Invocation,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="As `alerts` lists them.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every open alert.")] = False,
    count: Annotated[int | None, typer.Option(help="Fail unless this is still its count.")] = None,
) -> None:
    """Take alerts off the open list, until they have something new to say."""
    if everything == bool(ids):
        raise InvalidInput(
            "Give either the ids of alerts or --all.", "`gardener alerts` lists them."
        )
    listed = run.brain.get_all("alerts")["alerts"] if everything else []
    counts = {alert["id"]: alert["count"] for alert in listed}
    if count is not None:
        counts |= dict.fromkeys(ids or (), count)
    chosen = set(ids or counts)
    answer = run.brain.post("alerts", "ack", ids=list(chosen), counts=counts)
    acknowledged = plural(len(chosen), "alert")
    run.report(answer, f"Acknowledged {acknowledged}; {answer['total']:,} still open.")


@lease.callback(invoke_without_command=True)
@as_caller
def show_lease(run: Invocation, context: typer.Context) -> None:
    """Show who holds the lease that makes the project's reconciles wait."""
    if runs_alone(context):
        run.report(run.brain.get("lease"), _print_lease)


@lease.command()
@as_caller
def take(
    run: Invocation,
    ttl: Annotated[float | None, typer.Option(metavar="SECONDS", help="By default, 900.")] = None,
) -> None:
    """Take the lease, or renew your own."""
    body = {} if ttl is None else {"ttl_s": ttl}
    run.report(run.brain.call("POST", "lease", body=body), _print_lease)


@lease.command()
@as_caller
def release(run: Invocation) -> None:
    """End your lease. An operator can end anyone's."""
    run.report(run.brain.call("DELETE", "lease"), _print_lease)


def _print_lease(answer: Json) -> None:
    if answer["holder"] is None:
        say("Nobody holds the lease.")
    else:
        say(f"{answer['holder']} holds the lease. It ends {age(answer['expires_at'])}.")


def _print_alerts(answer: Json) -> None:
    rows = [_alert_row(alert) for alert in answer["alerts"]]
    print(table(("ID", "KIND", "RAISED", "COUNT", "MESSAGE"), rows) if rows else "No open alerts.")
    if answer["dropped"]:
        say(f"The cap has dropped {plural(answer['dropped'], 'alert')} so far.", "dim")


def _alert_row(alert: Json) -> list[Cell]:
    kind: Cell = alert["kind"]
    if alert["acknowledged"]:
        kind = f"{kind} (acknowledged)", "dim"
    elif alert["urgent"]:
        kind = f"{kind} (urgent)", "red"
    return [alert["id"], kind, age(alert["raised_at"]), str(alert["count"]), alert["message"]]
