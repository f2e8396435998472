"""The `audit verify` command. It loads the ledger's code only if no daemon can be asked."""

import os
from typing import Any

import typer

from brains.errors import NotFound
from gardener.cli.invocation import (
    JsonOption,
    operator_client,
)
from gardener.cli.output import (
    print_json,
    say,
)
from gardener.clients.http import NotRunning
from gardener.home import Home
from gardener.wording import plural

app = typer.Typer(help="Check the record of every change.", no_args_is_help=True)


@app.command()
def verify(as_json: JsonOption = False) -> None:
    """Check the hash chain, with or without the daemon. Exits 1 at the first broken link."""
    try:
        chain = operator_client().call("GET", "/v1/audit/verify")
    except NotRunning:
        if os.environ.get("GARDENER_URL"):  # that daemon's ledger is not this home's
            raise
        import asyncio

        chain = asyncio.run(_verify_directly(Home.from_environment()))
    if as_json:
        print_json(chain)
    elif chain["ok"]:
        say(f"The audit chain is sound: {plural(chain['checked'], 'row')}.", "green")
    else:
        say(f"{chain['reason']} The {plural(chain['checked'], 'row')} before it hold.", "red")
    raise typer.Exit(0 if chain["ok"] else 1)


async def _verify_directly(home: Home) -> dict[str, Any]:
    from dataclasses import asdict

    from brains.ledger import audit, schema
    from brains.ledger.ledger import Ledger
    from gardener.settings import load_settings

    url = load_settings(home.settings).ledger.url
    if not url and not home.ledger.exists():
        raise NotFound(f"There is no ledger at {home.ledger} yet.", "`gardener up` makes it.")
    ledger = Ledger(url.get_secret_value() if url else home.ledger)
    try:
        if await ledger.stored_schema() != schema.latest():  # only the daemon migrates
            raise NotRunning
        chain = await audit.verify(ledger)
    finally:
        await ledger.close()
    return {"ok": chain.ok, **asdict(chain)}
