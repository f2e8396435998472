"""The settings: what gardener.toml and the environment can hold, and reading and editing the file.

The example in config/ explains each key. An edit keeps a person's comments and order.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)
from tomlkit.exceptions import TOMLKitError

from brains.errors import InvalidInput, Unavailable
from brains.files.roots import Root, named_roots
from brains.files.text import decode
from brains.index.embedder import DEFAULT_MODEL
from brains.index.parsing import Policy
from gardener.clients.table import ReviewerName
from gardener.home import write_private

_A_YEAR_S = 365 * 24 * 3600
_HINT = "Correct it there; config/gardener.example.toml lists every key."

# A brain's name is also a folder, a part of a URL and a metric's label.
BrainName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
Label = Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,100}$")]
MemberName = Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")]
Seconds = Annotated[float, Field(gt=0, le=_A_YEAR_S)]
Milliseconds = Annotated[float, Field(ge=0, le=1000 * _A_YEAR_S)]


def _absolute(root: str) -> str:
    if "\0" in root or not f"{root}/".startswith(("/", "~/")) or not root:
        raise ValueError(f"{root!r} must be an absolute path, or start with ~/")
    return root


def _of_postgres(url: SecretStr) -> SecretStr:
    """Anything else would be taken for a file's name, and shown with its password."""
    if url and not url.get_secret_value().startswith(
        ("postgresql://", "postgres://", "postgresql+asyncpg://")
    ):
        raise ValueError("must start with postgresql://")
    return url


RootPath = Annotated[str, AfterValidator(_absolute)]


class SettingsSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ServerSettings(SettingsSection):
    host: str = "127.0.0.1"
    port: int = Field(default=7447, ge=0, le=65535)
    allowed_hosts: list[str] = []
    log_level: Literal["debug", "info", "warning", "error"] = "info"


class LedgerSettings(SettingsSection):
    url: Annotated[SecretStr, AfterValidator(_of_postgres)] | None = None
    member: MemberName | None = None
    backups_kept: int = Field(default=7, ge=1)


class TendingSettings(SettingsSection):
    backend: Literal["auto", "inotify", "watchfiles", "polling"] = "auto"
    debounce_ms: Milliseconds = 200
    max_delay_ms: Milliseconds = 5000
    barrier_timeout_ms: Milliseconds = 2000
    quiet_window_s: float = Field(default=45, ge=0, le=_A_YEAR_S)
    patrol_interval_s: Seconds = 900
    max_warm_brains: int = Field(default=8, ge=1)


class EmbeddingSettings(SettingsSection):
    enabled: bool = True
    model: str = Field(default=DEFAULT_MODEL, min_length=1)


class LimitSettings(SettingsSection):
    max_file_bytes: int = Field(default=Policy.max_file_bytes, ge=1)
    max_document_bytes: int = Field(default=Policy.max_document_bytes, ge=1)
    max_files: int = Field(default=Policy.max_files, ge=1)
    max_request_bytes: int = Field(default=1024 * 1024, ge=1024)
    max_import_bytes: int = Field(default=256 * 1024 * 1024, ge=1024)
    agent_writes_per_minute: int = Field(default=1200, ge=1)


class BrainSettings(SettingsSection):
    roots: list[RootPath] = Field(min_length=1, max_length=64)
    enabled: bool = False
    project: Label | None = None
    worktrees: bool = True
    documents: bool = True
    instructions: list[str] = []
    notes: list[str] = []
    review: Literal["risky", "all"] = "risky"
    touched: Literal["label", "withhold"] = "label"
    reviewer: ReviewerName | None = None
    reviews_per_day: int = Field(default=2, ge=0)
    inject: bool = True
    inject_budget: int = Field(default=1500, ge=0)
    learn: Literal["off", "capture", "batch", "full"] = "off"
    worktree_of: BrainName | None = None  # set on the brains that Gardener adds for worktrees

    def named_roots(self) -> list[Root]:
        return named_roots([Path(root) for root in self.roots])


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="GARDENER_", env_nested_delimiter="__", extra="forbid", frozen=True
    )

    server: ServerSettings = ServerSettings()
    ledger: LedgerSettings = LedgerSettings()
    tending: TendingSettings = TendingSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    limits: LimitSettings = LimitSettings()
    brains: dict[BrainName, BrainSettings] = {}

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings  # the file's values arrive as arguments

    def effective(self, name: str) -> BrainSettings:
        """A worktree's brain follows the brain whose opt-in covers it."""
        own = self.brains[name]
        parent = self.brains.get(own.worktree_of or "")
        if parent is None:
            return own
        chosen = {key: getattr(own, key) for key in own.model_fields_set}
        enabled = own.enabled and parent.enabled and parent.worktrees
        return parent.model_copy(update=chosen | {"enabled": enabled})

    def policy(self, brain: BrainSettings) -> Policy:
        limits = self.limits
        return Policy(
            brain.documents, limits.max_file_bytes, limits.max_document_bytes, limits.max_files
        )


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
