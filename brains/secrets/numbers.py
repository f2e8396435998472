"""Card, account and national numbers."""

import re
from collections.abc import Iterator
from importlib import import_module

from brains.secrets.findings import Found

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


def personal_numbers(text: str) -> Iterator[Found]:
    if not re.search(r"\d[\d .-]{6}\d|\d\d[A-Z]\d{3}", text):
        return
    for kind, module, pattern in _NUMBER_PATTERNS:
        for match in pattern.finditer(text):
            group = match.lastgroup or 0
            number = re.sub(r"[ .-]", "", match[group])
            if import_module(f"stdnum.{module}").is_valid(number):
                yield Found(*match.span(group), kind)
