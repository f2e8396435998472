"""`doctor`: what is wrong, and the command that mends it."""

from dataclasses import asdict

import typer

from gardener.cli.checkups.finding import Level
from gardener.cli.checkups.rounds import examine
from gardener.cli.common import JsonOption
from gardener.cli.output import Style, one_line, plural, print_json, say, styled
from gardener.home import Home

_STYLES: dict[Level, Style] = {"ok": "green", "note": "yellow", "problem": "red"}


def doctor(as_json: JsonOption = False) -> None:
    """Check the whole set-up, with or without the daemon. Exits 1 if there is a problem."""
    findings = list(examine(Home.from_environment()))
    problems = sum(finding.level == "problem" for finding in findings)
    if as_json:
        print_json({"ok": not problems, "checks": list(map(asdict, findings))})
    else:
        for each in findings:
            level = styled(f"{each.level:<7}", _STYLES[each.level])
            print(f"{level}  {each.check:<8}  {one_line(each.message)}")
            if each.remedy:
                say(f"{'':<19}{one_line(each.remedy)}", "cyan")
        say(f"\n{plural(problems, 'problem')} found." if problems else "\nNo problem found.")
    raise typer.Exit(1 if problems else 0)
