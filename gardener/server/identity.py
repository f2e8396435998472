"""What tells this daemon, and those who call it, from a teammate's."""

import getpass
import re
from contextlib import suppress
from uuid import uuid4

from gardener.home import Home, write_private
from gardener.settings import LedgerSettings


def daemon_id(home: Home) -> str:
    if not home.daemon_id.exists():
        write_private(home.daemon_id, uuid4().hex)
    return home.daemon_id.read_text().strip()


def member_name(home: Home, ledger: LedgerSettings) -> str:
    """Unless it is set: the login name, made unique, since many machines have an `ubuntu`."""
    if ledger.member:
        return ledger.member
    login = ""
    with suppress(KeyError, OSError):  # a container's user may have no name
        login = re.sub(r"\W", "", getpass.getuser())[:32]
    return f"{login or 'member'}-{daemon_id(home)[:6]}"
