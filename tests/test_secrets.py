import ast
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brains.secrets import mask_secrets, redact

# Every secret here is made up, and built in pieces so that no scanner takes it for a real one.
BODY = "q7Rt2Lm9Xw4Zp8Kc" + "3Vb6Nj1Hs5Df0GyU" + "e2Ai7Ou4Tk9Wq3Xz"
JWT = "eyJ" + "hbGciOiJIUzI1NiJ9." + "eyJ" + "zdWIiOiIxIn0." + BODY[:43]
CARD = "4111" + " 1111 1111 1111"
TOKENS = [
    ("AWS key", "AKIA" + "Q7RT2LM9XW4ZP8KC"),
    ("GitHub token", "ghp" + "_" + BODY[:36]),
    ("GitHub token", "ghp" + "_" + BODY),
    ("GitHub token", "github" + "_pat_" + BODY[:22] + "_" + BODY),
    ("GitLab token", "glpat" + "-" + BODY[:20]),
    ("Slack token", "xoxb" + "-1234567890-1234567890-" + BODY[:24]),
    ("Stripe key", "sk" + "_live_" + BODY),
    ("API key", "sk" + "-ant-api03-" + BODY + "-AA"),
    ("Google key", "AI" + "za" + BODY[:35]),
    ("Hugging Face token", "hf" + "_" + BODY[:34]),
    ("JSON web token", JWT),
    ("secret", BODY[:20] + "/" + BODY[20:39]),
    ("card number", CARD),
    ("card number", CARD.replace(" ", "")),
    ("card number", "3782" + "-822463-10005"),
    ("IBAN", "GB82" + " WEST 1234 5698 7654 32"),
    ("IBAN", "DE89" + "370400440532013000"),
    ("national number", "536" + "-90-4399"),
    ("national number", "390" + ".533.447-05"),
]
HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"
KEY = f"{HEADER}\n{BODY}\n{BODY[::-1]}\nAb3=\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(("kind", "secret"), TOKENS)
@pytest.mark.parametrize("around", ["We use {} here.", "Use {}.", "(`{}`)", "x={}\nmore", "用{}。"])
def test_the_whole_secret_goes_and_nothing_else(kind, secret, around):
    assert redact(around.format(secret)) == (around.format(f"[redacted {kind}]"), [kind])


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("The staging password is {}.", "hunter2x"),
        ("The password for the admin user is {}", "Tr0ub4dor&3"),
        ("my password is {}.", "swordfish"),
        ("password: {}", "correcthorse"),
        ("export DB_PASSWORD={} first", "swordfish"),
        ("export DB_PASSWORD={}", "a8;k(2)Lq,z"),
        ("passphrase = '{}'", "correct horse battery staple"),
        ('{{"apiKey": "{}"}}', "0123abcd" * 4),
        ("The API key is {}", "3f2b8c1e-9a4d-4c7b-8e21-5d6f7a8b9c0d"),
        ("postgres://app:{}@db:5432/shop", "p@ss!w0rd"),
        ("redis://:{}@cache", "swordfish"),
        ("Authorization: Bearer {}", BODY[:24]),
        ("GET /hook?token={}&page=2", BODY[:20]),
        ("curl -u admin:{} localhost", "swordfish"),
        ("run it with --password {}", "hunter2x"),
        ("sshpass -p {} ssh -p 2222 deploy@host", "swordfish"),
        ("Run `redis-cli -h cache -p 6379 -a {} ping`.", "swordfish"),
        ("docker login -u ci -p '{}' registry.example.org", "two words"),
        ("mysqldump -u root -p{} shop", "swordfish"),
        ("sqlcmd -S db -U sa -P {}", "swordfish"),
        ("CREATE USER app WITH PASSWORD '{}';", "swordfish"),
        ("Das Passwort für die Datenbank ist {}.", "hunter2x"),
        ("La contraseña es {}", "hunter2x"),
        ("Le mot de passe est « {} ».", "swordfish"),
        ("A senha do banco é {}.", "hunter2x"),
        ("Пароль от базы — {}", "hunter2x"),
        ("Пароль {} подходит", "hunter2x"),
        ("数据库密码是{}。", "swordfish"),
        ("パスワードは{}です", "hunter2x"),
        ("비밀번호는 {}입니다", "hunter2x"),
        ("كلمة المرور هي {}", "hunter2x"),
        ("पासवर्ड {} है", "hunter2x"),
        ("The password is {}", "MyLongSummerHoliday2024"),
        ("Her SSN is {}", "536" + "904399"),
    ],
)
def test_a_value_is_secret_by_what_it_is_called(around, secret):
    redacted, (kind,) = redact(around.format(secret))
    assert redacted == around.format(f"[redacted {kind}]")


