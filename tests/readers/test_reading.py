import codecs
import json
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brains.files.parsed import Skipped
from brains.files.text import decode
from brains.languages.file_types import file_type, is_ignored_name, is_slow, size_limit, source_of
from tests.support.readings import chunk_with, reading, spans

HEADER = "-----BEGIN RSA PRIVATE" + " KEY-----"
KEY = f"{HEADER}\n" + ("QUJD" * 16 + "\n") * 5 + "-----END RSA PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    ("paths", "expected", "source"),
    [
        ("a.py pkg.md/A.PY", "python", "code"),
        ("a.h a.HPP", "cpp", "code"),
        ("Rakefile", "ruby", "code"),
        ("a.css a.dart a.log", "lines", "code"),
        ("Makefile py bin/deploy", "no extension", "code"),
        ("a.yaml .gitignore .env.local prod.env a.toml.example", "settings", "code"),
        ("requirements.txt dev-requirements.txt requirements/ci.txt", "lines", "code"),
        ("CMakeLists.txt shop/templates/cart.html", "lines", "code"),
        ("web/package.json tsconfig.app.json pom.xml src/res/layout.xml", "settings", "code"),
        ("README docs/intro.txt NOTES.TXT", "text", "document"),
        ("src/README.MD .cursor/rules/a.mdc", "markdown", "document"),
        ("docs/guide.html", "html", "document"),
        ("data/orders.json", "json", "document"),
        ("Plan.DOCX", "docx", "document"),
    ],
)
def test_the_name_chooses_the_reader(paths, expected, source):
    assert {file_type(path) for path in paths.split()} == {expected}
    assert source_of(expected) == source


def test_lanes_limits_and_lock_files():
    paths = ["a.pdf", "a.docx", "a.pptx", "a.xlsx", "a.ipynb", "a.json", "a.md", "a.py"]
    assert [path for path in paths if is_slow(file_type(path))] == paths[:4]
    assert [path for path in paths if size_limit(file_type(path), 1, 2) == 2] == paths[:5]
    names = ["~$plan.docx", ".~lock.plan.odt#", "plan.docx", "~plan.md"]
    assert list(filter(is_ignored_name, names)) == names[:2]


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16-bare": lambda text: text.encode("utf-16-le"),
    "cp1252": lambda text: text.encode("cp1252"),
}
CLEAN = {
    "a.py": '# Café\n\ndef price():\n    return "5 €"\n',
    "a.md": "# Café\n\nA “price” of 5 €.\n",
    "a.rst": "Café\n====\n\nA “price” of 5 €.\n",
    "a.adoc": "= Café\n\nA “price” of 5 €.\n",
    "a.html": '<meta charset="utf-8">\n<h1>Café</h1>\n<p>A “price” of 5 €.</p>\n',
    "a.xml": '<?xml version="1.0" encoding="UTF-16"?>\n<a><title>Café</title>\n5 €</a>\n',
    "a.bib": "@book{café,\n  title = {5 €}\n}\n",
    "a.ipynb": '{"cells": [\n{"cell_type": "markdown", "source": "# Café 5 €"}]}\n',
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("path", CLEAN)
def test_a_file_reads_the_same_however_it_was_saved(path, saved_as):
    clean = reading(path, CLEAN[path])
    assert "5 €" in clean.text
    assert clean.symbols
    assert reading(path.upper(), SAVED_AS[saved_as](CLEAN[path])) == clean


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        ("shift_jis", "上限の表"),  # its last byte is a backslash, which would continue the comment
        ("gbk", "备份保留三十天，请勿修改。"),
        ("big5", "備份保留三十天，請勿修改。"),
        ("euc_kr", "백업은 삼십 일 동안 보관됩니다."),
        ("cp1251", "Резервные копии хранятся тридцать дней"),
    ],
)
def test_legacy_encodings(encoding, comment):
    text = f"// {comment}\nint limit = 3;\n"
    parsed = reading("a.c", text.encode(encoding))
    assert (parsed.text, spans(parsed)) == (text, [("limit", 2, 2)])


