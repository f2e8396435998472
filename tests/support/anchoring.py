"""A folder whose code can be cited, edited and checked."""

from textwrap import dedent

from brains.anchors.capture import capture
from brains.anchors.checker import FreshnessChecker
from brains.anchors.checkouts import WorkTree
from brains.claims.checker import take_claims
from brains.files.roots import Root
from brains.memory.grounds import found_anchors
from tests.support.repos import write

RETRY = dedent("""\
    def retry(call, attempts=3):
        for attempt in range(attempts):
            try:
                return call(timeout=30)
            except TimeoutError:
                backoff_delay(attempt)
        raise GaveUp("too many attempts")
    """)
PARSE = dedent("""\
    def parse(header):
        name, _, value = header.partition(":")
        return name.strip().lower(), value.strip()
    """)


class Project:
    def __init__(self, folder, files=None):
        self.folder = write(folder, files or {})
        self.checker = FreshnessChecker()

    @property
    def checkout(self):
        return WorkTree([Root(self.folder.name, self.folder)])

    def write(self, files):
        write(self.folder, files)

    def edit(self, path, old, new):
        text = (self.folder / path).read_text()
        assert old in text
        self.write({path: text.replace(old, new, 1)})

    def move(self, old, new):
        (self.folder / new).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / old).rename(self.folder / new)

    def delete(self, path):
        (self.folder / path).unlink()

    def cite(self, ref):
        (evidence,) = capture(self.checkout, [ref])
        return evidence

    def found_in(self, text, *refs):
        """What a memory's text cites, as `(form, place)`."""
        checkout = self.checkout
        given = capture(checkout, refs)
        found = found_anchors(checkout, text, take_claims(checkout, text, given), given)
        return {(each.form, str(each.place)) for each in found}

    def verdict(self, evidence, text="", hint=None):
        return self.checker.check(self.checkout, evidence, text, hint)

    def outcome(self, evidence, hint=None):
        verdict = self.verdict(evidence, hint=hint)
        return verdict.freshness, verdict.place and str(verdict.place)
