"""The `doctor` command: checks of the whole set-up, with a remedy for each problem.

The checks start, migrate and download nothing.
"""

import asyncio
import os
import re
import shlex
import shutil
import socket
import sys
import time
from collections.abc import Generator, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Literal

import typer

from brains.clock import utc_now
from brains.errors import GardenerError, Unauthorized, Unavailable
from brains.files.listing import Tree
from brains.files.roots import Root, grant_command, obstacle_to, user_name
from brains.index import hub
from brains.index.embedder import OnnxEmbedder, require_runtime
from brains.ledger import audit, schema
from brains.ledger.backup import BackupFolder, Unsound, check_soundness
from brains.ledger.ledger import Ledger
from gardener import lock
from gardener.cli.invocation import (
    JsonOption,
)
from gardener.cli.output import (
    Json,
    Style,
    age,
    one_line,
    print_json,
    say,
    styled,
)
from gardener.clients import launch, systemd
from gardener.clients.http import Client, NotRunning, Refused, brain_path, daemon_url
from gardener.clients.missed import hook_failures
from gardener.clients.registration import registered_identity, wiring_state
from gardener.clients.table import CLIENTS, AgentClient, connect_examples
from gardener.home import Home
from gardener.settings import EmbeddingSettings, ServerSettings, Settings, load_settings
from gardener.wording import plural

Level = Literal["ok", "note", "problem"]

INOTIFY_LIMITS = Path("/proc/sys/fs/inotify")

_STYLES: dict[Level, Style] = {"ok": "green", "note": "yellow", "problem": "red"}
_LEAST_ROOM_BYTES = 100_000_000
_BACKUP_OVERDUE = timedelta(hours=26)
_HOOK_FAILURES_SHOWN = timedelta(days=1)
_TOKEN_TIMEOUT_S = 2
_DAEMON_TIMEOUT_S = 10
_RESTART = "gardener down && gardener up"


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """What one check found."""

    check: str
    level: Level
    message: str
    remedy: str | None = None  # a shell command, with any advice as its comment


def doctor(as_json: JsonOption = False) -> None:
    """Check the whole set-up, with or without the daemon. Exits 1 if there is a problem."""
    findings = list(examine(Home.from_environment()))
    problems = sum(finding.level == "problem" for finding in findings)
    if as_json:
        print_json({"ok": not problems, "checks": list(map(asdict, findings))})
    else:
        for each in findings:
            level = styled(f"{each.level:<7}", _STYLES[each.level])
            print(f"{level}  {each.check:<8}  {one_line(each.message)}")
            if each.remedy:
                say(f"{'':<19}{one_line(each.remedy)}", "cyan")
        say(f"\n{plural(problems, 'problem')} found." if problems else "\nNo problem found.")
    raise typer.Exit(1 if problems else 0)


def examine(home: Home) -> Iterator[Diagnosis]:
    """Runs the checks that apply, in order."""
    if os.environ.get("GARDENER_URL"):  # its files are another user's, or another machine's
        yield from _check_daemon(home, None)
        yield from _check_clients_here(home)
    elif systemd.system_unit_runs(home):
        yield from map(_for_the_system_unit, _examine_home(home, "system"))
    else:
        yield from _examine_home(home, "user")


def _for_the_system_unit(finding: Diagnosis) -> Diagnosis:
    """The finding, with a remedy that the operator can run from their own account."""
    if finding.remedy is None:
        return finding
    remedy = re.sub(r"gardener up$", systemd.SYSTEM_START, finding.remedy)
    remedy = re.sub(r"(^|&& )(?!gardener |sudo |echo )", rf"\1sudo -u {user_name()} ", remedy)
    return replace(finding, remedy=launch.through_gardenerctl(remedy))


def _examine_home(home: Home, scope: systemd.Scope) -> Iterator[Diagnosis]:
    settings = None
    try:
        settings = load_settings(home.settings)
    except GardenerError as error:
        message = f"{error.message} What depends on them was not checked."
        yield Diagnosis("settings", "problem", message, _editing(home.settings))
    else:
        found = f"{home.settings} is valid." if home.settings.exists() else "The defaults apply."
        yield Diagnosis("settings", "ok", found)
        yield from _check_roots(settings, home)
        yield _check_model(settings.embedding, home)
        yield from _check_ledger(settings, home)
    if settings and scope == "user":  # the system unit's clients are other users'
        own = {name: each for name, each in settings.brains.items() if not each.worktree_of}
        yield from _check_clients(home, {name: own[name].named_roots()[0].path for name in own})
    yield from _check_tokens(home)
    yield _check_user_unit(home) if scope == "user" else _check_system_unit(home)
    yield from _check_daemon(home, settings)


