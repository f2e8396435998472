"""When a verdict on a line's citation is worth a person's time. A false alarm costs the most."""

import os
import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from brains.anchors import references, wording
from brains.anchors.capture import target_of
from brains.anchors.citations import defined_in, ending_in, spellings
from brains.anchors.comparing import FileVersion, Span, text_of, view_of, vocabulary
from brains.anchors.evidence import Evidence, Verdict
from brains.anchors.wording import Term, is_code_like, quoted, terms, words
from brains.files.checkout import Checkout, SourceFile
from brains.files.roots import FileKey
from brains.instructions import baselines
from brains.instructions.baselines import Cited, InstructionLine

# Which of the facts that cited code has lost were really claimed of it by a line.
#
# A memory is about its anchors. A line of instructions often only names things side by side.

_VERBS = "is|calls|uses|raises|throws|returns|takes|accepts|wraps|reads|sets|has|defaults"


def broken_claims(
    checkout: Checkout, line: InstructionLine, evidence: Evidence, verdict: Verdict
) -> tuple[str, ...]:
    target = target_of(checkout, evidence, verdict)
    file = checkout.file(target.key) if target and verdict.lost else None
    if target is None or not isinstance(file, SourceFile):
        return ()
    view = view_of(file)
    kept = _handed_on(view, text_of(view, target), evidence, line.text)
    # A name that the line cites in its own right answers for itself.
    standing = {word for other in line.cited for word in words(other.evidence.ref)}
    if evidence.form == "symbol":
        standing |= vocabulary(file.text) - set(quoted(evidence.text))
    return tuple(
        fact
        for fact in verdict.lost
        if fact not in kept
        and (
            fact[0].isdigit()
            or _is_tied(fact, evidence, line.text)
            or (_is_exact(fact, line.text, evidence) and fact not in standing)
        )
    )


def _handed_on(view: FileVersion, now: str, evidence: Evidence, text: str) -> list[str]:
    """The line's facts that stand in a constant or helper that the code has begun to use."""
    new = vocabulary(now) - vocabulary(evidence.text)
    helpers = [Span(s.start, s.end) for s in view.symbols if s.short_name in new]
    held = {word for span in helpers for word in view.form(span).words}
    return wording.stated(text, held, evidence.text)


def _is_tied(fact: str, evidence: Evidence, text: str) -> bool:
    """Whether it is an argument of the cited name, or follows it and a verb such as "calls"."""
    name = re.escape((evidence.symbol or evidence.ref).rpartition(".")[2])
    argument = r"\([^`]*"
    complement = rf"[^`]*`[^`.;]{{0,20}}\b(?:{_VERBS})\b[^.;]{{0,60}}`"
    return bool(re.search(rf"\b{name}(?:{argument}|{complement})\b{fact}\b", text))


def _is_exact(fact: str, text: str, evidence: Evidence) -> bool:
    """A product's name or an acronym in prose, like FastAPI or DB, does not quote the code."""
    pieces = [piece for piece in quoted(text) if " " not in piece or is_code_like(fact)]
    is_quoted = any(fact in words(piece) for piece in pieces) or fact in quoted(evidence.text)
    return is_quoted or "_" in fact or (fact[0].islower() and is_code_like(fact))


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


class LineProblem(NamedTuple):
    kind: Kind
    message: str
    lost: tuple[str, ...] = ()


