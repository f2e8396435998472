"""The `project` commands."""

from typing import Annotated

import typer

from gardener.cli.invocation import Invocation, JsonOption, as_operator, operator_client
from gardener.cli.output import Json, report, table

app = typer.Typer(help="List projects, and bind a brain to another one.", no_args_is_help=True)


@app.command("list")
def list_projects(as_json: JsonOption = False) -> None:
    """List the projects, with their active memories and their brains on this machine."""
    answer = operator_client().call("GET", "/v1/projects", query={"limit": 10_000})
    report(answer, as_json, _print_projects)


@app.command()
@as_operator
def bind(
    run: Invocation,
    project: Annotated[str, typer.Argument(help="As `gardener project list` names it.")],
    new: Annotated[bool, typer.Option("--new", help="Make the project, empty.")] = False,
) -> None:
    """Give a brain's repository another project. No memory moves, and none is lost."""
    brain = run.brain.post("project", project=project, new=new)
    run.report(brain, f"{brain['name']} now has the memories of the project {brain['project']}.")


def _print_projects(answer: Json) -> None:
    rows = [
        [each["name"], f"{each['memories']:,}", ", ".join(each["brains"]) or "-"]
        for each in answer["projects"]
    ]
    print(table(("PROJECT", "MEMORIES", "BRAINS"), rows))