def _check_roots(settings: Settings, home: Home) -> Iterator[Diagnosis]:
    if shutil.which("git") is None:
        message = "git is not on the PATH, so tracked files and worktrees are not known."
        yield Diagnosis("roots", "problem", message, "sudo apt install git  # or your system's way")
    if not settings.brains:
        yield Diagnosis("roots", "note", "There is no brain yet.", "gardener up  # in a repository")
    watches = instances = 0
    for name in settings.brains:
        brain = settings.effective(name)
        for root in brain.named_roots():
            folders = yield from _check_root(name, root, home)
            if brain.enabled:
                watches, instances = watches + folders, instances + 1
        if not brain.enabled and not brain.worktree_of:
            yield Diagnosis("roots", "note", f"{name} is off.", f"gardener brain enable {name}")
    if instances and INOTIFY_LIMITS.is_dir() and settings.tending.backend != "polling":
        yield _check_inotify_limit("watches", watches, generous=524_288)
        yield _check_inotify_limit(
            "instances", instances + 1, generous=1024
        )  # one is for the settings


def _check_root(brain: str, root: Root, home: Home) -> Generator[Diagnosis, None, int]:
    """Checks one root, and returns how many folders it has to watch."""
    path, tree = _quoted(root.path), Tree(root, list(home))
    if obstacle := obstacle_to(root.path):
        remedy = obstacle.command or f"ls -ld {path}  # {obstacle.advice}"
        if obstacle.missing:
            remedy = (
                f"gardener brain remove {brain}  # unless it only needs mounting; memories stay"
            )
        yield Diagnosis("roots", "problem", f"{brain}: {obstacle.message}", remedy)
        return 0
    try:
        listing = tree.list()
    except Unavailable as error:
        yield Diagnosis("roots", "problem", f"{brain}: {error.message}", f"ls -la {path}")
        return 0
    marker = root.path / ".git"
    if tree.repository is None and os.path.exists(marker) and shutil.which("git"):
        remedy = f"git -C {path} status  # says why"
        if marker.stat().st_uid != os.getuid():
            readable = os.access(marker / "HEAD" if marker.is_dir() else marker, os.R_OK)
            trust = f"git config --global --add safe.directory {path}"
            remedy = trust if readable else grant_command(root.path)
        yield Diagnosis("roots", "problem", f"{brain}: git refuses to read {root.path}.", remedy)
    elif listing.unreadable:
        places = plural(len(listing.unreadable), "place")
        message = f"{brain}: {places} in {root.path} cannot be read."
        yield Diagnosis("roots", "note", message, f"gardener files --brain {brain}  # names them")
    else:
        yield Diagnosis(
            "roots", "ok", f"{brain}: {plural(len(listing.files), 'file')} in {root.path}."
        )
    return len(listing.folders)


def _check_inotify_limit(name: str, needed: int, generous: int) -> Diagnosis:
    setting = f"max_user_{name}"
    limit = int((INOTIFY_LIMITS / setting).read_text())
    message = f"The enabled brains need up to {needed:,} of this user's {limit:,} {name}."
    if 2 * needed <= limit:  # editors and other tools draw on the same limit
        return Diagnosis("inotify", "ok", message)
    remedy = (
        f"echo fs.inotify.{setting}={max(generous, 4 * needed)} "
        "| sudo tee -a /etc/sysctl.d/60-gardener.conf && sudo sysctl --system"
    )
    message += " Past the limit, Gardener polls."
    return Diagnosis("inotify", "problem" if needed > limit else "note", message, remedy)


