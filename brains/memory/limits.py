"""OLD"""

from brains.memory.model import MAX_TEXT_CHARACTERS, Draft, check_text, in_utc

__all__ = ["MAX_TEXT_CHARACTERS", "check_text", "checked", "in_utc"]
checked = Draft.checked
