"""The systemd units: the text of the user unit, and asking systemd about either."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Literal

from brains.errors import Conflict, Unavailable
from gardener.home import Home, write_private

Scope = Literal["user", "system"]

UNIT = "gardener.service"
JOURNAL = "journalctl --user -u gardener -e"
SYSTEM_JOURNAL = "sudo journalctl -u gardener -e"
SYSTEM_START = "sudo systemctl start gardener"

_TEMPLATE = Path(__file__).with_name(UNIT)
_TIMEOUT_S = 120
_XDG = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")
# systemd passes on nothing of the shell's environment. These decide what the daemon does.
_CARRIED = re.compile(r"GARDENER_\w+__\w+|HF_(HOME|HUB_CACHE|HUB_OFFLINE|ENDPOINT)|SSL_CERT_FILE")


def unit_file() -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    return (folder if folder.is_absolute() else Path.home() / ".config") / "systemd/user" / UNIT


def carried_variables() -> dict[str, str]:
    return {name: value for name, value in sorted(os.environ.items()) if _CARRIED.fullmatch(name)}


def unit_text(home: Home) -> str:
    """The shipped unit, for this installation and this home."""
    variables = _home_variables(home) | carried_variables()
    lines = [_start_line(), *map(_environment_line, variables, variables.values())]
    return re.sub(r"(?m)^ExecStart=.*$", lambda _: "\n".join(lines), _TEMPLATE.read_text())


def is_installed(home: Home) -> bool:
    """Whether the unit runs this home's daemon, which is known by the folder of its lock."""
    variables = _home_variables(home)
    lines = _installed_lines()
    if not any(re.match(r'Environment="?(GARDENER_HOME|XDG_STATE_HOME)=', each) for each in lines):
        return bool(lines) and home.state == Path.home() / ".local/state/gardener"
    name = "GARDENER_HOME" if "GARDENER_HOME" in variables else "XDG_STATE_HOME"
    return _environment_line(name, variables[name]) in lines


def runs_this_installation() -> bool:
    return _start_line() in _installed_lines()


def manages(home: Home) -> bool:
    """A container that shares the home folder has the unit's file, but no systemd to ask."""
    return is_installed(home) and is_available()


def system_unit_runs(home: Home) -> bool:
    """Whether this is the system unit's home, as it is under `gardenerctl`. It may be stopped."""
    shown = _systemctl("show", "--value", "--property=Environment", UNIT, scope="system")
    return any(
        name == "GARDENER_HOME" and Path(value).resolve() == home.state.resolve()
        for name, _, value in (each.partition("=") for each in shlex.split(shown.stdout))
    )


def is_available() -> bool:
    return _systemctl("show", "--property=Version").returncode == 0


def state(scope: Scope = "user") -> str:
    """As systemd words it: active, inactive, failed, activating and so on."""
    return _systemctl("is-active", UNIT, scope=scope).stdout.strip()


def install(home: Home) -> None:
    """Writes and enables the unit. It is not started."""
    if not is_available():
        raise Unavailable(
            "There is no systemd user session here, so nothing was installed.",
            "`gardener up` runs the daemon in the background without one.",
        )
    _refuse_another_home(home)
    unit_file().parent.mkdir(parents=True, exist_ok=True)
    write_private(unit_file(), unit_text(home))
    _command("daemon-reload")
    _command("enable", UNIT)


def uninstall(home: Home) -> bool:
    """Stops, disables and removes the unit. False if there was none."""
    _refuse_another_home(home)
    if not unit_file().exists():
        return False
    available = is_available()
    if available:
        _command("disable", "--now", UNIT)
    unit_file().unlink(missing_ok=True)
    if available:
        _command("daemon-reload")
    return True


def start() -> None:
    """Returns once the daemon has said that it is ready."""
    _systemctl("reset-failed", UNIT)  # after too many failures, systemd would not even try
    _command("start", UNIT)


def stop() -> None:
    _command("stop", UNIT)


def _refuse_another_home(home: Home) -> None:
    if unit_file().exists() and not is_installed(home):
        raise Conflict(
            f"{unit_file()} runs the daemon of another home than {home.state}.",
            "Run `gardener service uninstall` with the GARDENER_HOME that it was installed with.",
        )


def _installed_lines() -> list[str]:
    try:
        return os.fsdecode(unit_file().read_bytes()).splitlines()
    except (FileNotFoundError, NotADirectoryError):
        return []


def _home_variables(home: Home) -> dict[str, str]:
    if len(set(home)) == 1:
        return {"GARDENER_HOME": str(home.data)}
    return {name: str(folder.parent) for name, folder in zip(_XDG, home, strict=True)}


def _start_line() -> str:
    literally = ":" if "$" in sys.executable else ""  # or systemd would expand it
    return f"ExecStart={_quoted(literally + sys.executable)} -P -m gardener serve"


def _environment_line(name: str, value: str) -> str:
    return f"Environment={_quoted(f'{name}={value}')}"


def _quoted(text: str) -> str:
    """By the rules of systemd.syntax(7), and with no specifier."""
    if re.fullmatch(r"[\w/.=-]+", text):
        return text
    escaped = re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\x{ord(found[0]):02x}", text)
    return f'"{escaped.replace("%", "%%")}"'


def _command(*arguments: str) -> None:
    done = _systemctl(*arguments)
    if done.returncode:
        raise Unavailable(
            f"`systemctl --user {' '.join(arguments)}` failed: {done.stderr.strip()}",
            f"See `gardener doctor`, and `{JOURNAL}`.",
        )


def _systemctl(*arguments: str, scope: Scope = "user") -> subprocess.CompletedProcess[str]:
    command = ["systemctl", f"--{scope}", *arguments]
    # MCP clients start their servers with little of the session's environment.
    environment = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}", **os.environ}
    try:
        return subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))