def _check_model(embedding: EmbeddingSettings, home: Home) -> Diagnosis:
    if not embedding.enabled:
        return Diagnosis("model", "ok", "It is turned off: recall ranks by keywords.")
    try:
        require_runtime()
    except Unavailable as error:
        return Diagnosis("model", "note", f"{error.message} Recall ranks by keywords.")
    name, folder = embedding.model, Path(embedding.model).expanduser()
    remedy = f"{_editing(home.settings)}  # [embedding] model"
    if not folder.is_dir():
        if name.startswith(("/", "~", ".")):
            return Diagnosis("model", "problem", f"There is no folder {folder}.", remedy)
        download = f"{_quoted(sys.executable)} -m {hub.__name__} {_quoted(name)} --download"
        if cache := os.environ.get("HF_HOME"):  # the shell that runs the remedy may not have it
            download = f"env HF_HOME={_quoted(cache)} {download}"
        try:
            folder, remedy = hub.locate(name, download=False), download
        except ValueError:
            return Diagnosis("model", "problem", f"{name} is no folder or hub name.", remedy)
        except OSError:
            message = f"{name} is not downloaded yet. Until it is, recall ranks by keywords."
            return Diagnosis("model", "note", message, download)
    try:
        OnnxEmbedder(str(folder)).embed("a trial")
    except Unavailable as error:
        return Diagnosis("model", "problem", error.message, remedy)
    return Diagnosis("model", "ok", f"{name} loads.")


def _check_ledger(settings: Settings, home: Home) -> Iterator[Diagnosis]:
    if url := settings.ledger.url:
        remedy = f"{_editing(home.settings)}  # [ledger] url, if the server is up"
        yield asyncio.run(_check_contents(url.get_secret_value(), remedy, "gardener audit verify"))
    else:
        yield from _check_ledger_file(home)
    for folder in sorted({home.data, home.cache}):
        if folder.is_dir() and (free := shutil.disk_usage(folder).free) < _LEAST_ROOM_BYTES:
            message = f"Only {free / 1e6:.0f} MB are free for {folder}."
            yield Diagnosis("disk", "problem", message, f"df -h {_quoted(folder)}  # and free some")


def _check_ledger_file(home: Home) -> Iterator[Diagnosis]:
    backups, path = BackupFolder(home.ledger), home.ledger
    earlier = [each.path.resolve() for each in backups.all() if each.kind != "replaced"]
    recovery = (
        f"gardener down && mv {_quoted(path)} {_quoted(f'{path}.damaged')}  # there is no backup"
    )
    if earlier:
        recovery = f"gardener down && gardener restore {_quoted(earlier[-1])}"
    if not path.exists() or not path.stat().st_size:
        if earlier:
            yield Diagnosis("ledger", "problem", f"{path} is gone, but has backups.", recovery)
        else:
            yield Diagnosis("ledger", "ok", f"{path} is made at the first start.")
        return
    folder = _quoted(home.data)
    unusable = f"sudo chown -R {user_name()} {folder} && chmod -R u+rwX {folder}"
    if not os.access(path, os.R_OK | os.W_OK):
        yield Diagnosis("ledger", "problem", f"{path} cannot be read and written.", unusable)
        return
    try:
        check_soundness(path)
    except GardenerError as error:
        remedy = recovery if isinstance(error, Unsound) else unusable
        yield Diagnosis("ledger", "problem", error.message, remedy)
        return
    broken = (
        f"ls {_quoted(backups.folder)}  # `gardener restore` accepts one from before the change"
    )
    yield asyncio.run(_check_contents(str(path), unusable, broken))
    yield _check_backups(backups, running=lock.is_held(home))


async def _check_contents(location: str, if_unusable: str, if_broken: str) -> Diagnosis:
    ledger = None
    try:
        ledger = Ledger(location)
        found = await ledger.stored_schema()
        if found and found > schema.latest():
            message = f"{ledger.label} was written by a newer Gardener (schema {found})."
            return Diagnosis(
                "ledger", "problem", message, "pipx install --force .  # in a newer clone"
            )
        if found != schema.latest():
            return Diagnosis("ledger", "ok", f"{ledger.label} is migrated at the next start.")
        chain = await audit.verify(ledger)
    except GardenerError as error:
        return Diagnosis("ledger", "problem", error.message, if_unusable)
    finally:
        if ledger:
            await ledger.close()
    if not chain.ok:
        return Diagnosis(
            "ledger", "problem", f"The audit chain is broken. {chain.reason}", if_broken
        )
    links = plural(chain.checked, "link")
    return Diagnosis("ledger", "ok", f"{ledger.label} opens, and its audit chain of {links} holds.")


