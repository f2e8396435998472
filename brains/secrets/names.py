"""Secrets known by what they are called."""

import re
from collections.abc import Iterator
from functools import cache

from brains.secrets.findings import Found, is_placeholder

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
    "curl",
    "mysql",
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


def named_in_code(text: str) -> Iterator[Found]:
    return _named(text, _in_code())


def named_in_prose(text: str) -> Iterator[Found]:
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
        r"""(?:\bcurl\b[^\n]{0,200}?\s(?:-u|--user)\s+["']?[\w.@-]+:|\bmysql\b[^\n]{0,200}?\s-p)"""
        r"""(?P<given>[^\s"'`]+)""",
    ]
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


def _named(text: str, patterns: list[re.Pattern[str]]) -> Iterator[Found]:
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS):
        return
    for pattern in patterns:
        for match in pattern.finditer(text):
            groups = match.groupdict()
            form = next(name for name in ("quoted", "bare", "given") if groups.get(name))
            value = match[form].rstrip(".:?") if form == "bare" else match[form]
            if _is_secret_value(value, form, weakly_named=bool(groups.get("weak"))):
                yield Found(match.start(form), match.start(form) + len(value), "secret")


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
