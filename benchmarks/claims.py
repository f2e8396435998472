"""How many false statements are refuted, and how many true ones, on real history.

    python -m benchmarks.claims DATA CLONES

DATA is a file of JSON lines, or a folder of them. A row with `label` gives a line of an instruction
file (`repo`, `file`, `line` at `judged_at`, `written_at`), which is judged both as a memory and as
`gardener check` judges it. A row with `until` is a memory, which is followed commit by commit.
CLONES has a clone of each repository, as OWNER+NAME, and is left as it is.

With --agent or --agent-command, a reviewer also judges each labelled line, at your cost.
"""

import argparse
import asyncio
import json
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from pathlib import Path

from brains.anchors.capture import capture
from brains.anchors.checker import FreshnessChecker
from brains.anchors.checkouts import GitRevision, Readings, WorkTree
from brains.claims.checker import cited_by
from brains.claims.engine import find_claims, verdict_on
from brains.errors import GardenerError
from brains.files.roots import FileKey, Root
from brains.instructions.check import Instructions
from gardener.clients.reviewers import REVIEWERS, ask, reviewer_for
from gardener.daemon.review.batch import DEFAULT_LIMIT, task_for
from gardener.daemon.review.verdicts import real_places, verdict_by_id

HARD_TEXTS = ["a", "a.", "a/", "`a` ", "(", "*", " ", "a_b, ", "1,", "make a ", "├── a.py\n", "语"]


def git(folder, *arguments):
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def clone_of(clones, repo):
    folder = clones / repo.replace("/", "+")
    return folder / "repo" if (folder / "repo").is_dir() else folder


def failures(checkout, claims):
    verdicts = (verdict_on(checkout, claim)[0] for claim in claims)
    return [verdict.reason for verdict in verdicts if verdict.state == "fails"]


@contextmanager
def scratch_clone(clone):
    with tempfile.TemporaryDirectory() as scratch:
        git(scratch, "clone", "-q", "--shared", "--no-checkout", clone.resolve(), "tree")
        yield Path(scratch, "tree")


def check_out(folder, commit):
    """A clone may lack its largest files, which git then leaves out."""
    git(folder, "update-ref", "--no-deref", "HEAD", commit)
    try:
        git(folder, "read-tree", "-u", "--reset", commit)
    except subprocess.CalledProcessError:
        git(folder, "read-tree", commit)
        git(folder, "clean", "-qfdx")
        with suppress(subprocess.CalledProcessError):
            git(folder, "checkout-index", "-af")


def judge_lines(rows, clone, reviewer=None):
    """Gives each row the reasons for which it is refuted, as `memory` and as `check`."""
    readings = Readings()
    with scratch_clone(clone) as folder:
        root, instructions = Root("tree", folder), Instructions(readings)
        for commit, group in groupby(sorted(rows, key=judged_at), key=judged_at):
            check_out(folder, commit)
            now, same = WorkTree([root], readings), list(group)
            files = {FileKey(root.name, row["file"]): frozenset() for row in same}
            found = [each for report in instructions.check(now, files) for each in report.open]
            for row in same:
                lines = git(folder, "show", f"{commit}:{row['file']}").split("\n")
                row["text"] = row.get("text") or lines[row["line"] - 1].rstrip()
                then = GitRevision(root, row["written_at"], readings)
                row["memory"] = failures(now, find_claims(then, row["text"]))
                place = row["file"], row["line"]
                row["check"] = [each.message for each in found if (each.path, each.line) == place]
            for start in range(0, len(same) if reviewer else 0, DEFAULT_LIMIT):
                review_lines(same[start : start + DEFAULT_LIMIT], now, reviewer(folder))
    return rows


def review_lines(rows, checkout, reviewer):
    """Gives each row the reviewer's verdict, as `agent`, if a review would have applied it."""
    statements = [
        {"id": f"s_{number}", "statement": row["text"], "doubt": "; ".join(row["memory"]) or None}
        for number, row in enumerate(rows)
    ]
    try:
        task = task_for(checkout, statements)
        verdicts = asyncio.run(ask(reviewer, checkout.roots[0].path, task))
    except GardenerError as error:
        print(error.message, error.hint or "")
        verdicts = None
    for row, statement in zip(rows, statements, strict=True):
        row["agent"] = "failed" if verdicts is None else "dropped"
        with suppress(GardenerError):
            if verdicts is not None:
                verdict = verdict_by_id(statement["id"], verdicts)
                if verdict is None or verdict.verdict == "unsure":
                    row["agent"] = "unsure"
                elif real_places(checkout, verdict.evidence):
                    row["agent"] = verdict.verdict


def judged_at(row):
    return row["judged_at"]


