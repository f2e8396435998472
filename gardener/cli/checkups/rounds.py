"""Which checks apply, and their order."""

import os
from collections.abc import Iterator

from brains.errors import GardenerError
from gardener.cli.checkups import clients, daemon, ledger, model, roots
from gardener.cli.checkups.finding import Diagnosis, editing
from gardener.home import Home
from gardener.settings_file import load_settings


def examine(home: Home) -> Iterator[Diagnosis]:
    if os.environ.get("GARDENER_URL"):  # its files are another user's, or another machine's
        yield from daemon.check_running(home, None)
        return
    settings = None
    try:
        settings = load_settings(home.settings)
    except GardenerError as error:
        message = f"{error.message} What depends on them was not checked."
        yield Diagnosis("settings", "problem", message, editing(home.settings))
    else:
        found = f"{home.settings} is valid." if home.settings.exists() else "The defaults apply."
        yield Diagnosis("settings", "ok", found)
        yield from roots.check(settings, home)
        yield model.check(settings.embedding, home)
        yield from ledger.check(settings, home)
        own = {name: each for name, each in settings.brains.items() if not each.worktree_of}
        yield from clients.check(home, {name: own[name].named_roots()[0].path for name in own})
    yield from daemon.check_tokens(home)
    yield daemon.check_service(home)
    yield from daemon.check_running(home, settings)
