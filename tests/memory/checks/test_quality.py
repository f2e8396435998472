import pytest

from brains.markers import BLOCK_CLOSE, BLOCK_OPEN, memory_label, without_recalled_text
from brains.memory.checks.quality import check_quality

LABEL = memory_label("m_3f9a1c2b7d", 2, "claude code", "fresh")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (" \n\u200b\u3000", "empty"),
        ("?!... 123", "no words"),
        ("[redacted AWS key]", "secrets"),
        ("aaaaaaaa", "repeats"),
        ("spam spam spam spam", "repeats"),
        ("OK, thanks!", "filler"),
        ("test 123", "filler"),
        ("[object Object]", "filler"),
        ("PNG\x00\x01\x02\ufffd\ufffdIHDR", "binary"),
        (f"{LABEL} The retry limit is 3.", "recalled"),
        (f"I learned this:\n- {memory_label('7', 1, 'ana', 'changed')} Use uv.", "recalled"),
        (f"{BLOCK_OPEN}\nUse uv.\n{BLOCK_CLOSE}", "recalled"),
    ],
)
def test_what_says_nothing_new_is_rejected(text, cause):
    judgement = check_quality(text)
    assert judgement.verdict == "reject"
    assert cause in judgement.reason


@pytest.mark.parametrize(
    "text",
    [
        "Use uv.",
        "x=3",
        "port 7447",
        "No tests.",
        "Vegetarian",
        "重试三次",
        "पुनः प्रयास सीमा तीन है",
        "حد المحاولات ثلاثة",
        "The type is list[int | str | None].",
        f"The hook wraps its output in {BLOCK_OPEN} tags.",
        "CI publishes with [redacted PyPI token].",
    ],
)
def test_short_facts_in_any_script_pass(text):
    assert check_quality(text).verdict == "approve"


def test_recalled_text_can_be_taken_out_of_a_transcript():
    text = f"Before.\n{BLOCK_OPEN}\nUse uv.\n{BLOCK_CLOSE}{LABEL} Use ruff.\nAfter."
    assert without_recalled_text(text) == "Before.\nAfter."
