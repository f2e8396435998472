"""Taking evidence: from a memory's references to what is stored for each anchor."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from brains.anchors import comparing
from brains.anchors.comparing import SEPARATOR, view_of
from brains.anchors.evidence import Evidence, Verdict
from brains.anchors.moves import outline, record_copies
from brains.anchors.references import Target, files_in, readable, resolve
from brains.errors import InvalidInput, TooLarge, Unavailable
from brains.files.checkout import Checkout, SourceFile
from brains.files.git import Repository
from brains.files.roots import FileKey, Place

MAX_ANCHORS = 32
_FOLDER_SAMPLE = 12


def capture(checkout: Checkout, refs: Sequence[str]) -> list[Evidence]:
    """Evidence for each of `refs`. Of two for the same code, the first is kept."""
    if len(refs) > MAX_ANCHORS:
        raise TooLarge(
            f"A memory can have at most {MAX_ANCHORS} anchors, not {len(refs)}.",
            "Split it, or cite a class or file in place of its parts.",
        )
    targets: dict[Target, str] = {}
    for ref in refs:
        targets.setdefault(resolve(checkout, ref), ref)
    return capture_targets(checkout, targets, given=True)


def capture_targets(
    checkout: Checkout, targets: Mapping[Target, str], *, given: bool
) -> list[Evidence]:
    """`targets` has the words by which each was cited."""
    heads = {root: head_of(checkout, root) for root in {target.key.root for target in targets}}
    return [
        _take(checkout, ref, target, *heads[target.key.root], given=given)
        for target, ref in targets.items()
    ]


def recapture(checkout: Checkout, evidence: Evidence, verdict: Verdict) -> Evidence:
    """The code as it is now, at the place where `verdict` found it."""
    if verdict.freshness == "unknown":
        raise Unavailable(f"{evidence.ref} cannot be checked now: {verdict.reason}.")
    target = target_of(checkout, evidence, verdict)
    if target is None:
        raise InvalidInput(
            f"{evidence.ref} is {verdict.reason}, so there is no code to verify against.",
            "Correct the memory, with anchors to where the code is now.",
        )
    head = head_of(checkout, target.key.root)
    return _take(checkout, evidence.ref, target, *head, given=evidence.given)


def target_of(checkout: Checkout, evidence: Evidence, verdict: Verdict) -> Target | None:
    if verdict.place is None:
        return None
    key = verdict.place.key(checkout.roots)
    if evidence.form == "range" and verdict.start_line and verdict.end_line:
        return Target("range", key, lines=(verdict.start_line, verdict.end_line))
    return Target(evidence.form, key, verdict.symbol)


def _take(
    checkout: Checkout,
    ref: str,
    target: Target,
    commit: str | None,
    clone: str | None = None,
    *,
    given: bool,
) -> Evidence:
    evidence = traceable(checkout, sketch(checkout, ref, target, given=given))
    return replace(evidence, commit=commit, clone=clone)


def sketch(checkout: Checkout, ref: str, target: Target, *, given: bool) -> Evidence:
    """Enough to check code that stays in its place."""
    place = Place.of(checkout.roots, target.key)
    evidence = Evidence(ref=ref, form=target.form, given=given, root=place.root, path=place.path)
    if target.form == "mention":
        return evidence
    return _with_content(evidence, readable(checkout, target.key), target)


def traceable(checkout: Checkout, sketched: Evidence) -> Evidence:
    """With what it takes to find the code elsewhere."""
    if sketched.form == "mention":
        sketched = replace(sketched, text=_sample(checkout, sketched.place.key(checkout.roots)))
    return replace(sketched, known_copies=record_copies(checkout, sketched))


def _sample(checkout: Checkout, key: FileKey) -> str:
    """What a mentioned file or folder can be recognised by if it moves."""
    if key.path.endswith("/"):
        members = sorted(member.path.removeprefix(key.path) for member in files_in(checkout, key))
        return "\n".join(members[:: 1 + len(members) // _FOLDER_SAMPLE])
    file = checkout.file(key)
    return outline(file) if isinstance(file, SourceFile) else ""


def _with_content(evidence: Evidence, file: SourceFile, target: Target) -> Evidence:
    view = view_of(file).masked
    lines = comparing.lines_of(view, target)
    if target.form == "key":
        text, before, after = comparing.text_of(view, target), "", ""
    else:
        excerpts = [view.excerpt(span) for span in comparing.spans(view, target)]
        if not excerpts:
            raise Unavailable(f"{evidence.ref} changed while it was being cited.", "Try again.")
        text, before, after = map(SEPARATOR.join, zip(*excerpts, strict=True))
    around = view.surroundings(target.symbol or "") if target.form == "symbol" else None
    return replace(
        evidence,
        symbol=view.around(view.trimmed(target.lines)) if target.lines else target.symbol,
        start_line=lines and lines[0],
        end_line=lines and lines[1],
        text=text,
        before=before,
        after=after,
        surroundings=None if around is None else json.dumps(around),
        file_digest=file.digest,
        flawed=view.broken(view.whole),
    )


def head_of(checkout: Checkout, root_name: str) -> tuple[str | None, str | None]:
    """The commit that is checked out, and in which clone."""
    folder = next(root.path for root in checkout.roots if root.name == root_name)
    repository = Repository.containing(folder)
    return (repository.head(), clone_id(repository)) if repository else (None, None)


def clone_id(repository: Repository) -> str | None:
    """What tells one clone from another. Its worktrees share it, and it outlasts a move."""
    try:
        return f"{repository.common_dir.stat().st_ino:x}"
    except OSError:
        return None
