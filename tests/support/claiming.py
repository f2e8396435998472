"""A folder of which statements can be made, and which can then be changed."""

from brains.anchors.capture import capture
from brains.claims.checker import ClaimChecker, take_claims
from brains.claims.model import suggestion, worst_support
from tests.support.anchoring import Project


class Said:
    """A text with the claims that it had when it was written."""

    def __init__(self, project, text, *anchors):
        self.project, self.text, self.checker = project, text, ClaimChecker()
        self.claims = take_claims(project.checkout, text, capture(project.checkout, anchors))

    @property
    def watched(self):
        return [(claim.kind, claim.description) for claim in self.claims]

    @property
    def verdicts(self):
        checkout = self.project.checkout
        return [self.checker.check(checkout, claim) for claim in self.claims]

    @property
    def support(self):
        return worst_support(verdict.support for verdict in self.verdicts)

    @property
    def reasons(self):
        return [verdict.reason for verdict in self.verdicts if verdict.state == "fails"]

    @property
    def suggestion(self):
        return suggestion(self.text, self.claims, self.verdicts)


def said(folder, files, text, *anchors):
    return Said(Project(folder, files), text, *anchors)
