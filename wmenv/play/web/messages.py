"""The JSON messages that the page sends. The field `type` selects the class."""

from typing import Annotated

import msgspec

PixelOffset = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
BoundedText = Annotated[str, msgspec.Meta(max_length=20_000)]


class Acknowledgement(msgspec.Struct, tag="ack"):
    """The oldest unacknowledged update has been drawn."""


class PressedKeys(msgspec.Struct, tag="keys"):
    """All keys that are down. A visible page also repeats this as its heartbeat."""

    keys: frozenset[str]


class MouseMotion(msgspec.Struct, tag="look"):
    right: PixelOffset
    down: PixelOffset


class Command(msgspec.Struct, tag="command"):
    name: str


class ProgramText(msgspec.Struct, tag="program"):
    text: BoundedText
    should_run: bool


class CustomCase(msgspec.Struct, tag="case"):
    prompt: BoundedText
    filename: BoundedText = ""
    image: bytes | None = None
    """The file's content, as base64."""


ClientMessage = Acknowledgement | PressedKeys | MouseMotion | Command | ProgramText | CustomCase
DECODER = msgspec.json.Decoder(ClientMessage)
