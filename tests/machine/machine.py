"""A throwaway QEMU machine, and the login shell of its user ada."""

import re
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path

from brains.index import hub
from brains.index.embedder import DEFAULT_MODEL
from tests.support.repos import git

TOP = Path(__file__).parents[2]
IMAGE = TOP / "build/machine"

_PROMPT = r"<status (\d+)>$"
_QUESTION = r"\[Y/n\]: $"


class Terminal:
    """A shell on a serial port. All that is typed and said is also printed."""

    def __init__(self, qemu):
        self._qemu = qemu
        self._read_until(r"ada@machine:~\$ $")
        self("set +o emacs +H; stty -echo; PS1='<status $?>'")

    def __call__(self, line, status=0):
        """Types a line, agrees to any question, and returns what was said."""
        print(f"\n$ {line}", flush=True)
        self._type(line)
        said = self._read_until(f"{_PROMPT}|{_QUESTION}")
        while not (prompt := re.search(_PROMPT, said)):
            self._type("y")
            said += self._read_until(f"{_PROMPT}|{_QUESTION}")
        assert status in (None, int(prompt[1])), f"$ {line}\n{said}"
        return re.sub(r"\x1b\[[\d;]*m", "", said[: prompt.start()]).strip()

    def _type(self, line):
        self._qemu.stdin.write(f"{line}\n".encode())

    def _read_until(self, pattern):
        said = b""
        while not re.search(pattern.encode(), said):
            more = self._qemu.stdout.read(4096)
            assert more, f"The machine has stopped; see {IMAGE}/console.log"
            print(more.decode(errors="replace"), end="", flush=True)
            said += more
        return said.decode(errors="replace").replace("\r", "")


@contextmanager
def booted(scratch):
    """The terminal of a new machine. In ada's home are this checkout, and the model's cache."""
    _pack(files := scratch / "files.tar")
    command = [
        *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot"),
        *("-accel", "tcg", "-cpu", "Nehalem", "-smp", "1", "-m", "2G"),  # NumPy needs x86-64-v2
        *("-kernel", IMAGE / "vmlinuz", "-initrd", IMAGE / "initrd.img"),
        # With libraries at fixed addresses, QEMU need not translate them anew for each process.
        *("-append", "root=/dev/vda rw console=ttyS0 panic=-1 mitigations=off norandmaps"),
        *("-drive", f"file={IMAGE}/disk.img,format=raw,if=virtio,snapshot=on"),
        *("-drive", f"file={files},format=raw,if=virtio,readonly=on"),
        *("-serial", f"file:{IMAGE}/console.log", "-serial", "stdio"),
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as qemu:
        try:
            terminal = Terminal(qemu)
            terminal("sudo cat /dev/vdb | tar -x")
            yield terminal
        finally:
            qemu.kill()


def _pack(archive):
    try:
        model = hub.locate(DEFAULT_MODEL, download=False)
    except OSError:
        model = hub.locate(DEFAULT_MODEL, download=True)
    cached = model.parents[1]  # with the references to its snapshots
    names = git(TOP, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    with tarfile.open(archive, "w", dereference=True) as tar:
        for part in ("refs", "snapshots"):
            tar.add(cached / part, f".cache/huggingface/hub/{cached.name}/{part}")
        for name in names:
            if (TOP / name).is_file():
                tar.add(TOP / name, f"gardener/{name}")
