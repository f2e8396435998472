"""Verdicts on evidence, remembered for as long as the files that they rest on stay the same."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache, cached

from brains.anchors import comparing, history, wording
from brains.anchors.capture import head_of
from brains.anchors.evidence import HOLDS, STALE, CodeChange, Evidence, Verdict
from brains.anchors.locating import Location, locate
from brains.anchors.references import NotParsed, file_in
from brains.anchors.wording import words
from brains.files.checkout import Checkout, SourceFile, Unchecked
from brains.files.roots import FileKey, Place

T = TypeVar("T")

_VERDICTS_KEPT = 50_000


class _RecordingCheckout:
    """A checkout that keeps its answers. While another gives the same, a search would end alike."""

    def __init__(self, checkout: Checkout, answers: dict[tuple[Any, ...], object]) -> None:
        self.roots, self.parser = checkout.roots, checkout.parser
        self.version, self.settled = checkout.version, checkout.settled
        self._checkout, self._answers = checkout, answers

    def digest(self, key: FileKey) -> str | Unchecked | None:
        return self._kept(self._checkout.digest(key), "digest", key)

    def file(self, key: FileKey) -> SourceFile | Unchecked | None:
        self.digest(key)
        return self._checkout.file(key)

    def paths(self) -> Collection[FileKey]:
        return self._kept(self._checkout.paths(), "paths")

    def named(self, file_name: str) -> Sequence[FileKey]:
        return self._kept(self._checkout.named(file_name), "named", file_name)

    def containing(self, word: str, *, in_part: bool = False) -> Sequence[FileKey]:
        found = self._checkout.containing(word, in_part=in_part)
        return self._kept(found, "containing", word)

    def defining(self, short_name: str) -> Sequence[FileKey]:
        return self._kept(self._checkout.defining(short_name), "defining", short_name)

    def resembling(self, text: str, limit: int) -> Sequence[FileKey]:
        return self._kept(self._checkout.resembling(text, limit), "resembling", text, limit)

    def _kept(self, answer: T, *question: object) -> T:
        self._answers[question] = answer
        return answer


class _CachedVerdict(NamedTuple):
    """A verdict, with the files that it rests on or else with what its search was told."""

    verdict: Verdict
    digests: tuple[tuple[FileKey, str | Unchecked | None], ...] | None
    version: Hashable
    answers: dict[tuple[Any, ...], object] | None = None
    head: str | None = None  # which branch had the code is asked again on another commit


class FreshnessChecker:
    """Gives the verdict on evidence in a checkout. One for each brain; safe in any thread."""

    def __init__(self) -> None:
        self.judged = 0  # how often cited code had to be read
        self._verdicts: LRUCache[Hashable, _CachedVerdict] = LRUCache(_VERDICTS_KEPT)
        self._lock = Lock()
        self._untouched = lru_cache(_VERDICTS_KEPT)(_untouched)

    def cached(
        self, checkout: Checkout, evidence: Evidence, text: str, hint: Place | None = None
    ) -> Verdict | None:
        """The verdict, if it can be had without parsing or reading anything."""
        home = FileKey(evidence.root or checkout.roots[0].name, evidence.path)
        digest = checkout.digest(home)
        if digest is not None and digest == evidence.file_digest:
            return self._untouched(evidence)
        with self._lock:
            kept = self._verdicts.get((evidence, text, hint))
        if kept is None:
            return None
        if kept.digests is None:
            return kept.verdict if kept.version == checkout.version else None
        for key, was in kept.digests:
            if was != (digest if key == home else checkout.digest(key)):
                return None
        return kept.verdict

    def check(
        self, checkout: Checkout, evidence: Evidence, text: str, hint: Place | None = None
    ) -> Verdict:
        """`text` is the memory's. `hint` is where the code was last found, if it had moved."""
        if known := self.cached(checkout, evidence, text, hint):
            return known
        if known := self._unaffected(checkout, evidence, text, hint):
            return known
        version = checkout.version
        answers: dict[tuple[Any, ...], object] = {}
        self.judged += 1
        try:
            location = locate(_RecordingCheckout(checkout, answers), evidence, hint)
            verdict = _verdict(checkout, evidence, text, location)
        except NotParsed as failure:  # not kept: the parser decides when to try again
            return Verdict("unknown", reason=failure.reason)
        if verdict.freshness in STALE and history.never_had(checkout, evidence):
            verdict = replace(verdict, other_branch=True, reason="this branch never had this code")
        if version == checkout.version:
            kept = _CachedVerdict(verdict, _rests_on(checkout, evidence, location), version)
            if kept.digests is None and checkout.settled and verdict.freshness != "unknown":
                kept = kept._replace(answers=answers, head=_head(checkout, evidence))
            with self._lock:
                self._verdicts[evidence, text, hint] = kept
        return verdict

    def _unaffected(
        self, checkout: Checkout, evidence: Evidence, text: str, hint: Place | None
    ) -> Verdict | None:
        """The verdict of an earlier search, if no change since has concerned it."""
        with self._lock:
            kept = self._verdicts.get((evidence, text, hint))
        if kept is None or kept.answers is None or not checkout.settled:
            return None
        answers = {}
        for question, answer in kept.answers.items():
            answers[question] = getattr(checkout, question[0])(*question[1:])
            if answers[question] != answer:
                return None
        if kept.head != _head(checkout, evidence):
            return None
        with self._lock:
            renewed = kept._replace(version=checkout.version, answers=answers)
            self._verdicts[evidence, text, hint] = renewed
        return kept.verdict

    def explain(
        self, checkout: Checkout, evidence: Evidence, verdict: Verdict, text: str = ""
    ) -> CodeChange:
        """What happened to the code. This may run git several times."""
        change = history.difference(checkout, evidence, verdict, text)
        if verdict.freshness in ("fresh", "unknown") or verdict.other_branch:
            return change
        commit, subject = history.changing_commit(checkout, evidence, verdict) or (None, None)
        return replace(change, commit=commit, subject=subject)


