"""The normal form itself."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property

from brains.languages.syntax import words_of

_STRING_PREFIX = re.compile(r'^\w*"')


@dataclass(frozen=True)
class Form:
    """Equal tokens mean the same code. They are for comparing, and may change with any release."""

    tokens: tuple[str, ...]

    @cached_property
    def digest(self) -> str:
        return hashlib.blake2b(json.dumps(self.tokens).encode(), digest_size=16).hexdigest()

    @cached_property
    def words(self) -> frozenset[str]:
        """The names, numbers (by value) and words of strings that the code holds."""
        return words_of(" ".join(_STRING_PREFIX.sub("", token) for token in set(self.tokens)))
