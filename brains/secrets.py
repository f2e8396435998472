"""Finds secrets and personal numbers, and takes them out of text and of cited code.

Only the detectors' patterns and checksums are used. Nothing is ever verified over the network.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple


class Secret(NamedTuple):
    """Where a detector found a secret in a text, and of what kind."""

    start: int
    end: int
    kind: str


# What only stands in for a secret.
FILLER = re.compile(r"x{6}|X{6}|\*{3}|\.{3}|…|MASKED_[0-9a-f]{8}|\[redacted")
_PLACEHOLDER = re.compile(
    r"""^(?:\$[A-Za-z_]+$|\$\(|%\w+%$|<.*>$|\[.*\]$|[~.]{0,2}/[\w.-]+/|\w+://|[^\w]*$|x+$)
    |\{[\w.\[\]() :|-]*\}|\$\{|\{\{|%s$|%\(\w+\)s
    |^(?:your|my|the|some|example|dummy|fake|sample|insert|replace)[\W_]?[a-z_ -]*$
    |^(?:change[_ -]?me|placeholder|redacted|todo|none|null|nil|true|false|required|optional
        |empty|unset|string|str|pass|test|include|omit|same-origin)$
    |^[a-z_ .-]*(?:password|passwd|secret|token|key)s?[a-z_ .:-]*$""",
    re.VERBOSE | re.IGNORECASE,
)


def is_placeholder(value: str) -> bool:
    return bool(FILLER.search(value) or _PLACEHOLDER.search(value))


# Secrets known by what they are called.


# Most code holds none of these, and is spared the slower patterns.
_HINTS = (
    "pass",
    "pw",
    "secret",
    "key",
    "token",
    "credential",
    "contrase",
    "://",
    "bearer",
    "basic",
)
_REFERENCE = re.compile(
    r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[a-z]+\d*(?:_[a-z]+\d*)+"
    r"|(?i:(?:[a-z_]*(?:password|secret|token|key)\d)|(?:sha|aes|rsa|utf|base|argon|pbkdf|[ehr]s"
    r"|ed|oauth|u?int|bytes)-?\d+[a-z]{0,2}|v?\d+(?:\.\d+)+\w*|\d+-[a-z]+)"
)
# "The password is hashed" tells about a password; "the password is swordfish" tells it.
_DESCRIBES = (
    r"(?:\w+(?:ed|ing|ble|al|ry|ly|ive|ent|ous)|(?:in)?(?:valid|correct|secure)|wrong|weak|strong"
    r"|long|short|blank|unique|random|public|private|shown|known|unknown|given|hidden|kept|reset"
    r"|lost|safe|fine|okay|there|here|gone|plaintext|numeric|enough|forgotten)"
)
_WORDS = re.compile(r"[a-z]{4}[_./-][a-z]{4}|^[a-z]{3,}(?:[_./-][a-z\d]{1,10})+$")
_QUOTED = r"""(?:[bru]{1,2}|@)?(?P<q>"{3}|'{3}|["'`])(?P<quoted>(?:\\.|(?!(?P=q))[^\\\n])+)(?P=q)"""
_BARE = r"""(?P<bare>(?![=&])(?:[^\s"'`,;&()\[\]{}<>\\]|&(?=\w+\b(?!=)))++)(?!["'`]\w|[(\[<])"""


def named_in_code(text: str) -> Iterator[Secret]:
    return _named(text, _in_code())


def named_in_prose(text: str) -> Iterator[Secret]:
    return _named(text, _in_prose())


@cache
def _secret_name() -> str:
    from detect_secrets.plugins.keyword import DENYLIST

    names = [name.replace("_?", "[_ -]?") for name in DENYLIST]
    names += [
        "passphrase",
        r"\bpw",
        r"(?<=[_-])pass",
        r"(?:access|signing|encryption|master)[_ -]?key",
    ]
    suffix = r"(?:[_ -]?(?:access|key|base|value|prod|production|staging|dev))*\d?"
    return rf"(?:{'|'.join(names)}|(?P<weak>token|credentials?|(?<=[_-])key)){suffix}\b"


@cache
def _in_code() -> list[re.Pattern[str]]:
    """Each is blind to spacing, line breaks and the kind of quote, as a formatter changes them."""
    annotation = r"""(?:\s*:\s*[\w&'.\[\]| ]{1,30}?|\ +string)?"""
    assigned = rf"""(?:["'`]\]?)?{annotation}\s*(?:[=!]==?|:=|=>|=|:)[\s(]*"""
    patterns = [
        rf"{_secret_name()}{assigned}(?:{_QUOTED}|{_BARE})",
        r"""://[^\s:/@"'`]*:(?P<given>[^\s/"'`]{1,200})@(?=[\w\[])""",
        r"\b(?P<weak>bearer|basic|authorization\W{1,6}token) +(?P<bare>[\w.~+/-]{12,}=*)",
    ]
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


@cache
def _in_prose() -> list[re.Pattern[str]]:
    qualifier = r"(?:\s+(?:for|of|on|to|in)(?:\s+[\w.@'-]+){1,4}?)?"
    told = rf"(?:{qualifier}(?:\s+(?:is|was|to|now))+:?|{qualifier}:)?\s+"
    patterns = [
        rf"{_secret_name()}{told}(?:(?<=[s:wo]\s){_QUOTED}|{_BARE})",
        r"""(?:password|passwd|secret|_pass)=(?![a-z_]+\.\w)"""
        r"""(?P<given>[^\s"'`,;&()\[\]]+)(?![^\s`;&])""",
        r"""(?-i:PASSWORD|SECRET(?:_KEY)?)=(?![\w.]+[(\[]|["'`$<])(?P<given>[^\s`]*[^\s`.,;])""",
        rf"""(?:password|passphrase)(?::| is)[ \t]+(?!{_DESCRIBES}\b)"""
        r"""(?P<given>\w{4,})\.?[ \t\r]*(?:\n|\Z)""",
    ]
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


def _named(text: str, patterns: list[re.Pattern[str]]) -> Iterator[Secret]:
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS):
        return
    for pattern in patterns:
        for match in pattern.finditer(text):
            groups = match.groupdict()
            form = next(name for name in ("quoted", "bare", "given") if groups.get(name))
            value = match[form].rstrip(".:?") if form == "bare" else match[form]
            if _is_secret_value(value, form, weakly_named=bool(groups.get("weak"))):
                yield Secret(match.start(form), match.start(form) + len(value), "secret")


def _is_secret_value(value: str, form: str, *, weakly_named: bool) -> bool:
    if is_placeholder(value) or value[0] == "`":
        return False
    if (form == "bare" or weakly_named) and _REFERENCE.fullmatch(value):
        return False
    mixed = bool(re.search(r"[A-Za-z]", value) and re.search(r"\d|\w[!@#$%^]", value))
    if weakly_named:  # A "token" is as often a lexer's, and a "key" a dictionary's.
        unbroken = len(value) >= 16 and not re.search(r"[\s:]", value)
        return unbroken and mixed and not _WORDS.search(value)
    return len(value) >= 6 and mixed if form == "bare" else len(value) >= 3


# Passwords on command lines. A flag means one only to its own program: `-p` is as often a port.


_USER = r"""["']?[\w.@\\-]+"""
_PASSWORD_FLAGS = {
    "curl": rf"(?:-u|-U|--user|--proxy-user)[ =]?{_USER}:",
    "https?|xh": rf"(?:-a|--auth)[ =]{_USER}:",
    r"(?:mysql|mariadb)[\w-]*|7za?|(?:un)?rar": "-p",
    r"(?:docker|podman|buildah|skopeo|nerdctl|oras|registry|az|oc|cf) login": "-p[ =]?",
    r"mongo(?:sh|dump|restore|export|import)?|cqlsh|twine|jfrog|wsk": "-p ",
    "(?:redis|valkey|keydb)-(?:cli|benchmark)": "(?:-a|--pass) ",
    r"sqlcmd|bcp|mosquitto_[ps]ub|ipmitool|zip|unzip": "-P ?",
    r"ldap[a-z]+": "-w ?",
    "smbclient|rpcclient": rf"-U ?{_USER}%",
    "keytool|jarsigner": r"-\w*(?:store|key)pass ",
    "openssl": "(?:-pass(?:in|out|word)? pass:|-k )",
}
_ARGUMENT = r"""(?:"(?P<double>[^"\n]+)"|'(?P<single>[^'\n]+)'|(?P<word>(?!-)[^\s"'`，。]+))"""
_SAME_COMMAND = r"(?:(?!&&|\. )[^\n|;`]|(?<=\\)\n){0,200}?"
_NO_ARGUMENT = re.compile(r"(?i:to|and|or|for|is|with|when|flag|option|takes)|\$\w+")


@cache
def _command_patterns() -> list[re.Pattern[str]]:
    leads = [rf"\b(?:{name})(?= ){_SAME_COMMAND}\s{flag}" for name, flag in _PASSWORD_FLAGS.items()]
    leads += [
        r"\bsshpass(?: -v)? -p ?",  # a later `-p` is the port of the command that it runs
        r"\bhtpasswd -\w*b\w* \S+ \S+ ",
        r"\brabbitmqctl (?:add_user|change_password) \S+ ",
        r"""(?i:\b(?:identified by|(?:with|encrypted|login) password)) (?=['"])""",
    ]
    return [re.compile(lead + _ARGUMENT) for lead in leads]


def in_commands(text: str) -> Iterator[Secret]:
    for pattern in _command_patterns():
        for match in pattern.finditer(text):
            form = match.lastgroup or 0
            value = match[form].rstrip(".,;") if form == "word" else match[form]
            if not (is_placeholder(value) or _NO_ARGUMENT.fullmatch(value)):
                yield Secret(match.start(form), match.start(form) + len(value), "secret")


# "The password is …" in other widely used languages.


_PASSWORD = (
    r"(?:contraseña|senha|palavra-passe|mot de passe|passwort|kennwort|wachtwoord|hasło|heslo"
    r"|lösenord|şifre|parola|kata sandi|mật khẩu|парол|κωδικός|密码|密碼|口令|密钥"
    r"|パスワード|暗証番号|비밀번호|암호|패스워드"
    r"|كلمة (?:المرور|السر)|رمز عبور|סיסמ|पासवर्ड|পাসওয়ার্ড|รหัสผ่าน)"
).replace(" ", r"\s")
_IS = r"es|é|è|est|ist|lautet|is|to|jest|je|är|adalah|là|это|είναι|هي|هو|היא"
_TOLD = re.compile(
    rf"""(?:{_PASSWORD}|\bpassword(?=[^\n.]{{0,40}}?[è是为は]))
    [^\n.。,，;]{{0,40}}?(?:\s(?:{_IS})\s|\s[—–-]\s|[:：=是为為は는은])
    \s*(?:["'`«„“「]\s?(?P<quoted>[!#-&(-_a-~]{{3,}})\s?["'`»“”」]
    |(?P<word>(?![(\[<"'`])[!-~]{{3,}}+)(?P<last>(?=\s*(?:[。，\n]|\Z|です|입니다|है)))?)""",
    re.IGNORECASE | re.VERBOSE,
)
# Many languages have no word for "is".
_NEXT_TO_NAME = re.compile(rf"{_PASSWORD}[^\W\d]{{0,4}}\s+(?P<word>[!-~]{{6,}}+)", re.IGNORECASE)


def told_in_other_languages(text: str) -> Iterator[Secret]:
    for match in (*_TOLD.finditer(text), *_NEXT_TO_NAME.finditer(text)):
        groups = match.groupdict()
        form = "quoted" if groups.get("quoted") else "word"
        value = match[form].rstrip(".,;:?)") if form == "word" else match[form]
        # Amid another script, a Latin word that ends the clause is the value, even without digits.
        told = match.re is _TOLD
        stands_out = told and groups["last"] is not None and ord(match[0][0]) > 0x370
        if not value or _REFERENCE.fullmatch(value) or _DESCRIPTION.fullmatch(value):
            continue
        is_given = told and (form == "quoted" or stands_out)
        if _is_secret_value(value, "given" if is_given else "bare", weakly_named=False):
            yield Secret(match.start(form), match.start(form) + len(value), "secret")


# What has a secret's place or shape in a sentence, and is none.


_DESCRIPTION = re.compile(r"(?:[a-z\d]+-)+(?:[a-z]+ed|safe|only|long|style|compatible|bit)", re.I)
_PIECE_OF_NAME = re.compile(
    r"(?i:x509|(?:sha|aes|rsa|utf|base|pkcs|ipv|http|oauth|md|u?int|float|tls|iso|rfc|ec)\d{1,4})"
    r"|[SVv]\d(?=[A-Z_]|$)|(?=[A-Z]?[a-z]*[aeiouy]|[AEIOU])[A-Za-z][a-z]{2,}"
    r"|(?:To|Of|In|On|By|Is|As|Id)(?=[A-Z])|_(?:[a-z\d]{1,6}|[A-Z\d]{1,6})(?=_|$)|[_-]"
)
_SURELY_NAMED = re.compile(r"(?:pass|pw|secret|api.?key|(?:access|private).?key).*|\w:\Z", re.I)


def _is_ordinary(text: str, found: Secret) -> bool:
    """Whether it describes a secret, as "base64url-encoded" does, or is a long name from code."""
    value, lead = text[found.start : found.end], text[max(0, found.start - 48) : found.start]
    if found.kind != "secret":
        return False
    if _DESCRIPTION.fullmatch(value) and lead.endswith((" is ", " was ")):
        return True
    joints = len(re.findall(r"[a-z\d][A-Z][a-z]|[_-]", value))
    in_pieces = sum(map(len, _PIECE_OF_NAME.findall(value)))
    return joints >= 2 and in_pieces >= 0.8 * len(value) and not _SURELY_NAMED.search(lead)


# Card, account and national numbers.


# A checksum alone passes one number in ten, so each kind also has a shape or a label.
_LABELLED = r"(?i:\b(?:{})\b)[^\d\n]{{0,20}}(?P<number>\d[\d -]{{7,18}}\d)"
_NUMBERS = [
    (
        "card number",
        "luhn",
        r"(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|35\d\d|6[0245]\d\d)(?:[ -]?\d{4}){3}"
        r"|3[0467]\d\d[ -]?\d{6}[ -]?\d{4,5}",
    ),
    ("IBAN", "iban", r"[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?\d{1,3}|[A-Z0-9]{1,3})?"),
    ("national number", "us.ssn", r"\d{3}-\d\d-\d{4}"),
    ("national number", "us.ssn", _LABELLED.format("ssn|social security")),
    ("national number", "br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d"),
    ("national number", "ca.sin", _LABELLED.format("sin|social insurance")),
    ("national number", "cn.ric", r"\d{6}(?:19|20)\d{9}[\dX]"),
    ("national number", "de.idnr", _LABELLED.format("idnr|steuer-?id|tax id")),
    ("national number", "es.dni", r"\d{8}-?[A-Z]"),
    ("national number", "fr.nir", _LABELLED.format("nir|insee|sécurité sociale")),
    ("national number", "gb.nhs", _LABELLED.format("nhs")),
    ("national number", "in_.aadhaar", _LABELLED.format("aadhaar")),
    ("national number", "it.codicefiscale", r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"),
    ("national number", "nl.bsn", _LABELLED.format("bsn")),
]
_NUMBER_PATTERNS = [
    (kind, module, re.compile(rf"(?<![A-Za-z\d_])(?<!\w[.-])(?:{shape})(?![A-Za-z\d_]|[.-]\d)"))
    for kind, module, shape in _NUMBERS
]


def personal_numbers(text: str) -> Iterator[Secret]:
    if not re.search(r"\d[\d .-]{6}\d|\d\d[A-Z]\d{3}", text):
        return
    for kind, module, pattern in _NUMBER_PATTERNS:
        for match in pattern.finditer(text):
            group = match.lastgroup or 0
            number = re.sub(r"[ .-]", "", match[group])
            if import_module(f"stdnum.{module}").is_valid(number):
                yield Secret(*match.span(group), kind)


# Secrets known by their shape: private keys, vendors' tokens, random strings.


_GAP = r"""(?:\\[rn]|b(?=["'])|[\s"'`+,.>#\\])*+"""
_PRIVATE_KEY = re.compile(
    rf"""-{{4,5}}\ ?BEGIN\ [A-Z0-9 ]{{0,20}}PRIVATE\ KEY(?:\ BLOCK)?\ ?-{{4,5}}
    (?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{{0,80}})*
    (?P<body>(?:{_GAP}[\w+/=]{{16,}}+)+(?:(?:{_GAP}[\w+/=]++){{1,2}}(?={_GAP}-{{4,5}}\ ?END))?)
    (?:{_GAP}-{{4,5}}\ ?END\ [A-Z0-9 ]{{1,40}}-{{4,5}})?""",
    re.VERBOSE,
)
_KEY_LINE = re.compile(r"""\\[rn]|\bb(?=["'])|(\+*[\w/=][\w+/=]*)""")
_REST_OF_TOKEN = re.compile(r"(?:[\w-]|\.(?=[\w-]{16}))*", re.ASCII)

_PLUGINS = {
    "AWS key": "aws.AWSKeyDetector",
    "Azure key": "azure_storage_key.AzureStorageKeyDetector",
    "Discord token": "discord.DiscordBotTokenDetector",
    "GitHub token": "github_token.GitHubTokenDetector",
    "GitLab token": "gitlab_token.GitLabTokenDetector",
    "JSON web token": "jwt.JwtTokenDetector",
    "Mailchimp key": "mailchimp.MailchimpDetector",
    "OpenAI key": "openai.OpenAIDetector",
    "PyPI token": "pypi_token.PypiTokenDetector",
    "SendGrid key": "sendgrid.SendGridDetector",
    "Slack token": "slack.SlackDetector",
    "Square secret": "square_oauth.SquareOAuthDetector",
    "Stripe key": "stripe.StripeDetector",
    "Telegram token": "telegram_token.TelegramBotTokenDetector",
    "Twilio key": "twilio.TwilioKeyDetector",
}
_MISSED_BY_PLUGINS = [
    ("API key", r"sk-(?:ant|proj|svcacct|or)-[\w-]{20}|sk-[A-Za-z0-9]{20}"),
    ("GitHub token", r"github_pat_\w{30}"),
    ("Google key", r"AIza[\w-]{30}|GOCSPX-[\w-]{20}|ya29\.[\w-]{20}"),
    ("Hugging Face token", r"hf_[A-Za-z0-9]{30}"),
    ("npm token", r"npm_[A-Za-z0-9]{30}"),
    ("Slack token", r"xapp-\d-[\w-]{20}"),
    ("Stripe key", r"[rs]k_(?:test|live)_[A-Za-z0-9]{16}|whsec_[A-Za-z0-9]{24}"),
]


def private_keys(text: str) -> Iterator[Secret]:
    return (Secret(*key.span(), "private key") for key in _PRIVATE_KEY.finditer(text))


def key_lines(text: str) -> Iterator[Secret]:
    """A private key line by line, which leaves the quotes and escapes between them in place."""
    for key in _PRIVATE_KEY.finditer(text):
        for line in _KEY_LINE.finditer(text, *key.span("body")):
            if line[1] and not is_placeholder(line[1]):
                yield Secret(*line.span(1), "private key")


@cache
def _vendor_patterns() -> list[tuple[str, re.Pattern[str]]]:
    """The plugins' own patterns, without detect-secrets' scanner and its global settings."""
    patterns = []
    for kind, plugin in _PLUGINS.items():
        module, name = plugin.split(".")
        detector = getattr(import_module(f"detect_secrets.plugins.{module}"), name)
        # A pattern that spells out quotes reads an assignment, which is found by its name.
        patterns += [(kind, found) for found in detector.denylist if '"' not in found.pattern]
    return patterns + [(kind, re.compile(pattern)) for kind, pattern in _MISSED_BY_PLUGINS]


def vendor_tokens(text: str) -> Iterator[Secret]:
    for kind, pattern in _vendor_patterns():
        for match in pattern.finditer(text):
            start = match.start()
            if re.search(r"(?<!\\)(?<!bo)[A-Za-z0-9]\Z", text[max(0, start - 3) : start]):
                continue  # The middle of a word, though not after "\n" or Telegram's "bot".
            rest = _REST_OF_TOKEN.match(text, match.end() - text.endswith(".", 0, match.end()))
            end = rest.end() if rest else match.end()
            if not FILLER.search(text, start, end):
                yield Secret(start, end, kind)


_LONG_STRING = re.compile(r"(?:(?<![\w+/.\\-])|(?<=\\[nrt]))[\w+/-]{32,}+={0,2}", re.ASCII)
_PUBLIC_LEAD = re.compile(
    r"(?:sha\d*|md5|h1|digest|hash|checksum|integrity|fingerprint|base64|ssh-\w+|nistp\d+|https?)"
    r"\W{1,20}\Z",
    re.IGNORECASE,
)


def random_strings(text: str) -> Iterator[Secret]:
    """Keys of no known vendor. Hexadecimal is left alone: it is nearly always a hash."""
    for match in _LONG_STRING.finditer(text):
        lead = text[max(0, match.start() - 32) : match.start()]
        is_public = _PUBLIC_LEAD.search(lead) or re.match(r"sha\d+-", match[0])
        if len(match[0]) <= 200 and not is_public and _looks_random(match[0]):
            yield Secret(*match.span(), "secret")


def _looks_random(value: str) -> bool:
    """Names and paths keep to one class of character for a word at a time; keys do not."""
    classes = [c.isupper() + 2 * c.isdigit() for c in value if c.isalnum()]
    changes = sum(a != b for a, b in pairwise(classes))
    in_words = sum(map(len, re.findall(r"[A-Za-z][a-z]{2,}", value)))
    varied = len(set(classes)) == 3 and len(set(value)) > 20
    return varied and changes > 0.4 * len(value) and in_words < 0.7 * len(value)


# A secret that ran into another only shows once that one is gone.
_PASSES = 4


def redact(text: str) -> tuple[str, list[str]]:
    """The text with `[redacted KIND]` for each secret, and the kinds found, each once."""
    kinds: list[str] = []
    for _ in range(_PASSES):
        likely = (*_secrets(text), *named_in_prose(text))
        found = _disjoint(
            [
                *private_keys(text),
                *(each for each in likely if not _is_ordinary(text, each)),
                *in_commands(text),
                *told_in_other_languages(text),
            ]
        )
        if not found:
            break
        kinds += [secret.kind for secret in found]
        text = _replace(text, found, lambda _, kind: f"[redacted {kind}]")
    return text, list(dict.fromkeys(kinds))


def mask_secrets(text: str) -> str:
    """Code with a digest for each secret, so that it still parses and a new secret still shows."""
    for _ in range(_PASSES):
        found = _disjoint([*key_lines(text), *_secrets(text)])
        if not found:
            break
        text = _replace(text, found, _digest)
    return text


def _secrets(text: str) -> Iterator[Secret]:
    yield from vendor_tokens(text)
    yield from named_in_code(text)
    yield from personal_numbers(text)
    yield from random_strings(text)


def _disjoint(found: list[Secret]) -> list[Secret]:
    """Joins findings that overlap, under the kind of the first."""
    joined: list[Secret] = []
    for secret in sorted(found, key=lambda secret: secret.start):
        if joined and secret.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(secret.end, joined[-1].end))
        else:
            joined.append(secret)
    return joined


def _replace(text: str, found: list[Secret], stand_in: Callable[[str, str], str]) -> str:
    pieces, position = [], 0
    for start, end, kind in found:
        pieces += [text[position:start], stand_in(text[start:end], kind)]
        position = end
    return "".join([*pieces, text[position:]])


def _digest(secret: str, kind: str) -> str:
    # A formatter that changes the quotes changes which of them are escaped.
    value = re.sub(r"\\(['\"`])", r"\1", secret).encode(errors="replace")
    digest = hashlib.sha256(value).hexdigest()[:8]
    # A number stays a number: it may be a literal where no name is allowed.
    if secret.isdecimal() and kind != "secret":
        return f"1{int(digest, 16):011}"
    return f"MASKED_{digest}"
