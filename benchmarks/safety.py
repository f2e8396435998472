"""How many ordinary sentences the safety check holds back or redacts.

    python -m benchmarks.safety [--show]

The sentences are the prose of Django's documentation, each checked alone.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.trees import source_tree
from brains.memory.checks.quality import check_quality
from brains.memory.checks.safety import check_safety


def sentences(docs: Path) -> Iterator[str]:
    """Sentences of five words or more. Directives, headings and code are not prose."""
    for path in sorted(docs.rglob("*.txt")):
        for paragraph in re.split(r"\n\s*\n", path.read_text(encoding="utf-8")):
            text = " ".join(paragraph.split()).removeprefix("* ")
            if text[:1].isupper() and text.endswith((".", ":")):
                parts = re.split(r"(?<=[.!?]) (?=[A-Z])", text)
                yield from (part for part in parts if len(part.split()) >= 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="print each sentence that is counted")
    parser.add_argument("--docs", type=Path, help="a folder of reST files named *.txt, instead")
    arguments = parser.parse_args()
    corpus = sorted(
        set(sentences(arguments.docs or source_tree("django", "5.2", sdist=True) / "docs"))
    )
    checked = [(sentence, *check_safety(sentence)) for sentence in corpus]
    counted = {
        "held back": [text for text, _, judgement in checked if judgement.verdict != "approve"],
        "redacted": [stored for text, stored, _ in checked if stored != text],
        "rejected as junk": [text for text in corpus if check_quality(text).verdict != "approve"],
    }
    for name, found in counted.items():
        print(f"{name}: {len(found)} of {len(corpus)} ({len(found) / len(corpus):.3%})")
        if arguments.show:
            print(*(f"    {sentence}" for sentence in found), sep="\n")


if __name__ == "__main__":
    main()
