"""Detects a server that silently drops the oldest images of a prompt that exceeds its context, as Ollama does."""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges.base import Inquiry

OLLAMA_FINGERPRINT = "fp_ollama"


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None


class _CompletionMetadata(msgspec.Struct):
    usage: _Usage | None = None
    system_fingerprint: str | None = None

    @property
    def prompt_tokens(self) -> int | None:
        return self.usage.prompt_tokens if self.usage else None


class TruncationDetector:
    """Compares token counts between requests, because the token count of an image differs between models."""

    def __init__(self) -> None:
        self._verified_lengths: dict[tuple[tuple[int, ...], ...], int] = {}
        """The longest text known to fit in the context, by the shapes of the frames."""

    def check_reply(self, reply: bytes, inquiry: Inquiry, send: Callable[[Inquiry], bytes]) -> None:
        """Raise UnmeasurableError if the server dropped a frame of `inquiry`, whose response body is `reply`.

        The first frame was dropped if the request without it has the same `usage.prompt_tokens`.
        """
        shapes = tuple(frame.shape for frame in inquiry.frames)
        text_length = len("".join([inquiry.context, *(item.question for item in inquiry.items)]).encode())
        metadata = _parse_metadata(reply)
        if not shapes or not metadata.prompt_tokens or text_length <= self._verified_lengths.get(shapes, -1):
            return

        def has_same_token_count(dropped_frame_count: int) -> bool:
            shorter_reply = send(replace(inquiry, frames=inquiry.frames[dropped_frame_count:]))
            return _parse_metadata(shorter_reply).prompt_tokens == metadata.prompt_tokens

        # Some gateways count only the text. Ollama counts images, so there that result means that it dropped them all.
        if has_same_token_count(1) and (
            metadata.system_fingerprint == OLLAMA_FINGERPRINT or not has_same_token_count(len(shapes))
        ):
            raise UnmeasurableError(
                f"the judge's server dropped some of the {len(shapes)} frames, and read only "
                f"{metadata.prompt_tokens:,} tokens: increase its context length, as with "
                "OLLAMA_CONTEXT_LENGTH=16384 ollama serve"
            )
        self._verified_lengths[shapes] = text_length


def _parse_metadata(reply: bytes) -> _CompletionMetadata:
    try:
        return msgspec.json.decode(reply, type=_CompletionMetadata)
    except (ValueError, msgspec.DecodeError):
        return _CompletionMetadata()
