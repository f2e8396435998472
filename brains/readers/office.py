"""What Word, PowerPoint and Excel files have in common."""

import io

from brains.files.parsed import Unreadable

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")


def package(data: bytes) -> io.BytesIO:
    """The zip archive that an Office file is, unless it has a password or predates 2007."""
    if not data.startswith(_COMPOUND_FILE):
        return io.BytesIO(data)
    if _ENCRYPTED_STREAM in data:
        raise Unreadable("encrypted; save a copy without the password")
    raise Unreadable("encrypted, or in the format of Office 97-2003; save a plain, current copy")
