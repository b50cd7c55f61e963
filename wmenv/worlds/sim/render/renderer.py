"""The render pipeline (rasterize, shade, antialias) and pinhole projection."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from wmenv.worlds.sim.assets import textures
from wmenv.worlds.sim.render.antialiasing import antialias_edges
from wmenv.worlds.sim.render.kernels import Vector, jit_kernel, unpack_colors
from wmenv.worlds.sim.render.rasterizer import FACE_MASK, SCREEN_FACE_DTYPE, decode_depth, rasterize_faces
from wmenv.worlds.sim.render.shading import FRAGMENT_BATCH_DTYPE, SAMPLE_BATCH_DTYPE, shade_pixels
from wmenv.worlds.sim.scene import SKY_DEPTH, SimScene


class _ScratchBuffers(threading.local):
    """Shared by the renderers of one thread, so that the buffers stay in the CPU cache."""

    def __init__(self) -> None:
        self.size, self.buffers = (0, 0), tuple[Any, ...]()

    def get_buffers(self, width: int, height: int) -> tuple[Any, ...]:
        if self.size != (width, height):
            self.size, self.buffers = (
                (width, height),
                (
                    np.zeros(FACE_MASK + 1, SCREEN_FACE_DTYPE),  # pages that are never used are never allocated
                    np.zeros(1, FRAGMENT_BATCH_DTYPE),
                    np.zeros(2, SAMPLE_BATCH_DTYPE),
                    np.zeros(width // 8 + 1, np.int64),
                    (colors := np.zeros((height, width), np.uint32)),
                    colors.ravel(),
                ),
            )
        return self.buffers


_scratch = _ScratchBuffers()


class Renderer:
    """A pinhole camera, and the z-buffer of its latest frame."""

    def __init__(self, width: int, height: int, intrinsics: tuple[float, float, float, float]) -> None:
        fx, fy, cx, cy = self._intrinsics = tuple(map(float, intrinsics))
        self.camera_matrix = np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])
        self.size = width, height
        self._z_buffer = np.zeros((height, width), np.int64)

    def render_frame(self, scene: SimScene, pose: np.ndarray, frame: np.ndarray) -> None:
        """Render `scene` from the (4, 4) camera-to-world `pose` into a contiguous uint8 `frame` (height, width, 3)."""
        self.prepare_render(scene, pose, frame)()

    def prepare_render(self, scene: SimScene, pose: np.ndarray, frame: np.ndarray) -> Callable[[], None]:
        """Return a function that runs `render_frame`, in any thread and almost entirely without the GIL."""
        assert len(scene.faces) <= FACE_MASK, f"{len(scene.faces)} faces exceed the z-buffer limit of {FACE_MASK}"
        arguments = (
            scene.faces,
            compute_projection(self.camera_matrix, pose),
            textures.get_texture_atlas(),
            scene.lightmap.ravel(),
            scene.fog_color,
            self._intrinsics,
            self._z_buffer,
            frame.ravel(),
        )
        return lambda: _render_view(*arguments, *_scratch.get_buffers(*self.size))

    def read_depth(self, pixels: tuple = ()) -> np.ndarray:
        """Return the latest frame's z-depth in meters, indexed by `pixels` (default: all); infinite for sky."""
        depth = decode_depth(self._z_buffer[pixels]).astype(np.float32)
        depth[depth > SKY_DEPTH] = np.inf
        return depth


@jit_kernel
def _render_view(
    faces: np.ndarray,
    projection: np.ndarray,
    texture_atlas: np.ndarray,
    lightmap: np.ndarray,
    fog_color: Vector,
    intrinsics: tuple[float, float, float, float],
    z_buffer: np.ndarray,
    rgb: np.ndarray,
    screen_faces: np.ndarray,
    fragments: np.ndarray,
    samples: np.ndarray,
    edge_flags: np.ndarray,
    colors: np.ndarray,
    flat_colors: np.ndarray,
) -> None:
    """Run every stage in one call, so that a thread reacquires the GIL once per frame."""
    rasterize_faces(faces, projection, screen_faces, z_buffer)
    shade_pixels(z_buffer, screen_faces, texture_atlas, lightmap, fog_color, intrinsics, fragments, samples, colors)
    antialias_edges(z_buffer, screen_faces, edge_flags, colors)
    unpack_colors(flat_colors, rgb)


def compute_projection(camera_matrix: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return the (3, 4) matrix from world points to homogeneous pixel coordinates."""
    matrix = np.empty((3, 4))
    matrix[:, :3] = rotation = camera_matrix @ pose[:3, :3].T
    matrix[:, 3] = rotation @ -pose[:3, 3]
    return matrix


def compute_unprojection(camera_matrix: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return the (3, 4) matrix from (x * depth, y * depth, depth, 1), with x and y in pixels, to world points."""
    return np.c_[pose[:3, :3] @ np.linalg.inv(camera_matrix), pose[:3, 3]]


def project_points(points: np.ndarray, camera_matrix: np.ndarray, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (2, n) pixel coordinates and (n,) depths of `points` (n, 3).

    Points behind the camera map far outside the frame.
    """
    matrix = compute_projection(camera_matrix, pose)
    homogeneous = matrix[:, :3] @ points.T + matrix[:, 3:]
    return homogeneous[:2] / np.maximum(homogeneous[2], 1e-6), homogeneous[2]
