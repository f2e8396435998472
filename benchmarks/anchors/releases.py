"""Every function of one Python release, checked in a later one. CPython's `ast` gives the truth."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.anchors.trial import Tally, trial
from benchmarks.trees import source_tree
from brains.anchors.evidence import HOLDS, Verdict

COLUMNS = (
    *("Upgrade", "Unchanged", "False alarms", "File hash", "Text hash", "Changed or gone"),
    *("Misses", "Moves followed", "Wrong moves", "Unknown", "Refused"),
)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Upgrade(NamedTuple):
    project: str
    old: str
    new: str

    @property
    def name(self) -> str:
        return f"{self.project}-{self.old}-{self.new}"


UPGRADES = (
    Upgrade("django", "4.0.2", "4.0.3"),
    Upgrade("django", "4.2", "5.2"),
    Upgrade("flask", "2.2.5", "3.0.3"),
)


class Function(NamedTuple):
    """All definitions of one name in one file, such as a property's getter and setter."""

    name: str
    trees: tuple[str, ...]
    text: str
    file_text: str


def measure(upgrade: Upgrade) -> Tally:
    old_tree, new_tree = (source_tree(upgrade.project, v) for v in (upgrade.old, upgrade.new))
    tally = Tally()
    old, new = functions(old_tree), functions(new_tree)
    arrivals = defaultdict(list)
    for ref, function in new.items():
        if ref not in old:
            arrivals[function.name, function.trees].append(ref)
    with trial() as product:
        product.put(old_tree, old_tree.rglob("*.py"))
        product.ingest()
        cited = product.cite(old, tally)
        product.put(new_tree, new_tree.rglob("*.py"))
        product.ingest()
        for ref, evidence in cited.items():
            verdict, was = product.check(evidence), old[ref]
            moves = [] if ref in new else arrivals[was.name, was.trees]
            score(tally, ref, was, new.get(ref), moves, verdict)
            there = str(verdict.place)
            if verdict.place and there != ref and there in old:
                tally.note("wrong move", f"{ref} to {there}, which already existed")
            elif verdict.freshness == "moved" and there not in moves:
                tally.note("wrong move", f"{ref} to {there}")
    return tally


def score(
    tally: Tally, ref: str, was: Function, now: Function | None, moves: list[str], verdict: Verdict
) -> None:
    """`moves` are the new places that have the function's name and syntax tree."""
    stayed = now is not None and now.trees == was.trees
    unchanged = stayed or len(moves) == 1
    tally["unchanged" if unchanged else "changed"] += 1
    if unchanged:
        tally["file hash"] += not (now and now.file_text == was.file_text)
        tally["text hash"] += not (now and now.text == was.text)
        tally["moves"] += not stayed
        tally["moves followed"] += verdict.freshness == "moved" and [str(verdict.place)] == moves
    if verdict.freshness == "unknown":
        tally.note("unknown", f"{ref} ({verdict.reason})")
    elif unchanged and verdict.freshness not in HOLDS:
        tally.note("false alarm", f"{ref} ({verdict.reason})")
    elif not unchanged and verdict.freshness in HOLDS and str(verdict.place) not in moves:
        tally.note("miss", ref)


def row(upgrade: Upgrade, tally: Tally) -> list[object]:
    return [
        f"{upgrade.project} {upgrade.old} to {upgrade.new}",
        *(tally["unchanged"], tally["false alarm"]),
        *(tally.share("file hash", "unchanged"), tally.share("text hash", "unchanged")),
        *(tally["changed"], tally["miss"], f"{tally['moves followed']} of {tally['moves']}"),
        *(tally["wrong move"], tally["unknown"], tally["refused"]),
    ]


def functions(tree: Path) -> dict[str, Function]:
    """Each function of a tree, by the reference that cites it."""
    found = {}
    for file in sorted(tree.rglob("*.py")):
        text = file.read_text(encoding="utf-8")
        lines, module = text.split("\n"), ast.parse(text)
        for node in ast.walk(module):
            if (
                isinstance(node, (*_FUNCTIONS, ast.ClassDef))
                and ast.get_docstring(node) is not None
            ):
                del node.body[0]
        by_name = defaultdict(list)
        for name, node in _definitions(module, ""):
            by_name[name].append(node)
        for name, nodes in by_name.items():
            if any(isinstance(node, _FUNCTIONS) for node in nodes):
                trees = tuple(sorted(map(ast.dump, nodes)))
                own = "\n".join(line for node in nodes for line in lines[_lines_of(node)])
                found[f"{file.relative_to(tree)}::{name}"] = Function(name, trees, own, text)
    return found


def _definitions(scope: ast.AST, prefix: str) -> Iterator[tuple[str, ast.AST]]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            yield prefix + node.name, node
            yield from _definitions(node, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from _definitions(node, prefix)


def _lines_of(node: ast.AST) -> slice:
    return slice(min(part.lineno for part in (node, *node.decorator_list)) - 1, node.end_lineno)
