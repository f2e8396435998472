"""`service …`."""

import os

import typer

from brains.errors import Conflict
from gardener.cli.common import JsonOption
from gardener.cli.output import print_json, say
from gardener.clients import launch, systemd
from gardener.home import Home
from gardener.settings_file import load_settings

app = typer.Typer(help="Run the daemon as a systemd user unit.", no_args_is_help=True)


@app.command()
def install(as_json: JsonOption = False) -> None:
    """Write the user unit and start it. `up` and `down` then go through it."""
    if url := os.environ.get("GARDENER_URL"):
        raise Conflict(
            f"GARDENER_URL names the daemon at {url}, so no command would use a user unit.",
            "Unset it to run a daemon of your own.",
        )
    home = Home.from_environment()
    load_settings(home.settings)  # the journal is a poor place to learn of a typo
    systemd.install(home)
    launch.stop(home)  # one that `up` started, or the unit as it was before
    systemd.start()
    carried = list(systemd.carried_variables())
    if as_json:
        print_json({"unit": str(systemd.unit_file()), "environment": carried})
        return
    say(f"Installed and started {systemd.unit_file()}.", "green")
    if carried:
        say(f"It keeps this shell's {', '.join(carried)}.")
    say(f"It starts when you log in. Its log: {systemd.JOURNAL}")
    say("To keep it running after you log out: loginctl enable-linger")


@app.command()
def uninstall(as_json: JsonOption = False) -> None:
    """Stop and remove the user unit. Settings, memories and indexes stay."""
    removed = systemd.uninstall(Home.from_environment())
    if as_json:
        print_json({"removed": removed})
    elif removed:
        say(f"Removed {systemd.unit_file()}. `gardener up` starts the daemon without it.")
    else:
        say("The user unit was not installed.")