def report_lines(rows):
    for row in rows:
        for way in ("memory", "check"):
            if bool(row[way]) != (row["label"] == "false"):
                print(
                    f"wrong as {way}: {row['id']} ({row['kind']}) {row['text'][:120]!r} {row[way]}"
                )
    for label in ("false", "true"):
        labelled = [row for row in rows if row["label"] == label]
        print(f"\n{label} lines refuted   as memories   by check")
        for kind in [*sorted({row["kind"] for row in labelled}), "all"]:
            chosen = [row for row in labelled if kind in (row["kind"], "all")]
            counts = (sum(bool(row[way]) for row in chosen) for way in ("memory", "check"))
            shown = (f"{n:3} of {len(chosen):3} {n / max(1, len(chosen)):6.1%}" for n in counts)
            print(f"{kind:12}", *shown, sep="   ")
        if counts := Counter(row["agent"] for row in labelled if "agent" in row):
            said = ("true", "false", "unsure", "dropped", "failed")
            print(f"the reviewer, on {len(labelled)}:", ", ".join(f"{counts[v]} {v}" for v in said))


def follow_memory(row, commits, revision):
    """For each refutation, whether the memory was false by then, and the reasons.

    A true memory is then verified. A false one is retired.
    """
    false_from = commits.index(row["false_at"]) if row["false_at"] else len(commits)
    checker, decisions = FreshnessChecker(), []

    def take(checkout):
        anchors = []
        for ref in row["anchors"]:
            with suppress(GardenerError):
                anchors += capture(checkout, [ref])
        return anchors, find_claims(checkout, row["text"], cited_by(anchors))

    anchors, claims = take(revision(row["written_at"]))
    for at, commit in enumerate(commits):
        now = revision(commit)
        cited = [(each, checker.check(now, each, row["text"])) for each in anchors]
        moves = {each.place: verdict.place for each, verdict in cited if verdict.place}
        reasons = failures(now, [claim.following(moves) for claim in claims])
        reasons += [
            f"{each.ref} is gone"
            for each, v in cited
            if v.freshness == "missing" and not v.name_remains
        ]
        if reasons:
            decisions.append((at >= false_from, reasons))
            if at >= false_from:
                break
            anchors, claims = take(now)
    return decisions


def report_memories(rows, clone):
    span = f"{rows[0]['written_at']}..{rows[0]['until']}"
    commits = git(clone, "rev-list", "--first-parent", "--reverse", span).split()
    root, readings, revisions = Root("tree", clone), Readings(), {}

    def revision(commit):
        return revisions.setdefault(commit, GitRevision(root, commit, readings))

    counts = Counter()
    for row in rows:
        decisions = follow_memory(row, commits, revision)
        counts.update(is_false for is_false, _ in decisions)
        for is_false, reasons in decisions:
            print(
                f"{'right' if is_false else 'wrong'}: {row['id']} {row['text'][:100]!r} {reasons}"
            )
        if row["false_at"] and not any(is_false for is_false, _ in decisions):
            print(f"never flagged: {row['id']} {row['text'][:100]!r}")
    false = sum(bool(row["false_at"]) for row in rows)
    print(
        f"\n{len(rows)} memories over {len(commits)} commits: {counts.total()} decisions,"
        f" {counts[True]} about a false memory. {false - counts[True]} of {false} false ones were"
        " never flagged."
    )


def report_growth():
    checkout = WorkTree([Root("brains", Path(__file__).parents[1] / "brains")])

    print("\n# Finding claims in one repeated piece of text. Linear is 4 times.")

    def seconds(unit, length):
        start = time.process_time()
        find_claims(checkout, (unit * length)[:length])
        return time.process_time() - start

    for unit in HARD_TEXTS:
        short, long = (min(seconds(unit, length) for _ in range(3)) for length in (2000, 8000))
        print(
            f"{unit!r:14} 8,000 characters: {long * 1000:4.0f} ms, {long / short:4.1f} times 2,000"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    agent = parser.add_mutually_exclusive_group()
    agent.add_argument("--agent", choices=REVIEWERS, help="a client that reviews the lines")
    agent.add_argument("--agent-command", help="a command that does")
    options = parser.parse_args()
    chosen = options.agent, options.agent_command
    judge = partial(judge_lines, reviewer=partial(reviewer_for, *chosen) if any(chosen) else None)
    for file in sorted(options.data.glob("*.jsonl")) if options.data.is_dir() else [options.data]:
        rows = [json.loads(line) for line in file.read_text().splitlines()]
        print(f"# {file.name}")
        repos = list(dict.fromkeys(row["repo"] for row in rows))
        groups = [[row for row in rows if row["repo"] == repo] for repo in repos]
        clones = [clone_of(options.clones, repo) for repo in repos]
        if "label" in rows[0]:
            with ProcessPoolExecutor(options.jobs) as pool:
                report_lines([row for group in pool.map(judge, groups, clones) for row in group])
        else:
            for group, clone in zip(groups, clones, strict=True):
                report_memories(group, clone)
    report_growth()


if __name__ == "__main__":
    main()
