"""What each language's formatters may change: optional refinements of the default normal form."""

from functools import cache
from importlib import import_module

from brains.languages.syntax import FormatterRules
from brains.languages.table import LANGUAGES


@cache
def rules_of(language: str) -> FormatterRules:
    """The rules that the language's row names, or else the default."""
    module, _, name = (LANGUAGES[language].formatter or "").partition(":")
    return getattr(import_module(f"{__name__}.{module}"), name) if name else FormatterRules()