def _check_backups(backups: BackupFolder, *, running: bool) -> Diagnosis:
    now, remedy = utc_now(), f"gardener backup {_quoted(Path.home() / 'gardener-backup.db')}"
    last = backups.last_taken_at(now)
    if last is None:
        return Diagnosis("backups", "note", "There is no backup yet.", remedy)
    message = f"The last was taken {age(last.isoformat())}; see {backups.folder}."
    if running and now - last > _BACKUP_OVERDUE:
        return Diagnosis("backups", "problem", f"The daily one is overdue. {message}", remedy)
    return Diagnosis("backups", "ok", message)


def _check_clients(home: Home, roots: dict[str, Path]) -> list[Diagnosis]:
    """Checks each connected client. `roots` has the first root of each brain."""
    found: list[Diagnosis] = []
    for (number, (brain, root)), client in product(enumerate(roots.items()), CLIENTS.values()):
        if client.per_project or not number:
            found += _check_client(home, client, brain, root)
    if roots and not found:
        remedy = "{}  # {}".format(*connect_examples())
        found.append(Diagnosis("clients", "note", "No client is connected.", remedy))
    return [*found, *_check_hooks(home)]


def _check_clients_here(home: Home) -> list[Diagnosis]:
    """Checks the clients of this folder's brain, in another user's daemon."""
    daemon = Client(home, "operator", timeout_s=_DAEMON_TIMEOUT_S)
    try:
        brain = daemon.locate(".")
        root = Path(daemon.call("GET", brain_path(brain))["roots"][0]["path"])
    except GardenerError:  # no brain holds this folder, or the daemon's own check says why not
        return _check_clients(home, {})
    return _check_clients(home, {brain: root})


def _check_client(home: Home, client: AgentClient, brain: str, root: Path) -> Iterator[Diagnosis]:
    file = client.servers[0].file.path(root)
    remedy = f"gardener connect {client.name} --brain {brain}"
    try:
        if (identity := registered_identity(client, root)) is None:
            return
        state = wiring_state(client, root, identity)
    except (GardenerError, OSError) as error:
        # A file that a client accepts, such as JSON with comments, may never have been connected.
        level: Level = "problem" if (home.tokens / client.token_name(brain)).exists() else "note"
        yield Diagnosis("clients", level, f"{client.name}: {error}", _editing(file))
        return
    if state == "broken":
        message = f"The files of {client.name} do not point it to this installation and home."
        yield Diagnosis("clients", "problem", message, remedy)
    elif not _has_token(home, identity):
        message = f"The token {identity}, which {file} names, is gone or revoked."
        yield Diagnosis("clients", "problem", message, remedy)
    elif state == "older":
        message = f"{client.name} was connected by an older version. Connect it again for more."
        yield Diagnosis("clients", "note", message, remedy)
    else:
        yield Diagnosis("clients", "ok", f"{client.name} is connected, in {file}.")


def _has_token(home: Home, identity: str) -> bool:
    try:
        token = (home.tokens / identity).read_text()
        Client(home, identity, timeout_s=_TOKEN_TIMEOUT_S, token=token).call("GET", "/v1/brains")
    except OSError:
        return False
    except GardenerError as error:  # with no daemon to ask, its file must do
        return not (isinstance(error, Refused) and error.status == 401)
    return True


def _check_hooks(home: Home) -> Iterator[Diagnosis]:
    since = time.time() - _HOOK_FAILURES_SHOWN.total_seconds()
    if failures := [each for each in hook_failures(home) if each.at > since]:
        last = failures[-1]
        message = (
            f"{plural(len(failures), 'hook')} gave up in the last day, so an agent went without "
            f"its memories. The last was of {last.identity}: {last.reason}"
        )
        yield Diagnosis("hooks", "note", message, "gardener status  # is a brain behind, or busy?")


def _check_tokens(home: Home) -> Iterator[Diagnosis]:
    if any(file.stat().st_mode & 0o077 for file in home.tokens.glob("*")):
        message = f"Files in {home.tokens} are open to other users."
        yield Diagnosis("tokens", "problem", message, f"chmod -R go= {_quoted(home.tokens)}")


def _check_system_unit(home: Home) -> Diagnosis:
    state = systemd.state("system")
    if state in ("inactive", "failed") and lock.is_held(home):
        message = "The daemon runs outside the system unit, so without its sandbox."
        return Diagnosis("service", "problem", message, _RESTART)
    if state == "failed":
        remedy = f"{systemd.SYSTEM_JOURNAL}  # says why; then `{systemd.SYSTEM_START}`"
        return Diagnosis("service", "problem", "The system unit has failed.", remedy)
    return Diagnosis("service", "ok", f"The system unit is {state}.")