@cached(LRUCache(16), key=lambda checkout, evidence: (checkout.version, evidence.root), lock=Lock())
def _head(checkout: Checkout, evidence: Evidence) -> str | None:
    return head_of(checkout, evidence.place.key(checkout.roots).root)[0]


def _untouched(evidence: Evidence) -> Verdict:
    lines = (evidence.start_line, evidence.end_line)
    return Verdict("fresh", *evidence.place, *lines, seen=comparing.digest_of(evidence.text))


def _verdict(checkout: Checkout, evidence: Evidence, text: str, location: Location) -> Verdict:
    verdict = Verdict(location.freshness, reason=location.reason, searched=location.searched)
    if location.freshness == "missing" and _name_remains(checkout, evidence):
        return replace(verdict, reason="no longer a definition of its own", name_remains=True)
    if location.target is None:
        return verdict
    place = Place.of(checkout.roots, location.target.key, location.target.symbol)
    verdict = replace(verdict, root=place.root, path=place.path, symbol=place.symbol)
    if evidence.form == "mention" or location.file is None:
        return replace(verdict, seen=comparing.digest_of(str(place)))
    view = comparing.view_for(evidence, location.file)
    if lines := comparing.lines_of(view, location.target):
        verdict = replace(verdict, start_line=lines[0], end_line=lines[1])
    now = None if location.freshness in HOLDS else comparing.present(view, location.target)
    if now is None:
        return replace(verdict, seen=comparing.digest_of(evidence.text))
    before, after = comparing.cited(view.parser, evidence).words, now.words
    if evidence.form == "symbol":  # a method states its class's name without holding it
        before, after = (
            before | {*words(evidence.symbol or "")},
            after | {*words(place.symbol or "")},
        )
    seen = comparing.digest_of_change(evidence, view, location.target, now)
    return replace(
        verdict,
        seen=seen,
        lost=wording.lost(text, before, after, evidence.text),
        changed_lines=history.changed_lines(checkout, evidence, verdict, text) or None,
    )


def _name_remains(checkout: Checkout, evidence: Evidence) -> bool:
    """Whether the code of a symbol's file, or of its class if that stands, still has its name."""
    file = checkout.file(evidence.place.key(checkout.roots)) if evidence.form == "symbol" else None
    if not isinstance(file, SourceFile):
        return False
    owner, _, name = (evidence.symbol or "").rpartition(".")
    view = comparing.view_of(file)
    scopes = view.spans_of(owner) or [view.whole]
    return any(name in view.form(span).words for span in scopes)


def _rests_on(
    checkout: Checkout, evidence: Evidence, location: Location
) -> tuple[tuple[FileKey, str | Unchecked | None], ...] | None:
    home = evidence.place.key(checkout.roots)
    if location.freshness == "fresh" and home.path.endswith("/"):
        keys = [file_in(checkout, home) or home]
    elif location.searched or location.target is None:
        return None
    else:
        keys = list({home, location.target.key})
    return tuple((key, checkout.digest(key)) for key in keys)
