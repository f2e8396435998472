"""A stand-in for `systemctl`, for machines where no systemd runs.

It starts what the unit's file names, with only the unit's environment, and waits for READY=1 on
a real notify socket. Its first argument is the folder where it keeps its state and its calls.
"""

import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from uuid import uuid4


def install(folder):
    """Returns the environment in which it is `systemctl`, with a home folder of its own."""
    (folder / "bin").mkdir(parents=True)
    program = folder / "bin/systemctl"
    command = shlex.join([sys.executable, "-I", __file__, str(folder)])
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o755)
    path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "XDG_CONFIG_HOME": str(folder / "config")}


def _start(folder):
    lines = (folder / "config/systemd/user/gardener.service").read_text().splitlines()
    settings = [line.replace("%%", "%").partition("=") for line in lines]
    words = [
        (key, word) for key, _, text in settings if key[:1] == "E" for word in shlex.split(text)
    ]
    environment = dict(word.split("=", 1) for key, word in words if key == "Environment")
    address = uuid4().hex
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(f"\0{address}")
        notices.settimeout(0.1)
        process = subprocess.Popen(
            [word for key, word in words if key == "ExecStart"],
            env=environment | {"NOTIFY_SOCKET": f"@{address}", "PATH": os.defpath},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        (folder / "pid").write_text(str(process.pid))
        while process.poll() is None:
            with suppress(TimeoutError):
                if notices.recv(100) == b"READY=1":
                    return (folder / "state").write_text("active")
    (folder / "pid").unlink()
    (folder / "state").write_text("failed")
    sys.exit("Job for gardener.service failed.")


def _stop(folder):
    with suppress(FileNotFoundError, ProcessLookupError):
        os.kill(int((folder / "pid").read_text()), signal.SIGTERM)
    (folder / "pid").unlink(missing_ok=True)
    (folder / "state").write_text("inactive")


def install_system_unit(folder, home, state="inactive"):
    """Makes it report a system unit for this home."""
    (folder / "system-show").write_text(shlex.join(["A=b c", f"GARDENER_HOME={home.data}"]))
    (folder / "system-is-active").write_text(state)


def _system_unit(folder, verb):
    assert verb in ("show", "is-active")
    with suppress(FileNotFoundError):
        print((folder / f"system-{verb}").read_text())


def _main(folder, scope, verb, *rest):
    if scope == "--system":
        _system_unit(folder, verb)
        return
    if (folder / "no-session").exists():
        sys.exit("Failed to connect to bus: No medium found")
    with (folder / "calls").open("a") as calls:
        print(verb, file=calls)
    if verb == "start":
        _start(folder)
    elif verb == "stop" or "--now" in rest:
        _stop(folder)
    elif verb == "is-active":
        print((folder / "state").read_text() if (folder / "state").exists() else "inactive")


if __name__ == "__main__":
    _main(Path(sys.argv[1]), *sys.argv[2:])
