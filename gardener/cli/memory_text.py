"""Memories, written out for a person."""

from textwrap import indent
from typing import Any

from gardener.cli.output import FRESHNESS_STYLES, Style, age, one_line, plain, say, styled

Json = dict[str, Any]

_DIFF_STYLES: dict[str, Style] = {"+": "green", "-": "red", "@": "dim"}


def print_memory(memory: Json) -> None:
    """The text is set off by a bar, so that it cannot pass for Gardener's own words."""
    traits = [memory["status"], memory["kind"], f"by {memory['author']}"]
    traits += [memory["scope"]] * (memory["scope"] != "project") + ["pinned"] * memory["pinned"]
    traits += [f"authority {memory['authority']}", age(memory["recorded_at"])]
    name = styled(f"{memory['id']} r{memory['revision']}", "bold")
    print(f"{name}  {_freshness(memory)}  {one_line(', '.join(traits))}")
    if memory["text"]:
        print(indent(plain(memory["text"]), "  | ", lambda _: True))
    for anchor in memory["anchors"]:
        _print_anchor(anchor)
    for label, value in _relations(memory):
        say(f"  {label}: {one_line(value)}")
    for each in memory["judgements"]:
        if each["verdict"] != "approve" or "Redacted" in each["reason"]:
            say(f"  {each['judge']}: {each['reason']}", "yellow")


def print_outcome(memory: Json) -> None:
    print_memory(memory)
    if memory["repeat"]:
        say("This was already known, so nothing was added.")
    if memory["note"]:
        say(memory["note"], "yellow")


def print_history(history: Json) -> None:
    if len(history["revisions"]) > 1:
        say("\nRevisions", "bold")
        for each in history["revisions"]:
            retired = " (retired as wrong)" if each["retired_at"] else ""
            say(one_line(f"  r{each['revision']} by {each['author']}{retired}: {each['text']}"))
    say("\nHistory", "bold")
    for event in history["events"]:
        action, detail = event["action"].removeprefix("memory."), event["detail"]
        told = [f"{key}={value}" for key, value in detail.items() if key != "digest"]
        when = event["at"][:19].replace("T", " ")
        say(one_line(f"  {when}  {event['actor']}  {action}  {' '.join(told)}"))


def _freshness(judged: Json) -> str:
    return styled(judged["freshness"], FRESHNESS_STYLES[judged["freshness"]])


def _print_anchor(anchor: Json) -> None:
    details = [anchor["reason"]] if anchor["reason"] else []
    if anchor["lost"]:
        details.append(f"lost: {', '.join(anchor['lost'])}")
    if anchor["commit"]:
        details.append(f"commit {anchor['commit'][:10]}")
    ref, told = one_line(anchor["ref"]), one_line("; ".join(details))
    print(f"  {ref}  {_freshness(anchor)}  {told}".rstrip())
    for line in anchor["diff"].split("\n") if anchor["diff"] else ():
        say(f"    {line}", _DIFF_STYLES.get(line[:1]))


def _relations(memory: Json) -> list[tuple[str, str]]:
    proposal = memory["proposal"]
    relations = {
        "proposes": proposal and f"{proposal['verb']} {proposal['id']} r{proposal['revision']}",
        "conflicts with": ", ".join(memory["conflicts"]),
        "resembles": ", ".join(memory["duplicates"]),
        "supersedes": memory["supersedes"],
        "superseded by": memory["superseded_by"],
        "valid from": memory["valid_from"],
        "valid until": memory["valid_until"],
        "revisit": memory["revisit_when"],
        "origin": memory["origin"],
    }
    return [(label, value) for label, value in relations.items() if value]
