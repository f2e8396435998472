"""The `backup`, `restore` and `ledger` commands."""

import asyncio
import os
from contextlib import AsyncExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from brains.callers import Caller, qualified
from brains.clock import utc_now
from brains.errors import Conflict, GardenerError, InvalidInput, NotFound, Unavailable
from brains.ledger.backup import BackupFolder, copy_ledger, drafting, is_ledger, not_for_postgres
from gardener import lock
from gardener.cli.invocation import (
    JsonOption,
    operator_client,
)
from gardener.cli.output import (
    print_json,
    say,
    warn,
)
from gardener.clients import launch
from gardener.clients.http import daemon_url
from gardener.daemon.daemon import daemon_id, member_name
from gardener.home import Home
from gardener.settings import LedgerSettings, describe, load_settings, save_ledger
from gardener.wording import plural

app = typer.Typer(help="Manage the ledger as a whole.", no_args_is_help=True)


def backup(
    file: Annotated[Path, typer.Argument(help="A new file, or an earlier backup to replace.")],
    as_json: JsonOption = False,
) -> None:
    """Write a checked copy of the ledger. The daemon may be running."""
    home, target = Home.from_environment(), file.expanduser().resolve()
    _check_target(target, home)
    if daemon_url(home):
        with drafting(target.parent) as download:
            download.write_bytes(operator_client().send("GET", "/v1/backup", None, None))
            copy_ledger(download, target)
    else:
        _require_sqlite(home)
        _require_file(home)
        copy_ledger(home.ledger, target)
    if home.ledger.exists():
        try:
            BackupFolder(home.ledger).link_to(target, utc_now())
        except Unavailable as error:
            warn(f"{error.message} A purge will not name this backup.")
    size = target.stat().st_size
    if as_json:
        print_json({"path": str(target), "bytes": size})
    else:
        say(f"Backed up to {target} ({size / 1e6:,.1f} MB).", "green")


def restore(
    file: Annotated[Path, typer.Argument(help="A backup.")],
    force: Annotated[bool, typer.Option("--force", help="Accept a broken audit chain.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Replace the ledger with a backup. What was forgotten since stays forgotten."""
    from brains.memory import restoring

    home = _own_home("a restore")
    _require_sqlite(home)
    os.umask(0o077)
    with lock.holding(home):
        person = Caller("operator", "operator")
        done = asyncio.run(
            restoring.restore(file.expanduser(), home.ledger, person, daemon_id(home), force=force)
        )
    replaced, unread = done.replaced and str(done.replaced), list(map(str, done.unread))
    if as_json:
        print_json(asdict(done) | {"replaced": replaced, "unread": unread})
        return
    say(f"Restored {plural(done.memories, 'active memory', 'active memories')}.", "green")
    if done.refusals_carried or done.memories_ended:
        refusals = plural(done.refusals_carried, "later refusal")
        ended = plural(done.memories_ended, "memory", "memories")
        say(f"Carried forward {refusals}; {ended} stayed forgotten or rejected.")
    for path in unread:
        say(f"Not all of {path} can be read: what only it knew as forgotten is back.", "yellow")
    if replaced:
        say(f"The ledger that was there is kept as {replaced}.")
    say(f"Start the daemon with `{launch.start_command(home)}`.")


@app.command()
def move(
    url: Annotated[str, typer.Argument(help="An empty database: postgresql://USER@HOST/NAME.")],
    member: Annotated[str | None, typer.Option(help="Your name in the team's ledger.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Copy the whole SQLite ledger into PostgreSQL, check the copy, and switch to it."""
    home = _own_home("a move")
    present = load_settings(home.settings).ledger
    try:
        given = {"url": url or "none", "member": member or present.member}
        team = LedgerSettings.model_validate(given)
    except ValidationError as error:
        raise InvalidInput(f"Bad arguments: {describe(error.errors())}.") from None
    if present.url and present.url != team.url:
        raise Conflict(
            f"This daemon already uses a PostgreSQL ledger, so {home.ledger} is out of date.",
            "Move that one with pg_dump. To move the file all the same, remove `[ledger] url`.",
        )
    _require_file(home)
    with lock.holding(home):
        member = member_name(home, team)
        label, rows = asyncio.run(_move(home.ledger, url, member))
        try:
            save_ledger(home.settings, {"url": url, "member": member})
        except GardenerError as error:
            raise Unavailable(
                f"The ledger was moved, but the settings still name the old one. {error.message}",
                f'Set `url` and `member = "{member}"` under [ledger] before the next start.',
            ) from None
    if as_json:
        print_json({"ledger": label, "member": member, "rows": rows, "left": str(home.ledger)})
        return
    memories = plural(rows["memories"], "memory", "memories")
    say(f"Moved {memories} to {label}, and checked {plural(sum(rows.values()), 'row')}.", "green")
    say(f"You are {member} there. The URL, with any password, is saved in {home.settings}.")
    say(f"{home.ledger} and its backups are no longer used, and no purge reaches them.")
    say(f"Start the daemon with `{launch.start_command(home)}`.")


async def _move(file: Path, url: str, member: str) -> tuple[str, dict[str, int]]:
    from brains.ledger import moving
    from brains.ledger.ledger import Ledger

    person = Caller(qualified("operator", member), "operator")
    async with AsyncExitStack() as stack:
        source, target = Ledger(file), Ledger(url)
        stack.push_async_callback(source.close)
        stack.push_async_callback(target.close)
        return target.label, await moving.move(source, target, person)


def _own_home(work: str) -> Home:
    if url := os.environ.get("GARDENER_URL"):
        raise Conflict(
            f"GARDENER_URL names the daemon at {url}, and {work} works on this user's files.",
            "For the system unit, run it through `gardenerctl`; see docs/service.md.",
        )
    return Home.from_environment()


def _require_file(home: Home) -> None:
    if not home.ledger.exists():
        raise NotFound(f"There is no ledger at {home.ledger} yet.", "`gardener up` makes it.")


def _require_sqlite(home: Home) -> None:
    if load_settings(home.settings).ledger.url:
        raise not_for_postgres()


def _check_target(target: Path, home: Home) -> None:
    if not target.parent.is_dir():
        raise InvalidInput(f"There is no folder {target.parent}.", "Make it first.")
    if target.is_dir():
        raise InvalidInput(f"{target} is a folder.", f"Name a file, as in {target}/gardener.db.")
    ledger = home.ledger.resolve()
    if target.parent == ledger.parent and target.name.partition("-")[0] == ledger.name:
        raise InvalidInput(f"{target} is the ledger itself.", "Name another file.")
    if target.exists() and not (target.is_file() and (is_ledger(target) or _is_empty(target))):
        raise Conflict(f"{target} exists, and is not a backup.", "Name another file.")


def _is_empty(file: Path) -> bool:
    return file.stat().st_size == 0
