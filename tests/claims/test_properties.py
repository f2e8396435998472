"""What holds of any text: finding its claims never fails, and they hold where they were found."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brains.claims.checker import ClaimChecker
from brains.claims.engine import find_claims, verdict_on
from tests.claims.test_kinds import REFUTED, SHOP
from tests.support.anchoring import Project

UNTIDY = """\
LIMITS={'burst_size':0X1F,'rate':.5,
  'mode' : 'fast_lane'}
def send_all(items,chunk_size = 1_000,*,dry_run=False): return [ send_one(i,'x-api-key') for i in items[:chunk_size] if i.is_ready==True and not dry_run ]
TIMEOUT_MS=60*1000;KINDS=('alpha','beta','gamma')
"""  # noqa: E501
TEXTS = [
    *(case.text for case in REFUTED),
    "burst_size is 31, `rate` is 0.5 and mode is `fast_lane`.",
    "`send_all(items, chunk_size)` sends 1,000 with `send_one(i,'x-api-key')`"
    " if `i.is_ready==True`.",
    "TIMEOUT_MS is 60 seconds. The 3 KINDS are alpha, beta and gamma.",
]
WORDS = sorted({word for text in TEXTS for word in text.split()})
texts = st.lists(
    st.sampled_from(WORDS) | st.sampled_from([*" \n`'\"()[]/.,*-=|", "```"]) | st.text(max_size=4),
    max_size=25,
).flatmap(lambda pieces: st.sampled_from([" ".join(pieces), "".join(pieces)]))


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    """One tree, and the same after a formatter."""
    both = [
        Project(tmp_path_factory.mktemp("tree") / "shop", SHOP | {"shop/send.py": UNTIDY})
        for _ in "ab"
    ]
    ruff = Path(sys.executable).with_name("ruff")
    subprocess.run(
        [ruff, "format", "-qn", "--isolated", "--line-length=30", both[1].folder], check=True
    )
    assert (both[1].folder / "shop/send.py").read_text().count("\n") > 20
    return [project.checkout for project in both]


def hold_everywhere(trees, text):
    claims = find_claims(trees[0], text)
    for claim in claims:
        assert {text[start : start + len(claim.quote)] for start in claim.starts} == {claim.quote}
        assert [verdict_on(tree, claim)[0].state for tree in trees] == ["holds"] * 2, claim
    return claims


def test_a_formatter_refutes_no_kind_of_claim(trees):
    assert len({claim.kind for text in TEXTS for claim in hold_everywhere(trees, text)}) == 9


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(texts)
def test_the_claims_of_any_text_hold_where_they_were_taken_and_after_a_formatter(trees, text):
    hold_everywhere(trees, text)


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "a.",
        "a/",
        "`a` ",
        "PAGE_SIZE 50 ",
        "make seed ",
        "a_b, ",
        "├── a.py\n",
        "(",
        "Python 3.7, ",
    ],
)
def test_the_work_grows_no_faster_than_the_text(trees, unit):
    """Counted in calls, which no load on the machine changes. `benchmarks.claims` times it."""

    def calls(length):
        counted = []
        sys.setprofile(lambda *_: counted.append(None))
        try:
            find_claims(trees[0], (unit * length)[:length])
        finally:
            sys.setprofile(None)
        return len(counted)

    calls(100)  # which fills the caches
    assert calls(8000) <= 5 * calls(2000)


def test_only_a_change_to_its_files_has_a_claim_tested_again(tmp_path):
    project, checker = Project(tmp_path, SHOP), ClaimChecker()
    claims = find_claims(project.checkout, "PAGE_SIZE is 50, and maxRetries is tuned.")

    def tests_after(files):
        project.write(files)
        before, checkout = checker.tested, project.checkout
        holds = [checker.check(checkout, claim).holds for claim in claims]
        return checker.tested - before, holds.count(False)

    assert tests_after({"shop/base.py": "x = 1\n"}) == (0, 0)
    assert tests_after({"app/[id]/page.tsx": ""}) == (1, 1)
    assert tests_after({"shop/base.py": "x = 2\n", "new.py": ""}) == (0, 1)
    assert tests_after({"new.py": "maxRetries = 3\n"}) == (1, 0)
