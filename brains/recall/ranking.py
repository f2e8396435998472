"""One score for every chunk, from its words, its name, its file and its meaning."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from brains.index.postings import Scores
from brains.index.roles import Role
from brains.index.search import Search
from brains.index.terms import in_name, split_identifier, words
from brains.index.vectors import Vector

# Each kind of evidence is scaled so that the best in the index has 1, and then weighted.
WEIGHTS = {"words": 1.0, "name": 0.3, "file": 0.6, "path": 0.4, "meaning": 1.0, "named": 0.3}
PRIORS = {
    Role.SOURCE: 1.0,
    Role.DOCUMENT: 0.8,
    Role.OTHER: 0.8,
    Role.EXAMPLE: 0.7,
    Role.TEST: 0.65,
    Role.BULK: 0.5,
}
_ASKED_FOR = {
    Role.TEST: {"test", "tests", "spec", "specs", "fixture", "fixtures"},
    Role.DOCUMENT: {"doc", "docs", "documentation", "readme", "guide", "changelog", "tutorial"},
    Role.EXAMPLE: {"example", "examples", "sample", "demo", "benchmark"},
    Role.BULK: {"translation", "translations", "locale", "vendored", "lockfile"},
}
_UNRELATED = 0.1  # the cosine of texts that have nothing to do with each other
_RELATED = 0.3  # below it, meaning alone makes no hit
_NAME = re.compile(r"[\w$]+(?:(?:\.|::|#)[\w$]+)*[?!]?")


def chunk_scores(
    search: Search,
    query: str,
    terms: Sequence[int],
    vector: Vector | None,
    admitted: NDArray[np.bool_],
) -> Scores:
    """In (0, 1) for a hit, and 0 for any other slot. `admitted` says which files may answer."""
    in_chunk, in_file = search.keyword_scores(terms)
    in_path = search.paths.scores(terms)
    possible = search.chunks.alive & admitted.take(search.owners)
    keywords = _scaled(in_chunk)
    found = (in_chunk > 0) | (in_path > 0).take(search.owners)

    total = WEIGHTS["words"] * keywords
    total += WEIGHTS["name"] * _scaled(search.chunks.scores(map(in_name, terms)))
    of_file = WEIGHTS["file"] * _scaled(in_file) + WEIGHTS["path"] * _scaled(in_path)
    total += of_file.take(search.owners)
    if vector is not None and len(search.vectors):
        cosines = search.vectors.similarities(vector, len(search.chunks))
        found |= cosines >= _RELATED
        meaning = _scaled(np.fmax(cosines - _UNRELATED, 0) * search.chunks.alive)
        # A chunk that waits for its vector must not lose to every chunk that has one.
        total += WEIGHTS["meaning"] * np.where(np.isnan(cosines), 0.9 * keywords, meaning)
    else:
        total += WEIGHTS["meaning"] * keywords
    for name in _names_in(query):
        slots = search.definitions(name)
        total[slots] += WEIGHTS["named"]
    total *= _priors(query).take(search.roles).take(search.owners)
    total *= 0.8 / max(float(total.max(initial=0)), sum(WEIGHTS.values()) * 0.8)

    asked = search.definitions(_qualified(query.strip().strip("`").removesuffix("()")))
    total[asked] = 0.8 + total[asked] / 4.1
    found[asked] = True
    total *= found & possible
    return total


def _scaled(scores: Scores) -> Scores:
    return scores / np.float32(scores.max(initial=0) or 1)


def _priors(query: str) -> Scores:
    said = {part for word in words(query) for part in split_identifier(word)}
    asked = {role for role, signs in _ASKED_FOR.items() if signs & said}
    return np.array([0.95 if role in asked else PRIORS[role] for role in Role], np.float32)


def _names_in(query: str) -> set[str]:
    """The words that are written as only code is: with a dot, an underscore or an inner capital."""
    names = {_qualified(name).rstrip("?!") for name in _NAME.findall(query)[:200]}
    names |= {part for name in names for part in name.split(".")}
    return {name for name in names if "." in name or len(split_identifier(name)) > 1}


def _qualified(name: str) -> str:
    return name.replace("::", ".").replace("#", ".")
