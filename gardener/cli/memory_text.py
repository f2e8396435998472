"""Memories as the commands print them: in full, as a hit of `recall`, or as a row of a list."""

from textwrap import indent

from gardener.cli.output import Cell, Json, Style, age, one_line, plain, say, styled
from gardener.wording import anchor_remarks, claim_remarks

ROW_HEADER = ("ID", "KIND", "SUPPORT", "FRESHNESS", "AUTHOR", "AGE", "TEXT")

_FRESHNESS_STYLES: dict[str, Style] = {
    "fresh": "green",
    "moved": "green",
    "changed": "yellow",
    "missing": "red",
    "unanchored": "dim",
    "unknown": "dim",
}
_SUPPORT_STYLES: dict[str, Style] = {
    "supported": "green",
    "touched": "yellow",
    "refuted": "red",
    "unchecked": "dim",
    "unknown": "dim",
}
_DIFF_STYLES: dict[str, Style] = {"+": "green", "-": "red", "@": "dim"}


def print_memory(memory: Json) -> None:
    """Prints it in full. A bar sets its text off, so that it cannot pass for Gardener's words."""
    traits = [memory["status"], memory["kind"], f"by {memory['author']}"]
    traits += [memory["scope"]] * (memory["scope"] != "project") + ["pinned"] * memory["pinned"]
    traits += [f"authority {memory['authority']}", age(memory["recorded_at"])]
    name = styled(f"{memory['id']} r{memory['revision']}", "bold")
    print(f"{name}  {_state(memory)}  {one_line(', '.join(traits))}")
    if memory["text"]:
        print(indent(plain(memory["text"]), "  | ", lambda _: True))
    _print_support(memory, "  ")
    for anchor in memory["anchors"]:
        _print_anchor(anchor)
    for label, value in _relations(memory):
        say(f"  {label}: {one_line(value)}")
    for each in memory["judgements"]:
        if each["verdict"] != "approve" or "Redacted" in each["reason"]:
            say(f"  {each['judge']}: {each['reason']}", "yellow")


def print_outcome(memory: Json) -> None:
    """Prints it in full, with what the daemon says of the request."""
    print_memory(memory)
    if memory["repeat"]:
        say("This was already known, so nothing was added.")
    if memory["note"]:
        say(memory["note"], "yellow")


def print_claims(memory: Json) -> None:
    if memory["claims"]:
        say("\nClaims", "bold")
    for claim in memory["claims"]:
        remarks = claim_remarks(
            claim["holds"], claim["reason"], claim["path"], claim["line"], claim["commit"]
        )
        line = one_line(f"  {claim['kind']} {claim['quote']}: {'; '.join(remarks)}")
        say(line, "red" if claim["holds"] is False else None)


def print_history(history: Json) -> None:
    if len(history["revisions"]) > 1:
        say("\nRevisions", "bold")
        for each in history["revisions"]:
            retired = " (retired as wrong)" if each["retired_at"] else ""
            say(one_line(f"  r{each['revision']} by {each['author']}{retired}: {each['text']}"))
    say("\nHistory", "bold")
    for event in history["events"]:
        action, detail = event["action"].removeprefix("memory."), event["detail"]
        details = [f"{key}={value}" for key, value in detail.items() if key != "digest"]
        when = event["at"][:19].replace("T", " ")
        say(one_line(f"  {when}  {event['actor']}  {action}  {' '.join(details)}"))
        if why := " ".join(filter(None, (event["reason"], *event["evidence"]))):
            say(f"    | {one_line(why)}")
        if event["decision"]:
            say(f"    to undo it: --decision {event['decision']}", "dim")


def print_hit(hit: Json) -> None:
    print(f"{styled(hit['id'], 'cyan')}  {_state(hit)}  {hit['kind']} by {plain(hit['author'])}")
    for line in hit["text"].split("\n"):
        say(f"    {line}")
    _print_support(hit, "    ")
    _print_diff(hit["changed_lines"])
    for anchor in hit["anchors"]:
        remarks = "; ".join([anchor["freshness"], *_remarks(anchor)])
        say(one_line(f"    cites {anchor['ref']} ({remarks})"), "dim")
    if hit["conflicts"]:
        say(f"    conflicts with {', '.join(hit['conflicts'])}", "yellow")


def memory_row(memory: Json) -> list[Cell]:
    lost = [fact for anchor in memory["anchors"] for fact in anchor["lost"]]
    freshness = memory["freshness"] + (f" (lost {', '.join(lost)})" if lost else "")
    return [
        memory["id"],
        memory["kind"] + ", pinned" * memory["pinned"],
        (memory["support"], _SUPPORT_STYLES[memory["support"]]),
        (freshness, _FRESHNESS_STYLES[memory["freshness"]]),
        memory["author"],
        age(memory["recorded_at"]),
        memory["text"],
    ]


def _state(memory: Json) -> str:
    return f"{_freshness(memory)}  {styled(memory['support'], _SUPPORT_STYLES[memory['support']])}"


def _print_support(memory: Json, margin: str) -> None:
    if reason := memory["support_reason"]:
        say(f"{margin}{memory['support']}: {one_line(reason)}", _SUPPORT_STYLES[memory["support"]])
    if memory["suggestion"]:
        say(f"{margin}suggested text: {one_line(memory['suggestion'])}")


def _freshness(memory_or_anchor: Json) -> str:
    freshness = memory_or_anchor["freshness"]
    return styled(freshness, _FRESHNESS_STYLES[freshness])


def _remarks(anchor: Json, commit: str | None = None) -> list[str]:
    return anchor_remarks(
        anchor["freshness"],
        anchor["reason"],
        anchor["path"],
        anchor["symbol"],
        anchor["lost"],
        commit,
    )


def _print_anchor(anchor: Json) -> None:
    remarks = one_line("; ".join(_remarks(anchor, anchor["commit"])))
    print(f"  {one_line(anchor['ref'])}  {_freshness(anchor)}  {remarks}".rstrip())
    _print_diff(anchor["diff"])


def _print_diff(diff: str | None) -> None:
    for line in diff.split("\n") if diff else ():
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
