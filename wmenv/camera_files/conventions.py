"""Pose conventions, and conversion to wmenv's: camera-to-world, with x right, y down and z forward."""

import re
from typing import NamedTuple

import numpy as np

from wmenv.errors import InputError
from wmenv.geometry import invert_poses

DIRECTIONS = {"c2w": "camera-to-world", "w2c": "world-to-camera"}
# The columns are wmenv's right, down and forward, in each convention's camera axes.
AXES = {
    "opencv": np.eye(4),
    "opengl": np.diag([1.0, -1, -1, 1]),
    "ned": np.array([[0.0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]),
    "unreal": np.array([[0.0, 0, 1, 0], [1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]]),
    "unity": np.diag([1.0, -1, 1, 1]),
}


class Convention(NamedTuple):
    direction: str = "c2w"
    axes: str = "opencv"

    def apply_override(self, text: str | None) -> "Convention":
        """Replace the parts that `text` names: a direction ("w2c"), axes ("opengl") or both ("w2c-opengl")."""
        if text is None:
            return self
        normalized = text.lower()
        for abbreviation, name in DIRECTIONS.items():
            normalized = normalized.replace(name, abbreviation)
        words = re.split(r"[-_,:+ ]+", normalized.strip())
        parts = {"direction" if word in DIRECTIONS else "axes": word for word in words}
        if len(parts) < len(words) or parts.get("axes", self.axes) not in AXES:
            raise InputError(
                f"the camera convention must be a direction ({', '.join(DIRECTIONS)}), axes ({', '.join(AXES)}), "
                f"or both, as in w2c-opengl; got {text!r:.60}"
            )
        return self._replace(**parts)

    def convert_matrices(self, matrices: np.ndarray) -> np.ndarray:
        """Convert (N, 4, 4) `matrices` in this convention to wmenv's poses."""
        poses, axes = invert_poses(matrices) if self.direction == "w2c" else matrices, AXES[self.axes]
        # Left-handed camera axes imply a left-handed world, which is converted too, to keep the rotations proper.
        return axes.T @ poses @ axes if np.linalg.det(axes) < 0 else poses @ axes


WORLD_TO_CAMERA = Convention("w2c")
