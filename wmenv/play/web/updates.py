"""Encodes what has changed in the sessions since the previous message to a client.

A message is binary: the header's length as 4 big-endian bytes, the JSON header, then the JPEG images that the header
lists. State and images share a message, so the keys on screen always belong to the frame on screen.
"""

from typing import Any

import msgspec
import numpy as np

from wmenv.io.images import encode_image
from wmenv.play import controls
from wmenv.play.session import PlaySession
from wmenv.play.session_group import SessionGroup
from wmenv.play.web.uploads import MAX_UPLOAD_BYTES

MIN_JPEG_QUALITY, MAX_JPEG_QUALITY, JPEG_QUALITY_STEP = 50, 85, 5
MAX_MAP_POINTS = 100


class UpdateEncoder:
    """While frames stream, JPEG quality follows the link's capacity. A picture that stays is sent at the maximum."""

    def __init__(self, group: SessionGroup) -> None:
        self._group = group
        self._stream_quality = MAX_JPEG_QUALITY
        self._sent_page_state: dict[str, Any] = {}
        self._sent_panel_states: list[dict[str, Any]] = [{} for _ in group.sessions]
        self._sent_images: dict[tuple[int, str], tuple[np.ndarray, int]] = {}  # the frame and its JPEG quality

    def encode_update(self, replies: list[dict[str, str]], is_required: bool, byte_budget: float) -> bytes | None:
        """Return the next message; None if nothing has changed, there are no `replies`, and not `is_required`.

        `byte_budget` is the target size of one frame of all sessions together.
        """
        sessions, panels, images, payloads = self._group.sessions, [], [], []
        is_waiting = any(session.view.format_busy_status() for session in sessions)
        for index, session in enumerate(sessions):
            view = session.view
            frames = {"frame": view.frame, "first_frame": review.first_frame if (review := view.review) else None}
            panels.append(_extract_changes(describe_panel(session, is_waiting), self._sent_panel_states[index]))
            for name, frame in frames.items():
                is_streaming = view.is_streaming and name == "frame"
                if payload := self._encode_image((index, name), frame, is_streaming, byte_budget / len(sessions)):
                    images.append({"panel": index, "name": name, "size": len(payload)})
                    payloads.append(payload)
        page = _extract_changes(describe_page(self._group), self._sent_page_state)
        if not (page or any(panels) or images or replies or is_required):
            return None
        header = msgspec.json.encode({"page": page, "panels": panels, "images": images, "replies": replies})
        return b"".join([len(header).to_bytes(4), header, *payloads])

    def _encode_image(
        self, key: tuple[int, str], frame: np.ndarray | None, is_streaming: bool, byte_budget: float
    ) -> bytes | None:
        """Return `frame` as a JPEG, or None if the client already has it."""
        sent_frame, sent_quality = self._sent_images.get(key, (None, 0))
        if frame is None or (frame is sent_frame and (is_streaming or sent_quality == MAX_JPEG_QUALITY)):
            return None
        quality = self._stream_quality if is_streaming else MAX_JPEG_QUALITY
        self._sent_images[key] = frame, quality
        payload = encode_image(frame, ".jpg", quality)
        quality_step = JPEG_QUALITY_STEP if len(payload) < byte_budget else -JPEG_QUALITY_STEP
        self._stream_quality = min(MAX_JPEG_QUALITY, max(MIN_JPEG_QUALITY, self._stream_quality + quality_step))
        return payload


def describe_page(group: SessionGroup) -> dict[str, Any]:
    specs = [session.spec for session in group.live_sessions if session.spec]
    return {
        "motion_keys": controls.MOTION_KEYS,
        "command_keys": controls.COMMAND_KEYS,
        "help_rows": controls.HELP_ROWS,
        "commands": group.sessions[0].list_commands(),
        "max_upload_bytes": MAX_UPLOAD_BYTES,
        "is_live": bool(group.live_sessions),
        "is_paused": any(session.view.is_paused for session in group.sessions),
        "has_whole_clip_model": any(spec.whole_clip for spec in specs),
        "accepts_image": any(spec.start == "image" for spec in specs),
        "prompt": group.sessions[0].view.prompt,
        "draft": max((session.view.draft for session in group.sessions), key=len),
    }


def describe_panel(session: PlaySession, is_waiting: bool) -> dict[str, Any]:
    view = session.view
    review = view.review
    return {
        "title": view.title,
        "has_frame": view.frame is not None,
        "step_count": view.format_step_count(),
        "status": view.format_status(is_waiting),
        "busy_status": view.format_busy_status(),
        "notification": view.notification,
        "is_streaming": view.is_streaming,
        "applied_keys": view.list_applied_keys(),
        "positions": np.round(view.trajectory.sample_positions(MAX_MAP_POINTS), 2).tolist(),
        "heading": round(view.trajectory.heading),
        "is_in_review": review is not None,
        "summary": review.summary if review else view.live_score,
    }


def _extract_changes(state: dict[str, Any], sent_state: dict[str, Any]) -> dict[str, Any]:
    """Return the items of `state` that differ from `sent_state`, and update `sent_state`."""
    changes = {name: value for name, value in state.items() if name not in sent_state or sent_state[name] != value}
    sent_state.update(changes)
    return changes