def _check_user_unit(home: Home) -> Diagnosis:
    install = "gardener service install"
    if not systemd.is_available():
        return Diagnosis("service", "ok", "There is no systemd session; `up` starts the daemon.")
    if not systemd.is_installed(home):
        return Diagnosis("service", "note", "Nothing restarts the daemon after a failure.", install)
    state = systemd.state()
    if state != "active" and not systemd.runs_this_installation():
        message = f"The user unit is {state}, and was written by another installation."
        return Diagnosis("service", "problem", message, install)
    if state == "failed":
        remedy = f"{systemd.JOURNAL}  # says why; then `gardener up`"
        return Diagnosis("service", "problem", "The user unit has failed.", remedy)
    if state == "inactive" and lock.is_held(home):
        return Diagnosis("service", "note", "The daemon runs outside its user unit.", _RESTART)
    return Diagnosis("service", "ok", f"The user unit is {state}.")


def _check_daemon(home: Home, settings: Settings | None) -> Iterator[Diagnosis]:
    elsewhere = os.environ.get("GARDENER_URL")
    client = Client(home, "operator", timeout_s=_DAEMON_TIMEOUT_S)
    try:
        brains = client.call("GET", "/v1/brains")["brains"]
        running = client.call("GET", "/healthz")["version"]
    except GardenerError as error:
        if isinstance(error, NotRunning) and not elsewhere:
            yield _check_stopped(home, settings)
            return
        remedy = (
            "sudo systemctl restart gardener  # or correct GARDENER_URL" if elsewhere else _RESTART
        )
        if isinstance(error, Unauthorized) or (isinstance(error, Refused) and error.status == 401):
            remedy = "export GARDENER_TOKEN=…  # from `gardener token create`"
        yield Diagnosis("daemon", "problem", error.message, remedy)
        return
    yield Diagnosis("daemon", "ok", f"It answers at {daemon_url(home)}.")
    if running != (installed := version("gardenerd")) and not elsewhere:
        message = f"It still runs version {running}, and {installed} is installed."
        yield Diagnosis("daemon", "problem", message, _RESTART)
    for brain in brains:
        yield from _check_brain(brain)


def _check_stopped(home: Home, settings: Settings | None) -> Diagnosis:
    if lock.is_held(home):
        return Diagnosis("daemon", "note", "It is starting or stopping.", "gardener status")
    if settings and (reason := _cannot_listen(settings.server)):
        message = f"It cannot listen on {settings.server.host}:{settings.server.port}: {reason}."
        return Diagnosis(
            "daemon", "problem", message, f"{_editing(home.settings)}  # [server] port"
        )
    if home.stopped.exists():
        return Diagnosis("daemon", "note", "It was stopped, so no agent starts it.", "gardener up")
    return Diagnosis("daemon", "note", "It is not running.", "gardener up")


def _cannot_listen(server: ServerSettings) -> str | None:
    try:
        family = socket.getaddrinfo(server.host, server.port, type=socket.SOCK_STREAM)[0][0]
        socket.create_server((server.host, server.port), family=family).close()
    except OSError as error:
        return error.strerror
    return None


def _check_brain(brain: Json) -> Iterator[Diagnosis]:
    name, state = brain["name"], brain["state"].replace("_", " ")
    if brain["last_error"] or state in ("degraded", "unavailable", "disk full"):
        said = " ".join(filter(None, [brain["last_error"], *brain["notes"]]))
        remedy = (
            f"gardener brain disable {name} && gardener brain enable {name}  # once it is fixed"
        )
        yield Diagnosis("daemon", "problem", f"{name} is {state}. {said}".strip(), remedy)
    elif brain["notes"] and brain["watcher"] == "polling":
        yield Diagnosis("daemon", "note", f"{name}: {brain['notes'][0]}")
    if count := brain["open_alerts"]:
        message = f"{name} has {plural(count, 'open alert')}."
        yield Diagnosis("daemon", "note", message, f"gardener alerts --brain {name}")


def _quoted(path: object) -> str:
    return shlex.quote(str(path))


def _editing(path: object) -> str:
    return f"${{EDITOR:-vi}} {_quoted(path)}"
