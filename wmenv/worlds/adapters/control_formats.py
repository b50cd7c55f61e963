"""Conversions from `ControlInput` to the input formats that several models share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart

# iWorld-Bench's prompt format for two actions in a row.
SECOND_ACTION_PREFIX, EQUAL_MAGNITUDE_SUFFIX = "second,", "Keep the motion magnitude consistent across both movements."


def build_text_prompt(start: EpisodeStart, control: ControlInput) -> str:
    """Join the action captions in order, then the case's prompt. The text does not encode timing."""
    first, *later = control.captions or ()
    if len(later) == 1:
        parts = [first, SECOND_ACTION_PREFIX, later[0], EQUAL_MAGNITUDE_SUFFIX]
    else:
        parts = [first, *(f"then, {caption}" for caption in later)]
    return " ".join([*parts, start.prompt] if start.prompt else parts)


def build_trajectory(control: ControlInput, speed: float) -> np.ndarray:
    """Return (steps + 1, 4, 4) camera-to-world poses, from the identity, with translation times `speed`."""
    assert control.poses is not None
    poses = np.concatenate([np.eye(4)[None], control.poses])
    poses[:, :3, 3] *= speed
    return poses


def build_camera_matrix(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])


def normalize_intrinsics(start: EpisodeStart, width: float, height: float) -> np.ndarray:
    """Return fx, fy, cx and cy as fractions of `width` and `height`."""
    return np.array(start.intrinsics) / [width, height, width, height]


def format_re10k(poses: np.ndarray, intrinsics: Sequence[float] | np.ndarray) -> str:
    """Format (N, 4, 4) camera-to-world `poses` and normalized `intrinsics` as a RealEstate10K camera file.

    The header line is blank, because one model's parser discards it and another rejects text there.
    """
    rows = (np.r_[frame, intrinsics, 0, 0, pose[:3].ravel()] for frame, pose in enumerate(np.linalg.inv(poses)))
    return "".join("\n" + " ".join(f"{number:.9f}" for number in row.round(9) + 0.0) for row in rows) + "\n"
