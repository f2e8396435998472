"""`open`."""

import os
import sys
import webbrowser
from typing import Annotated

import typer

from gardener.cli.common import JsonOption, OperatorOption, as_caller
from gardener.cli.output import print_json


def open_console(
    browser: Annotated[bool, typer.Option(help="Start a browser with the link.")] = True,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Open the console in a browser, signed in."""
    link = as_caller(operator).call("POST", "/v1/console/link")
    if as_json:
        print_json(link)
        return
    print(link["url"], flush=True)
    minutes = link["expires_in_s"] / 60
    print(f"The link signs one browser in, within {minutes:g} minutes.", file=sys.stderr)
    if browser and not (_has_a_screen() and webbrowser.open(link["url"])):
        print("No browser was started. Open the link in yours.", file=sys.stderr)


def _has_a_screen() -> bool:
    """Without one, Python would start a text browser, and that would use the link up."""
    signs = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform == "darwin" or any(map(os.environ.get, signs))
