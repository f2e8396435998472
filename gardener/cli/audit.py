"""`audit verify`."""

import typer

from gardener.cli.common import JsonOption, as_operator
from gardener.cli.output import plural, print_json, say

app = typer.Typer(help="Check the record of every change.", no_args_is_help=True)


@app.command()
def verify(as_json: JsonOption = False) -> None:
    """Check the hash chain. Exits 1 at the first broken link."""
    report = as_operator().call("GET", "/v1/audit/verify")
    if as_json:
        print_json(report)
    elif report["ok"]:
        say(f"The audit chain is sound: {plural(report['checked'], 'row')}.", "green")
    else:
        say(f"{report['reason']} The {plural(report['checked'], 'row')} before it hold.", "red")
    raise typer.Exit(0 if report["ok"] else 1)
