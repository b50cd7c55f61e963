"""A non-generative baseline: the first frame is projected onto the inside of a box that the camera moves through."""

import cv2
import numpy as np

from wmenv.worlds.base import ControlInput, EpisodeStart, Spec
from wmenv.worlds.plain_state import PlainStateModel

# The box's corners around the first camera, in scene units: left, ceiling and rear; right, floor and far wall.
# A nearer far wall would soon fill the view, and forward translation would be indistinguishable from a zoom.
BOX_MIN, BOX_MAX = np.array([-3.5, -2.5, -50.0]), np.array([3.5, 1.5, 8.0])
WALL_CLEARANCE = 0.3
OUT_OF_BOUNDS = -100.0


class Photo(PlainStateModel):
    """Reprojects the first frame, and fills the rest of the view with its mean color. The walls stop the camera."""

    def __init__(self, width: int = 416, height: int = 240) -> None:
        self.spec = Spec(control="camera", width=width, height=height, fps=16)

    def reset(self, start: EpisodeStart) -> None:
        assert start.image is not None
        self._image, self._fill_color = start.image, start.image.mean(axis=(0, 1)).tolist()
        fx, fy, cx, cy = start.intrinsics
        # OpenCV puts integer coordinates at pixel centers.
        self._camera_matrix = np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])
        rows, columns = np.mgrid[: self.spec.height, : self.spec.width].reshape(2, -1)
        self._rays = (np.linalg.inv(self._camera_matrix) @ [columns, rows, np.ones_like(rows)]).astype(np.float32)
        self._position, self._last_commanded = np.zeros(3), np.zeros(3)

    def generate(self, control: ControlInput) -> list[np.ndarray]:
        assert control.poses is not None
        return [self._render_view(pose[:3, :3], self._update_position(pose[:3, 3])) for pose in control.poses]

    def _update_position(self, commanded: np.ndarray) -> np.ndarray:
        self._position = np.clip(
            self._position + commanded - self._last_commanded, BOX_MIN + WALL_CLEARANCE, BOX_MAX - WALL_CLEARANCE
        )
        self._last_commanded = commanded
        return self._position

    def _render_view(self, rotation: np.ndarray, position: np.ndarray) -> np.ndarray:
        rays = _transform_rays(rotation, self._rays)
        low, high = ((1 / (wall - position)).astype(np.float32)[:, None] for wall in (BOX_MIN, BOX_MAX))
        inverse_depth = np.maximum(rays * low, rays * high).max(axis=0)
        # Each ray's intersection with the box, scaled by its inverse depth, which the projection divides out.
        u, v, z = _transform_rays(self._camera_matrix, rays + np.outer(position.astype(np.float32), inverse_depth))
        x, y = (
            np.divide(coordinate, z, out=np.full_like(coordinate, OUT_OF_BOUNDS), where=z > 1e-3)
            for coordinate in (u, v)
        )
        shape = self._image.shape[:2]
        return cv2.remap(self._image, x.reshape(shape), y.reshape(shape), cv2.INTER_CUBIC, borderValue=self._fill_color)


def _transform_rays(matrix: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Multiply (3, 3) `matrix` by (3, N) `rays`. Avoids `@`, whose BLAS threads cost more than the product."""
    return np.einsum("ij,jn->in", matrix.astype(np.float32), rays)
