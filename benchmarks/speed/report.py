"""The figures as Markdown tables, and as a chart."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from benchmarks.speed.trials import Figures

Results = Mapping[str, Figures]

_CONTENDERS = ("Gardener", "semble", "code-review-graph")
_TIMES = {
    "cold": "Cold start to complete answers",
    "recall": "Recall, median",
    "save": "Save to an answer that holds it",
    "checkout": "Checkout of the other branch",
    "checkout_back": "Checkout back",
    "restart": "Restart to a fresh answer",
}


class Target(NamedTuple):
    what: str
    measured: float
    limit: float | None = None
    at_least: bool = False

    def row(self) -> str:
        measured = f"{self.measured:,.0f}" if self.measured >= 100 else f"{self.measured:.3g}"
        if self.limit is None:
            return f"| {self.what} | {measured} | | |"
        met = self.measured >= self.limit if self.at_least else self.measured <= self.limit
        bound = f"{'at least' if self.at_least else 'at most'} {self.limit:,g}"
        return f"| {self.what} | {measured} | {bound} | {'met' if met else '**missed**'} |"


def duration(seconds: float) -> str:
    if math.isinf(seconds):
        return "not within the cap"
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def tables(results: Results) -> str:
    ran = {name: results[name] for name in _CONTENDERS if name in results}
    lines = [f"| | {' | '.join(ran)} |", "|---" * (len(ran) + 1) + "|"]
    rows = {title: [duration(each[key]) for each in ran.values()] for key, title in _TIMES.items()}
    rows["In the first answer after a save"] = [
        f"{each['fresh_at_once']:,} of {each['saves']:,}" for each in ran.values()
    ]
    rows["Peak memory"] = [f"{each['peak_mb']:,.0f} MB" for each in ran.values()]
    lines += [f"| {title} | {' | '.join(cells)} |" for title, cells in rows.items()] if ran else []
    lines += ["", "| Gardener | Measured | Target | |", "|---|---|---|---|"]
    return "\n".join([*lines, *(target.row() for target in _targets(results))])


def _targets(results: Results) -> Iterator[Target]:
    ours, grep = results.get("Gardener"), results["ripgrep"]["pass"]
    if ours:
        for what, key, limit in (
            ("Cold start", "cold", 75),
            ("Recall while embedding, median", "recall", 0.12),
            ("Recall while embedding, p99", "recall_p99", 1),
            ("Save to answer", "save", 0.25),
            ("Checkout", "checkout", 40),
            ("Checkout back", "checkout_back", 12),
        ):
            yield Target(f"{what}, in ripgrep passes", ours[key] / grep, limit)
        yield Target("Saves that were in the first answer", ours["fresh_at_once"], 1000, True)
        for command in ("status", "recall"):
            ratio = ours[f"{command}_command"] / ours["python"]
            yield Target(f"`gardener {command}`, in starts of Python", ratio, 5)
        first = ours["mcp_first_answer"] / ours["python"]
        yield Target("First answer of `gardener mcp`, in starts of Python", first)
        yield Target("Peak memory, MB", ours["peak_mb"], 600)
    if ours and (semble := results.get("semble")):
        yield Target("Cold start, times faster than semble", semble["cold"] / ours["cold"], 2, True)
        yield Target("Recall, as a share of semble's", ours["recall"] / semble["recall"], 1)
        yield Target("Restart, as a share of semble's", ours["restart"] / semble["restart"], 0.5)
        best = min(results[name]["save"] for name in _CONTENDERS[1:] if name in results)
        yield Target(
            "Save to answer, times faster than the best peer", best / ours["save"], 20, True
        )
    if ours and (large := results.get("ten copies")):
        for key, limit in (("cold", 12), ("save", 2), ("recall", 4)):
            yield Target(
                f"Ten copies against one: {_TIMES[key].lower()}", large[key] / ours[key], limit
            )
    if rest := results.get("at rest"):
        yield Target("CPU time until the last vector, in seconds", rest["embedding_cpu"])
        yield Target("Memory at rest, MB", rest["rest_mb"], 300)
        yield Target("Idle, percent of a core", 100 * rest["idle_core_share"], 0.1)
        yield Target("Idle, index files written", rest["idle_writes"], 0)


def chart(results: Results) -> str:
    """SVG: a bar for each contender and time, on a logarithmic scale from 1 ms."""
    colours = dict(zip(_CONTENDERS, ("#2e8b57", "#7d8590", "#b8bfc7"), strict=True))

    def across(seconds: float) -> float:
        return 215 + 85 * math.log10(max(seconds, 0.001) * 1000)

    parts, top = [], 50
    for key, title in _TIMES.items():
        parts.append(f'<text x="205" y="{top + 27}" text-anchor="end">{title}</text>')
        for name, colour in colours.items():
            if name in results and math.isfinite(seconds := results[name][key]):
                bar = f'y="{top}" width="{across(seconds) - 215:.0f}" height="13" fill="{colour}"'
                parts.append(f'<rect x="215" {bar}/>')
                at = f'x="{across(seconds) + 5:.0f}" y="{top + 11}"'
                parts.append(f"<text {at}>{duration(seconds)}</text>")
            elif name in results:
                parts.append(f'<text x="215" y="{top + 11}">{name}: not within the cap</text>')
            top += 15
        top += 14
    for place, (name, colour) in enumerate(colours.items()):
        parts.append(
            f'<rect x="{215 + 100 * place}" y="14" width="12" height="12" fill="{colour}"/>'
        )
        parts.append(f'<text x="{232 + 100 * place}" y="24">{name}</text>')
    grep = results["ripgrep"]["pass"]
    line = f'd="M{across(grep):.0f} 42V{top}" stroke="#c2571a" stroke-dasharray="3"'
    label = f'x="{across(grep):.0f}" y="{top + 15}" text-anchor="middle" fill="#c2571a"'
    caption = f"one ripgrep pass, {duration(grep)} (logarithmic scale; shorter is better)"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 {top + 28}" '
            'font-family="sans-serif" font-size="12" fill="#1f2328">',
            '<rect width="100%" height="100%" fill="white"/>',
            f"<path {line}/><text {label}>{caption}</text>",
            *parts,
            "</svg>\n",
        ]
    )
