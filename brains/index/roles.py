"""What a file is to its project, judged by its path."""

import re
from enum import IntEnum

from brains.sources.languages import language_of
from brains.sources.reading import flavour, source_of


class Role(IntEnum):
    """In the order in which files are embedded."""

    SOURCE = 0
    DOCUMENT = 1
    OTHER = 2  # settings, templates, styles, scripts
    EXAMPLE = 3
    TEST = 4
    BULK = 5  # what nobody here wrote as code: vendored files, translations, lock files


_BULK = re.compile(
    r"(^|/)(_?vendor(ed)?|third[_-]?party|node_modules|locales?)/"
    r"|\.(po|pot|lock|map|svg|csv|tsv|snap|sum)$|-lock\.\w+$|_pb2\.py$|\.pb\.go$"
)
_TEST = re.compile(
    r"(^|/)((\w+[_-])?tests|spec|__tests__|testdata|fixtures|e2e)/|(^|(^|/)src/)test/"
    r"|(^|/)(test_[^/]*|tests\.py|conftest\.py)$|[._-](test|spec)\.\w+$"
    r"|[a-z]Tests?\.(java|cs)$"
)
_EXAMPLE = re.compile(r"(^|/)(_?examples?|samples?|demos?|benchmarks?|docs?_src)/")


def role_of(path: str) -> Role:
    if _BULK.search(path):
        return Role.BULK
    if _TEST.search(path):
        return Role.TEST
    if source_of(flavour(path)) == "document":
        return Role.DOCUMENT
    if _EXAMPLE.search(path):
        return Role.EXAMPLE
    return Role.SOURCE if language_of(path) else Role.OTHER
