"""Reading and editing gardener.toml, whose comments and order are a person's and are kept."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError
from pydantic_settings import SettingsError
from tomlkit.exceptions import TOMLKitError

from brains.errors import InvalidInput, Unavailable
from brains.files.text import decode
from gardener.home import write_private
from gardener.settings import Settings

_HINT = "Correct it there; config/gardener.example.toml lists every key."


def load_settings(path: Path) -> Settings:
    return _validated(_read(path), path)


def save_brain(path: Path, name: str, values: Mapping[str, Any] | None) -> Settings:
    """Sets keys of one brain (None unsets one), or removes it. Saves nothing that is invalid."""
    document = _read(path)
    _validated(document, path)
    brains = document.setdefault("brains", tomlkit.table(is_super_table=True))
    if values is None:
        brains.pop(name, None)
    else:
        if name not in brains:
            inline = isinstance(brains, tomlkit.items.InlineTable)
            brains[name] = tomlkit.inline_table() if inline else tomlkit.table()
        for key, value in values.items():
            if value is None:
                brains[name].pop(key, None)
            else:
                brains[name][key] = value
    return _save(document, path)


def save_ledger(path: Path, values: Mapping[str, Any]) -> Settings:
    document = _read(path)
    document.setdefault("ledger", tomlkit.table()).update(values)
    return _save(document, path)


def describe(problems: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's findings by key, without the values, which may be secret."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: "
        + ("unknown key" if problem["type"] == "extra_forbidden" else problem["msg"])
        for problem in problems
    )


def _save(document: tomlkit.TOMLDocument, path: Path) -> Settings:
    text = document.as_string()
    settings = _validated(tomlkit.parse(text), path)
    try:
        write_private(path, text)
    except OSError as error:
        raise Unavailable(f"{path} cannot be saved: {error.strerror}.") from error
    return settings


def _read(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(decode(path.read_bytes()))
    except FileNotFoundError:
        return tomlkit.document()
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from error
    except TOMLKitError as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}", "Correct it there.") from error


def _validated(document: tomlkit.TOMLDocument, path: Path) -> Settings:
    values = document.unwrap()
    overrides = [name for name in os.environ if name.startswith("GARDENER_") and "__" in name]
    sections = {key: key for key in values} | {
        name: name.removeprefix("GARDENER_").partition("__")[0].lower() for name in overrides
    }
    where = " or ".join([str(path), *overrides])
    if unknown := [key for key, name in sections.items() if name not in Settings.model_fields]:
        raise InvalidInput(f"Bad settings in {where}: {unknown[0]}: unknown key.", _HINT)
    try:
        return Settings(**values)
    except ValidationError as error:
        raise InvalidInput(f"Bad settings in {where}: {describe(error.errors())}.", _HINT) from None
    except SettingsError as error:
        raise InvalidInput(f"Bad settings in {where}: {error}.", _HINT) from None
