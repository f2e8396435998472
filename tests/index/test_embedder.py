"""What the real model can read, and what becomes of the rest."""

import sys

import pytest

from brains import Brain
from brains.errors import Unavailable
from brains.index.embedder import DEFAULT_MODEL, OnnxEmbedder, as_words
from tests.support.repos import write

# Each says that backups are kept for thirty days, asks for a blue button, and has a word to find.
UNRELATED = [
    ("Резервные копии хранятся тридцать дней", "Поменяй цвет кнопки на синий", "копии"),
    ("备份文件保留三十天", "把按钮的颜色改成蓝色", "备份"),
    ("バックアップは三十日間保存されます", "ボタンの色を青に変えて", "保存"),
    ("يتم الاحتفاظ بالنسخ الاحتياطية ثلاثين يوما", "غير لون الزر إلى الأزرق", "ثلاثين"),
    ("백업은 삼십 일 동안 보관됩니다", "버튼 색을 파란색으로 바꿔줘", "백업은"),
    ("Kopie zapasowe są przechowywane trzydzieści dni", "Zmień kolor przycisku", "zapasowe"),
    ("Yedekler otuz gün boyunca saklanır", "Düğmenin rengini maviye çevir", "yedekler"),
]


@pytest.fixture(scope="module")
def model():
    return OnnxEmbedder()


@pytest.mark.parametrize(
    "text",
    [
        "Use uv.",
        "kubernetes postgres failover",
        "Use pnpm, vitest and eslint.",
        "def fetch_with_retries(url, timeout):  # 最多重试三次",
        "The café's menu is in Zürich.",
    ],
)
def test_english_jargon_and_code_are_read(model, text):
    assert model.embed(as_words(text)).any()


def test_one_known_name_does_not_make_a_text_readable(model):
    assert not model.embed(as_words("PostgreSQL 的备份保留三十天")).any()
    assert (model.embed("fetch with retries 重试") == model.embed("fetch with retries")).all()


async def test_text_that_the_model_cannot_read_is_found_by_its_words_alone(tmp_path):
    files = {f"{n}.md": stored for n, (stored, _, _) in enumerate(UNRELATED)}
    root = write(tmp_path / "shop", files | {"refunds.md": "Refunds take a week."})
    async with Brain.open(root, state=tmp_path / "state", model=DEFAULT_MODEL) as brain:
        for stored, _, _ in UNRELATED:
            await brain.remember(stored)
        await brain.ingest()
        for stored, question, word in UNRELATED:
            assert (await brain.recall(question)).hits == []
            assert [hit.text.strip() for hit in (await brain.recall(word)).hits] == [stored] * 2
        assert (await brain.recall("reimbursement policy")).hits[0].path == "refunds.md"


def test_a_missing_runtime_is_named_before_any_download(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(Unavailable, match="ONNX Runtime is not installed"):
        OnnxEmbedder("never/fetched")
