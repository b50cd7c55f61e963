"""A simulator variant that retextures regions after they leave the view.

Space is divided into a voxel grid. A cell that was visible and then leaves the frame is rendered from a retextured
copy of the scene from then on. Geometry and visible cells never change, so the camera can still be tracked.
"""

from dataclasses import replace

import numpy as np

from wmenv.worlds.base import EpisodeStart
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.dynamics.props import SceneComposer
from wmenv.worlds.sim.render.kernels import add_scaled, jit_kernel, norm, store_vector, transform_point
from wmenv.worlds.sim.render.renderer import compute_unprojection, project_points
from wmenv.worlds.sim.scene import SKY_HEIGHT, SimScene
from wmenv.worlds.sim.simulator import Sim

_GRID_RESOLUTION = 96
"""Cells per axis of the grid. All of space is contracted into the grid."""
_FINE_RADIUS = 6.0
"""Cells are smallest within about this distance of the origin, in meters."""
_RETEXTURED_VERSION_COUNT = 2
"""A forgotten cell cycles through these versions and never returns to the original scene."""
_REPLACEMENT_TEXTURES = (Texture.WALLPAPER, Texture.BRICKS, Texture.ROCK, Texture.LEAVES, Texture.RUG, Texture.BOOKS)


class Amnesiac(Sim):
    """Regions that leave the view return with other colors and textures, sampled from the episode seed."""

    def _load_scene(self, start: EpisodeStart) -> None:
        super()._load_scene(start)
        rng = np.random.default_rng(start.seed)
        self._versions = [
            self._composer,
            *(SceneComposer(_retexture_scene(self._scene, rng)) for _ in range(_RETEXTURED_VERSION_COUNT)),
        ]
        self._cell_versions = np.zeros(_GRID_RESOLUTION**3, np.uint8)
        self._last_observed_points = np.zeros((_GRID_RESOLUTION**3, 3), np.float32)
        self._retained_cells = np.zeros(0, np.int64)

    def _render_frame(self, pose: np.ndarray, frame: np.ndarray) -> None:
        super()._render_frame(pose, frame)
        cells, is_visible = np.empty(frame.shape[:2], np.int32), np.zeros(_GRID_RESOLUTION**3, bool)
        unprojection = compute_unprojection(self._renderer.camera_matrix, pose)
        _find_visible_cells(self.depth(), unprojection, cells, is_visible, self._last_observed_points)
        self._forget_cells_out_of_view(is_visible, pose)
        versions, retextured_frame = self._cell_versions[cells], np.empty_like(frame)
        for version in range(1, versions.max() + 1):
            self._renderer.render_frame(self._versions[version].compose_scene(self._props), pose, retextured_frame)
            np.copyto(frame, retextured_frame, where=(versions == version)[..., None])

    def _forget_cells_out_of_view(self, is_visible: np.ndarray, pose: np.ndarray) -> None:
        """Advance the version of cells that left the frame. Cells that are only occluded keep theirs."""
        invisible_cells = self._retained_cells[~is_visible[self._retained_cells]]
        (x, y), _ = project_points(self._last_observed_points[invisible_cells], self._renderer.camera_matrix, pose)
        is_in_frame = (x > 0) & (y > 0) & (x < self.spec.width - 1) & (y < self.spec.height - 1)
        forgotten_cells = invisible_cells[~is_in_frame]
        self._cell_versions[forgotten_cells] = self._cell_versions[forgotten_cells] % _RETEXTURED_VERSION_COUNT + 1
        self._retained_cells = np.concatenate([np.flatnonzero(is_visible), invisible_cells[is_in_frame]])


def _retexture_scene(scene: SimScene, rng: np.random.Generator) -> SimScene:
    """Return a copy of `scene` with a random texture per mesh instance and rotated color channels."""
    faces, instances = scene.faces.copy(), scene.faces["instance"]
    faces["texture"] = rng.choice(_REPLACEMENT_TEXTURES, instances.max() + 1)[instances]
    faces["uv"] = 0.7 * faces["uv"][..., ::-1] + rng.random((instances.max() + 1, 1, 2))[instances]
    lightmap = scene.lightmap.view(np.uint8).reshape(-1, 4).copy()
    lightmap[:, :3] = np.roll(lightmap[:, :3], rng.integers(1, 3), axis=1)
    return replace(scene, faces=faces, lightmap=lightmap.view(np.uint32).ravel())


@jit_kernel
def _find_visible_cells(
    depth: np.ndarray,
    unprojection: np.ndarray,
    cells: np.ndarray,
    is_visible: np.ndarray,
    last_observed_points: np.ndarray,
) -> None:
    """Write each pixel's cell index to `cells` (height, width), and update `is_visible` and `last_observed_points`.

    `depth` is (height, width) in meters; `unprojection` (3, 4) is the result of `compute_unprojection`.
    """
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            z = min(depth[y, x], SKY_HEIGHT)
            point = transform_point(unprojection, (x * z, y * z, z))
            # The 0.003 offset keeps the floor and other planes at round coordinates off the cell boundaries.
            i, j, k = add_scaled((0.503, 0.503, 0.503), point, 0.495 / (norm(point) + _FINE_RADIUS))
            cells[y, x] = cell = (
                int(i * _GRID_RESOLUTION) * _GRID_RESOLUTION + int(j * _GRID_RESOLUTION)
            ) * _GRID_RESOLUTION + int(k * _GRID_RESOLUTION)
            is_visible[cell] = True
            store_vector(last_observed_points[cell], point)
