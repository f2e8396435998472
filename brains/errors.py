"""One family of errors, divided by what the caller can do about them."""

from typing import ClassVar


class GardenerError(Exception):
    """A failure that a user can understand: `message` names the cause, `hint` the remedy."""

    code: ClassVar[str] = "error"

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class InvalidInput(GardenerError):
    """The request cannot be carried out as it stands."""

    code = "invalid_input"


class TooLarge(InvalidInput):
    """The request is past a stated limit."""

    code = "too_large"


class NotFound(GardenerError):
    """Nothing of that name exists, as far as this caller may know."""

    code = "not_found"


class Conflict(GardenerError):
    """Someone else got there first. Read again, then retry."""

    code = "conflict"


class Unauthorized(GardenerError):
    """The caller could not be identified."""

    code = "unauthorized"


class Forbidden(GardenerError):
    """The caller is known, and may not do this."""

    code = "forbidden"


class RateLimited(GardenerError):
    """The caller is writing too fast."""

    code = "rate_limited"


class Unavailable(GardenerError):
    """Something that Gardener depends on is out of reach. The same request may work later."""

    code = "unavailable"


class StillLoading(Unavailable):
    """For a caller who would rather go without the memories than wait for them."""

    def __init__(self) -> None:
        super().__init__("Memories are still being loaded.", "Ask again in a moment.")


class DiskFull(Unavailable):
    """There is no room to write. Reads go on."""

    code = "disk_full"