def test_one_accented_word_in_windows_1252():
    text = '{"cells": [\n{"cell_type": "markdown", "source": "# Café 5 €"}]}\n'
    assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    ("path", "saved", "shown"),
    [
        ("a.json", r'{"k": "\u5e93\u5b58 \ud83d\ude00"}', '{"k": "库存 😀"}'),
        ("src/a.json", r'["\u00e9\u0022\u000a\\u00e9"]', r'["é\u0022\u000a\\u00e9"]'),
        ("a.json", r'["\ud83d", "\u2028"]', r'["\ud83d", "\u2028"]'),
        ("a.json", r'["\u5e93\u200d\u5b58"]', r'["库\u200d存"]'),
        ("a.properties", r"k=\u5E93\u5B58", "k=库存"),
        ("a.yml", r'k: "\u5E93"', 'k: "库"'),
        ("a.xml", "<a>&#24211;&#x5b58; &#x3c;&#060;</a>", "<a>库存 &#x3c;&#060;</a>"),
        ("a.py", r'K = "\u5e93"', r'K = "\u5e93"'),
    ],
)
def test_escaped_letters_in_data_are_read_as_letters(path, saved, shown):
    assert reading(path, saved).text == shown


@pytest.mark.parametrize(
    ("path", "line", "secret"),
    [
        (".env", "DB_PASSWORD={}", "Xk9mP2vL7qR4"),
        (".env.local", "export DB_PASS = {} # why", "swordfish"),
        ("prod.env", "SECRET_KEY={}", "ab12cd;x(y z"),
        (".envrc", 'ADMIN_PASSWORD="{}"', "open sesame"),
        (".env", "API_TOKEN={}", "abc123xyz"),
        (".env", "URL=postgres://shop:{}@db/shop", "s3cr3tpw"),
        ("compose.yml", "    - POSTGRES_PASSWORD={}", "swordfish"),
        ("a.yaml", "  password: {}", "12345678"),
        ("a.properties", "spring.datasource.password={}", "swordfish"),
        ("secrets.json", '{{"apiKey": "{}", "secret": null}}', "Xk9mP2vL7qR4"),
        ("settings.xml", "<password>{}</password>", "swordfish"),
        (".netrc", "machine db login shop password {}", "swordfish"),
        ("credentials", "aws_secret_access_key = {}", "wJalr9Utn3FEMI7K7MDENG"),
        ("env.sh", "export DB_PASSWORD={}", "swordfish"),
        ("settings.py", "SECRET_KEY = '{}'", "Xk9mP2vL7qR4"),
        ("a.tfvars", 'db_password   = "{}"', "Xk9mP2vL7qR4"),
    ],
)
def test_a_secrets_name_is_read_and_its_value_is_not(path, line, secret):
    text = reading(path, f"\n{line.format(secret)}\n").text
    assert re.sub(r"MASKED_\w{8}", "…", text) == f"\n{line.format('…')}\n"
    assert reading(path, f"\n{line.format(secret + '2')}\n").text != text
    assert reading(path, text).text == text


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".env", "DB_PASSWORD=\nPORT=5432\nAPI_TOKEN=${TOKEN}\nSORT_KEY=name\nSECRET=changeme\n"),
        ("ci.yml", "id-token: write\npassword: ${{ secrets.DB }}\nsecret:\n  name: a\n"),
        ("a.sh", 'PASSWORD=$1\nread -r PASSWORD\nPASSWORD="$(cat a)"\n'),
        ("a.py", 'password = given2\nkey = "created_at"\n'),
    ],
)
def test_what_is_no_secret_stays(path, text):
    assert reading(path, text).text == text


@pytest.mark.parametrize("text", ["", "é", "BM25 für alle", "a" * 300_000 + "é", "\x1b[1m日本"])
def test_utf8_is_never_mistaken(text):
    assert decode(text.encode()) == reading("notes.txt", text).text == text