class Present:
    """The checkout as one instruction file sees it, from its own folder."""

    def __init__(self, checkout: Checkout, folder: str) -> None:
        self._checkout = checkout
        self._folder = folder
        self._top = checkout.roots[0].path

    def problem(self, line: InstructionLine, cited: Cited, verdict: Verdict) -> LineProblem | None:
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
        return any(map(os.path.lexists, submodules)) or baselines.is_ignored(self._top, path)

    def _of_path(self, line: InstructionLine, cited: Cited, verdict: Verdict) -> LineProblem | None:
        given = cited.path or ""
        term = _term(line, cited)
        # A bare name that is gone may have stood for all files of its kind, as `README.md` does.
        is_vague = "/" not in given and verdict.place is None
        if self.resolves(term, in_full=self._was_in_full(term, cited) and not is_vague):
            return None
        if "/" not in given and term.kind != "link" and _SAYS_HOW_TO_NAME.search(line.text):
            return None
        if verdict.place:
            return LineProblem("moved", f"`{given}` is now {verdict.place}")
        return LineProblem("gone", f"`{given}` is {verdict.reason}")

    def _was_in_full(self, term: Term, cited: Cited) -> bool:
        """Whether the line gave the whole path, and not just its end."""
        return any(key.path == cited.evidence.path.rstrip("/") for key in self._spellings(term))

    def _has_left(self, line: InstructionLine, cited: Cited, path: str) -> bool:
        """Whether code that is now at `path` has left the file that the line gives."""
        if cited.path is None or path == cited.evidence.path:
            return False
        return self._was_in_full(_term(line, cited), cited) or not path.endswith(f"/{cited.path}")

    def _of_content(
        self, line: InstructionLine, cited: Cited, verdict: Verdict
    ) -> LineProblem | None:
        evidence = cited.evidence
        name = f"`{evidence.ref}`"
        if verdict.place is None:
            if self._lives_on(cited):
                return LineProblem("changed", f"{name} is no longer defined in {evidence.path}")
            return LineProblem("gone", f"{name}, once in {evidence.path}, is {verdict.reason}")
        is_renamed = evidence.is_named and verdict.symbol != evidence.symbol
        if is_renamed and not self._still_names(cited, verdict):
            kind: Kind = "changed" if self._lives_on(cited) else "gone"
            return LineProblem(kind, f"{name} was renamed to {verdict.place}")
        lost = broken_claims(self._checkout, line, evidence, verdict)
        loss = "no longer has " + ", ".join(f"`{fact}`" for fact in lost)
        if self._has_left(line, cited, verdict.place.path):
            # Fixing the path gives the line a new baseline, so a loss must be told now or never.
            move = f"{name} moved from {evidence.path} to {verdict.place.path}"
            return LineProblem("moved", f"{move}, and {loss}" if lost else move, lost)
        if verdict.freshness == "moved":
            return None
        if lost:
            return LineProblem("lost", f"{name} in {verdict.place.path} {loss}", lost)
        return LineProblem("changed", f"{name} in {verdict.place.path} changed")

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
        return may_be_an_ending and bool(
            ending_in(self._checkout, references.parse(term.text).path)
        )

    def absent(self, line: InstructionLine) -> Iterator[tuple[Term, list[str]]]:
        """The line's paths that named nothing then and name nothing now, with where they point."""
        for term in line.unresolved:
            is_sure = term.kind == "link" or not _SAYS_IT_IS_ABSENT.search(line.text)
            is_path = term.kind == "link" or "/" in term.text.strip("/")
            if is_sure and is_path and not _PLACEHOLDER.search(term.text):
                paths = [key.path for key in self._spellings(term)]
                if paths and not self.resolves(term) and not any(map(self._is_unlisted, paths)):
                    yield term, paths

    def undefined(self, line: InstructionLine) -> Iterator[str]:
        """The line's refs like `a.py::name` whose file is there, and does not hold the name."""
        taken = {cited.evidence.ref for cited in line.cited if cited.evidence.form != "mention"}
        for term in terms(line.text):
            name = references.parse(term.text).symbol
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
        plain = term._replace(text=references.parse(term.text).path)
        return spellings(self._checkout, plain, self._folder)


def _binds(file: SourceFile, name: str) -> bool:
    """Whether the file imports or sets the name. A call that was left behind does not count."""
    word = re.escape(name)
    imported = rf"(?:import|from|use|using)\b[^\n({{]*(?:[({{][^)}}]*)?\b{word}\b"
    assigned = rf"(?:self\.|this\.|@)?{word}[ \t]*(?::[^\n=]*)?=(?!=)[^\n]*(?<!,)$"
    return bool(re.search(rf"^[ \t]*(?:{imported}|{assigned})", file.text, re.MULTILINE))


def _term(line: InstructionLine, cited: Cited) -> Term:
    """The line's words for the cited file. A link is the most exact."""
    found = [t for t in terms(line.text) if references.parse(t.text).path == cited.path]
    return min(found, key=lambda term: term.kind != "link")


def _short(symbol: str | None) -> str:
    return (symbol or "").rpartition(".")[2]


def _parents(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path
