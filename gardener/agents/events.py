"""What happens in a conversation, in words that belong to no one client."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

Occasion = Literal[
    "start", "compacted", "cleared", "prompt", "file", "edited", "tool", "reply", "end", "turn"
]


def _encodable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


class BrainSelector(BaseModel):
    model_config = ConfigDict(extra="forbid")

    brain: str | None = None
    folder: str | None = Field(default=None, description="An absolute path; finds the brain.")
    conversation: str | None = Field(default=None, min_length=1, max_length=300)


class ConversationEvent(BrainSelector):
    event: Occasion = "turn"
    text: Annotated[str, AfterValidator(_encodable)] = Field(
        "", description="The person's prompt, the reply, or what a turn is about."
    )
    paths: list[str] = Field([], max_length=50, description="The files read or edited.")
    subagent: bool = Field(False, description="No person speaks in this conversation.")
    recalled: dict[str, int] = Field(
        {}, max_length=200, description="The revisions, by id, that a tool has just shown."
    )