@pytest.mark.parametrize(
    ("path", "content", "reason"),
    [
        ("x.py", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        ("x.md", bytes(range(256)) * 4, "binary"),
        ("x.bin", b"\0\1" * 99, "binary"),
        ("x.bin", b"\0\1\2binary\0", "binary"),
        ("a.js", "/*! licence */\n" + "function a(b){return b+1};" * 1000, "minified"),
        ("a.css", ".a{color:red;margin:0}" * 1000, "minified"),
        ("a.js", "var a=1;" * 1000, "minified"),
        ("a.MIN.js", "a()", "minified"),
        ("a.css.map", "{}", "source map"),
        ("id_rsa", KEY, "private key"),
        ("key.md", "\n" + KEY, "private key"),
        ("both.pem", "-----BEGIN CERTIFICATE-----\nQUJD\n" + KEY, "private key"),
        ("old.key", KEY.replace("\n", "\nProc-Type: 4,ENCRYPTED\n\n", 1), "private key"),
        ("account.json", json.dumps({"private_key": KEY}), "private key"),
        ("a.ppk", "PuTTY-User-Key-File-3: ssh-rsa\n", "private key"),
        ("a.pdf", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_skips(path, content, reason):
    with pytest.raises(Skipped, match=reason):
        reading(path, content)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("test_keys.py", f'KEY = """\n{KEY}"""\n'),
        ("check.sh", f'grep -- "{HEADER}" "$1"\n'),
        ("keys.md", f"# Keys\n\n```\n{KEY}```\n"),
        ("keys.txt", f"Paste it so:\n\n{HEADER}\n...\n"),
        ("notes.md", "One long paragraph, and no line breaks. " * 1000),
        ("notes.org", "一つの長い段落です。" * 1000),
        ("table.py", "def first():\n    return TABLE[0]\nTABLE = [" + "1," * 12_500 + "]\n"),
        ("table.js", "const TABLE = [" + "1," * 12_500 + "];\n"),
        ("wide.csv", ("1;" * 500 + "\n") * 9),
        ("icon.js", "export const icon =\n  '" + "QUJD" * 6000 + "';\n"),
        ("export.json", json.dumps([{"id": n} for n in range(3000)], separators=",:")),
    ],
    ids=lambda value: value[:12],
)
def test_what_only_looks_like_a_skip_is_read(path, content):
    assert reading(path, content).text == content


def test_other_text_is_cut_at_paragraphs_and_a_huge_line_at_sentences():
    parsed = reading("a.log", ("line\n" * 49 + "\n") * 2)
    assert [(c.start_line, c.end_line) for c in parsed.chunks] == [(1, 49), (51, 99)]
    assert spans(parsed) == []
    parsed = reading("a.log", " ".join(f"This is sentence {n}." for n in range(500)))
    assert len(parsed.chunks) == 4
    assert all(chunk_with(parsed, f"This is sentence {n}.") for n in range(500))


PIECES = [
    *("\n", "\n" * 90, " ", " " * 3100, "word", "x" * 2999, "é", "\x0c", "\u2028", "# ", "== "),
    *("====", "---", "```", "<h1>", "</h1>", "<a>", "</a>", "<title>", "</title>", "&#10;", "<!["),
    *('{"a":', ',"b":', '"', "1", "}", "@book{k,"),
]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["md", "rst", "adoc", "txt", "html", "xml", "json", "bib", "log"]),
    st.lists(st.sampled_from(PIECES), max_size=25).map("".join),
)
def test_any_text_is_read_whole(extension, text):
    parsed = reading(f"a.{extension}", text)
    assert extension == "html" or parsed.text == text
    assert parsed.text.count("\n") <= text.count("\n")


def test_importing_the_readers_loads_no_library():
    script = "import sys, brains.readers.reading; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "brains.readers.reading" in loaded
    assert not loaded & {"numpy", "tree_sitter", "chardet", "lxml", "markdown_it", "pypdfium2"}
