"""When a verdict on a line's citation is worth a person's time. A false alarm costs the most."""

import os
import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from brains.anchors import refs
from brains.anchors.citations import defined_in, ending_in, spellings
from brains.anchors.evidence import Evidence
from brains.anchors.instructions import past
from brains.anchors.instructions.baselines import Cited, Line
from brains.anchors.instructions.claims import broken_claims
from brains.anchors.likeness import vocabulary
from brains.anchors.verdicts import Verdict
from brains.anchors.wording import Term, terms, words
from brains.sources.checkout import Checkout, SourceFile
from brains.sources.roots import FileKey

Kind = Literal["gone", "moved", "lost", "changed"]

_PLACEHOLDER = re.compile(
    r"(?<![a-z])(?:foo|bar|baz|qux|x{3,}|x?yz|my|your|some|new|example|sample|name|specific|path/to"
    r"|n{3,}|yyyy)(?![a-z])|\.\.\.|\[\w+\]",
    re.IGNORECASE,
)
_SAYS_IT_IS_ABSENT = re.compile(
    r"\b(?:removed|deleted|renamed|moved|replace[ds]|former(?:ly)?|previous(?:ly)?|legacy|old|was"
    r"|no|not|never|don't|deprecated|creates?|created|generate[sd]?|if (?:present|it exists))\b",
    re.IGNORECASE,
)
_SAYS_HOW_TO_NAME = re.compile(r"\b(?:create|naming)\b", re.IGNORECASE)


class Problem(NamedTuple):
    kind: Kind
    message: str
    lost: tuple[str, ...] = ()


