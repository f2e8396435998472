"""How often an anchor's verdict is wrong: across real releases, formatters and seeded edits.

    python -m benchmarks.anchors [--verbose] [NAME ...]

It needs pip, npm and apt-get for the packages, and their formatters on the PATH. A package whose
formatter is absent is named and left out.
"""

import argparse
import shutil
from collections.abc import Sequence

from benchmarks.anchors import formatters, releases
from benchmarks.anchors.packages import PACKAGES
from benchmarks.anchors.releases import UPGRADES


def main() -> None:
    names = [each.name for each in (*UPGRADES, *PACKAGES)]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(names)}")
    parser.add_argument("--verbose", action="store_true", help="list each wrong or unknown verdict")
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"no such name: {', '.join(sorted(unknown))}")
    chosen = options.names or names

    if upgrades := [upgrade for upgrade in UPGRADES if upgrade.name in chosen]:
        print_header(releases.COLUMNS)
    for upgrade in upgrades:
        tally = releases.measure(upgrade)
        print_row(releases.row(upgrade, tally), tally.notes if options.verbose else [])

    if packages := [package for package in PACKAGES if package.name in chosen]:
        print_header(formatters.COLUMNS)
    for package in packages:
        if not shutil.which(package.formatter[0]):
            print_row([package.name, f"left out: {package.formatter[0]} is not installed"])
            continue
        tally = formatters.measure(package)
        print_row(formatters.row(package, tally), tally.notes if options.verbose else [])


def print_header(columns: Sequence[str]) -> None:
    print()
    print_row(columns)
    print("|---" * len(columns) + "|")


def print_row(cells: Sequence[object], notes: Sequence[str] = ()) -> None:
    print(f"| {' | '.join(map(str, cells))} |", *notes, sep="\n", flush=True)


if __name__ == "__main__":
    main()