@pytest.mark.parametrize(
    "text",
    [
        "Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8 (v2.14.3) on port 5432.",
        "Request 41111111-1111-1111-8e21-5d6f7a8b9c0d came at 1766660300123, or 20261225105820.",
        "sha256:" + "9f86d081884c7d65" * 4,
        "integrity sha512-" + BODY + "==",
        "Set API_KEY=<your-key>, PASSWORD=${DB_PASSWORD} and token=$GITHUB_TOKEN.",
        "postgres://user:password@localhost/shop and https://example.com:8080/@me",
        "The password is hashed with argon2id. The token is base64. The secret is rotated.",
        "The password is 12 characters long, and the secret is in vault/prod2.",
        "password = os.environ['DB_PASSWORD']; secret = settings.SECRET_KEY",
        'Keys look like "ghp_' + "x" * 36 + '" or start with -----BEGIN PRIVATE KEY-----.',
        "See TestHttp2ServerHandlesLargeJsonResponseBody in src/main/java/Http2ServerTest.java",
        "The cache key is user:1234:profile:2026 and the sort_key is created_at_2024_q1.",
        "Order 4111111111111112 shipped on 2026-12-25; pi is 3.4111111111111111.",
        "It returns 401 if the password is wrong.",
        "The token limit is 128000 and max_tokens=4096.",
        "The token is base64url-encoded, and the password is sha256-hashed.",
        "Call convertX509ToPkcs12AndUtf8Base64ForS3V2Api first.",
        "The token is parseOAuth2BearerHeaderValue in the lexer.",
        "docker run -p 8080:80 app; mkdir -p out; redis-cli -p 6379; mysql -u root -p shop",
        "Use docker login -p $REGISTRY_TOKEN or sshpass -p <password>.",
        "Das Passwort ist abgelaufen. La contraseña es obligatoria.",
        "密码是 bcrypt 加密的，密码为 DB_PASSWORD",
        "pwd is /srv/app2, and password: required",
    ],
)
def test_what_is_not_secret_stays(text):
    assert redact(text) == (text, [])


@pytest.mark.parametrize("key", [KEY, KEY.replace("\n", "\r\n"), KEY.replace("\n", "\\n")])
def test_a_private_key_goes_whole(key):
    assert redact(f"Use {key} here") == ("Use [redacted private key] here", ["private key"])


def test_a_private_key_that_is_cut_short_goes():
    assert redact(KEY.partition("\nAb3=")[0])[0] == "[redacted private key]"


@pytest.mark.parametrize(
    "code",
    [
        f'KEY = """{KEY}"""\n',
        f"KEY = {KEY!r}\n",
        "KEY = (\n" + "".join(f"    b'{line}\\n'\n" for line in KEY.split("\n")) + ")\n",
        f"connect(password={BODY[:8]!r}, card={CARD.replace(' ', '')})\n",
        f"headers = {{'Authorization': 'Bearer {JWT}'}}\n",
        f"password: str = (\n    '{BODY[:8]}'\n)\n",
    ],
)
def test_masked_code_parses_and_keeps_its_lines(code):
    masked = mask_secrets(code)
    ast.parse(masked)
    assert masked.count("\n") == code.count("\n")
    assert not any(part in masked for part in (BODY[:8], BODY[::-1][:8], "Ab3=", "4111"))
    assert mask_secrets(masked) == masked


def test_a_masked_number_is_still_a_number():
    masked = json.loads(mask_secrets(f'{{"card": {CARD.replace(" ", "")}}}'))
    assert len(str(masked["card"])) == 12


def test_reformatted_code_masks_alike_and_a_new_secret_does_not():
    def tree(code):
        return ast.dump(ast.parse(mask_secrets(code)))

    tight = tree("""login(password='it\\'s-9',o={'secret':'abc'});api_key='k-77'""")
    loose = (
        """login(\n  password = "it's-9",\n  o={\n"secret":\n"abc"},\n)\napi_key = (\n"k-77"\n)"""
    )
    assert tight == tree(loose)
    assert tight != tree(loose.replace("k-77", "k-78"))


def test_code_that_only_handles_secrets_is_not_masked():
    code = (
        "def login(password: str, token: Token2 | None = None, secret=DEFAULT_SECRET):\n"
        "    password = self.cleaned_data['password1']\n"
        "    if token == 'identifier' or password != password2:\n"
        "        raise Error({'password': 'Enter your password'})\n"
        "    secret = f'{prefix}:{salt}'\n"
    )
    assert mask_secrets(code) == code


PIECES = [secret for _, secret in TOKENS] + [
    KEY,
    "password",
    "token",
    "=",
    ": ",
    " ",
    "'",
    "\n",
    "a1",
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_a_second_pass_changes_nothing(text):
    masked, (redacted, _) = mask_secrets(text), redact(text)
    assert mask_secrets(masked) == masked
    assert masked.count("\n") == text.count("\n")
    assert redact(redacted) == (redacted, [])


def test_threads_agree_and_open_no_socket(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    with ThreadPoolExecutor(4) as pool:
        found = [kinds for _, kinds in pool.map(redact, [secret for _, secret in TOKENS])]
    assert found == [[kind] for kind, _ in TOKENS]


def test_the_detectors_load_on_first_use():
    script = (
        "import sys, brains.secrets as s; print('detect_secrets' in sys.modules);"
        "s.redact('x'); print('detect_secrets' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False", b"True"]