class Present:
    """The checkout as one instruction file sees it, from its own folder."""

    def __init__(self, checkout: Checkout, folder: str) -> None:
        self._checkout = checkout
        self._folder = folder
        self._top = checkout.roots[0].path

    def problem(self, line: Line, cited: Cited, verdict: Verdict) -> Problem | None:
        evidence = cited.evidence
        if verdict.freshness in ("fresh", "unknown") or self._is_out_of_sight(evidence):
            return None
        if evidence.form == "mention":
            return self._of_path(line, cited, verdict)
        problem = self._of_content(line, cited, verdict)
        is_about_existence = problem and problem.kind in ("gone", "moved")
        return problem if is_about_existence or not line.no_history else None

    def _is_out_of_sight(self, evidence: Evidence) -> bool:
        """The file may be there, but has become a link, a submodule or ignored build output."""
        if self._checkout.digest(evidence.place.key(self._checkout.roots)) is not None:
            return False
        return self._is_unlisted(evidence.path)

    def _is_unlisted(self, path: str) -> bool:
        place = self._top / path
        if os.path.islink(place) or os.path.isfile(place):
            return True
        submodules = (self._top / parent / ".git" for parent in _parents(path))
        return any(map(os.path.lexists, submodules)) or past.is_ignored(self._top, path)

    def _of_path(self, line: Line, cited: Cited, verdict: Verdict) -> Problem | None:
        given = cited.path or ""
        term = _term(line, cited)
        # A bare name that is gone may have stood for all files of its kind, as `README.md` does.
        is_vague = "/" not in given and verdict.place is None
        if self.resolves(term, in_full=self._was_in_full(term, cited) and not is_vague):
            return None
        if "/" not in given and term.kind != "link" and _SAYS_HOW_TO_NAME.search(line.text):
            return None
        if verdict.place:
            return Problem("moved", f"`{given}` is now {verdict.place}")
        return Problem("gone", f"`{given}` is {verdict.reason}")

    def _was_in_full(self, term: Term, cited: Cited) -> bool:
        """Whether the line gave the whole path, and not just its end."""
        return any(key.path == cited.evidence.path.rstrip("/") for key in self._spellings(term))

    def _has_left(self, line: Line, cited: Cited, path: str) -> bool:
        """Whether code that is now at `path` has left the file that the line gives."""
        if cited.path is None or path == cited.evidence.path:
            return False
        return self._was_in_full(_term(line, cited), cited) or not path.endswith(f"/{cited.path}")

    def _of_content(self, line: Line, cited: Cited, verdict: Verdict) -> Problem | None:
        evidence = cited.evidence
        name = f"`{evidence.ref}`"
        if verdict.place is None:
            if self._lives_on(cited):
                return Problem("changed", f"{name} is no longer defined in {evidence.path}")
            return Problem("gone", f"{name}, once in {evidence.path}, is {verdict.reason}")
        is_renamed = evidence.is_named and verdict.symbol != evidence.symbol
        if is_renamed and not self._still_names(cited, verdict):
            kind: Kind = "changed" if self._lives_on(cited) else "gone"
            return Problem(kind, f"{name} was renamed to {verdict.place}")
        lost = broken_claims(self._checkout, line, evidence, verdict)
        loss = "no longer has " + ", ".join(f"`{fact}`" for fact in lost)
        if self._has_left(line, cited, verdict.place.path):
            # Mending the path gives the line a new baseline, so a loss must be told now or never.
            move = f"{name} moved from {evidence.path} to {verdict.place.path}"
            return Problem("moved", f"{move}, and {loss}" if lost else move, lost)
        if verdict.freshness == "moved":
            return None
        if lost:
            return Problem("lost", f"{name} in {verdict.place.path} {loss}", lost)
        return Problem("changed", f"{name} in {verdict.place.path} changed")

    def _still_names(self, cited: Cited, verdict: Verdict) -> bool:
        """A class's new name does no harm to a line that names only its method."""
        return not set(verdict.lost) & set(words(cited.evidence.ref)) and (
            _short(verdict.symbol) == _short(cited.evidence.symbol)
        )

    def _lives_on(self, cited: Cited) -> bool:
        """Whether the name still means something: it may be imported, inherited or set now."""
        evidence, given = cited
        if evidence.form != "symbol" or given:
            return False
        name = _short(evidence.symbol)
        file = self._checkout.file(evidence.place.key(self._checkout.roots))
        is_bound = isinstance(file, SourceFile) and _binds(file, name)
        return is_bound or bool(defined_in(self._checkout, name))

    def resolves(self, term: Term, *, in_full: bool = False) -> bool:
        """Whether the path names anything now."""
        if any(os.path.exists(self._top / key.path) for key in self._spellings(term)):
            return True
        may_be_an_ending = term.kind != "link" and not in_full
        return may_be_an_ending and bool(ending_in(self._checkout, refs.parse(term.text).path))

    def absent(self, line: Line) -> Iterator[tuple[Term, list[str]]]:
        """The line's paths that named nothing then and name nothing now, with where they point."""
        for term in line.unresolved:
            is_sure = term.kind == "link" or not _SAYS_IT_IS_ABSENT.search(line.text)
            is_path = term.kind == "link" or "/" in term.text.strip("/")
            if is_sure and is_path and not _PLACEHOLDER.search(term.text):
                paths = [key.path for key in self._spellings(term)]
                if paths and not self.resolves(term) and not any(map(self._is_unlisted, paths)):
                    yield term, paths

    def undefined(self, line: Line) -> Iterator[str]:
        """The line's refs like `a.py::name` whose file is there, and does not hold the name."""
        taken = {cited.evidence.ref for cited in line.cited if cited.evidence.form != "mention"}
        for term in terms(line.text):
            name = refs.parse(term.text).symbol
            if name and term.kind == "path" and term.text not in taken:
                files = map(self._checkout.file, self._spellings(term))
                text = next((file.text for file in files if isinstance(file, SourceFile)), None)
                is_absent = text is not None and not vocabulary(name) <= vocabulary(text)
                if is_absent and not _PLACEHOLDER.search(name):
                    yield term.text

    def has_room_for(self, path: str) -> bool:
        """Whether this looks like one of the tree's files: its folder is there to hold it."""
        folder, name = posixpath.split(path)
        return "." in name and os.path.isdir(self._top / folder)

    def _spellings(self, term: Term) -> list[FileKey]:
        plain = term._replace(text=refs.parse(term.text).path)
        return spellings(self._checkout, plain, self._folder)


def _binds(file: SourceFile, name: str) -> bool:
    """Whether the file imports or sets the name. A call that was left behind does not count."""
    word = re.escape(name)
    imported = rf"(?:import|from|use|using)\b[^\n({{]*(?:[({{][^)}}]*)?\b{word}\b"
    assigned = rf"(?:self\.|this\.|@)?{word}[ \t]*(?::[^\n=]*)?=(?!=)[^\n]*(?<!,)$"
    return bool(re.search(rf"^[ \t]*(?:{imported}|{assigned})", file.text, re.MULTILINE))


def _term(line: Line, cited: Cited) -> Term:
    """The line's words for the cited file. A link is the most exact."""
    found = [t for t in terms(line.text) if refs.parse(t.text).path == cited.path]
    return min(found, key=lambda term: term.kind != "link")


def _short(symbol: str | None) -> str:
    return (symbol or "").rpartition(".")[2]


def _parents(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path
