"""Mesh primitives. All but the height field fill a unit cube whose base is centered on the origin."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from wmenv.worlds.sim.scene import HeightField


@dataclass(frozen=True, slots=True)
class Mesh:
    corners: np.ndarray
    """(faces, 4, 3): counterclockwise from outside, starting at the lower left."""
    normals: np.ndarray
    """(faces, 4, 3): unnormalized vertex normals."""
    roundness: float = 0.0
    """The rounding of the collider, from 0 (box) to 1 (sphere)."""


def _to_flat_shaded_mesh(corners: np.ndarray) -> Mesh:
    normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
    return Mesh(corners, np.repeat(normals[:, None], 4, axis=1))


def _grid_to_quads(grid: np.ndarray) -> np.ndarray:
    return np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2).reshape(-1, 4, 3)


def _grid_to_triangles(grid: np.ndarray) -> np.ndarray:
    return _grid_to_quads(grid)[:, [[1, 2, 0, 0], [3, 0, 2, 2]]].reshape(-1, 4, 3)


def _revolve_profile(profile: np.ndarray, sides: int) -> np.ndarray:
    """Return the (n, sides + 1, 3) vertex grid swept about z by `profile` (n, 2) of (radius, height)."""
    angles = (np.arange(sides + 1) % sides + 0.5) * 2 * np.pi / sides
    radii, heights = profile[:, :1], profile[:, 1:]
    return np.stack(np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights), axis=-1)


@cache
def make_frustum(top_width: float = 1.0, top_depth: float = 1.0) -> Mesh:
    """Return a box whose top is scaled by `top_width` and `top_depth`, such as a roof or a car cabin."""
    ring = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) / 2
    grid = np.stack([np.c_[ring, np.zeros(5)], np.c_[ring * (top_width, top_depth), np.ones(5)]])
    return _to_flat_shaded_mesh(np.concatenate([_grid_to_quads(grid), grid[1:, :4], grid[:1, :0:-1]]))


def make_lathe_uncached(profile: tuple[tuple[float, float], ...], sides: int) -> Mesh:
    """Return a smooth-shaded surface of revolution from `profile`: (diameter, height) points, bottom to top."""
    points = np.array(profile) * (0.5, 1)
    profile_normals = np.diff(points, axis=0)[:, ::-1] * (1, -1)
    normals = [_grid_to_quads(_revolve_profile(np.array([normal, normal]), sides)) for normal in profile_normals]
    return Mesh(_grid_to_quads(_revolve_profile(points, sides)), np.concatenate(normals), roundness=0.5)


make_lathe = cache(make_lathe_uncached)
"""The cached form, for constant profiles."""


def make_beveled_cube(bevel: float) -> Mesh:
    """Return a cube whose edges are chamfered by the fraction `bevel` of its side."""
    far, near = 0.5, 0.5 - bevel
    ring = np.array([(near, -far), (far, -near), (far, near), (near, far)])
    ring = np.concatenate([ring, -ring, ring[:1]])
    levels = ((0, 0), (1 - 2 * bevel, 0), (1, bevel), (1, 1 - bevel), (1 - 2 * bevel, 1), (0, 1))
    return _to_flat_shaded_mesh(
        _grid_to_quads(np.array([np.c_[ring * width, np.full(len(ring), z)] for width, z in levels]))
    )


@cache
def make_noisy_sphere(sides: int, rings: int, variant: int, smooth: bool = True) -> Mesh:
    """Return a randomly displaced sphere: a tree crown if `smooth`, else a flat-shaded rock."""
    angles = np.linspace(0, np.pi, rings + 1)
    grid = _revolve_profile(np.c_[np.sin(angles).round(9), -np.cos(angles)] / 2, sides)
    radial_scale = np.random.default_rng(variant).uniform(0.8, 1.1, (rings + 1, sides))
    radial_scale[[0, -1]] = 0.95
    corners = _grid_to_triangles(grid * radial_scale[:, np.arange(sides + 1) % sides, None])
    corners = corners[
        np.linalg.norm(_to_flat_shaded_mesh(corners).normals[:, 0], axis=1) > 1e-9
    ]  # drop degenerate triangles at the poles
    normals = corners if smooth else _to_flat_shaded_mesh(corners).normals
    return Mesh(corners + np.array([0, 0, 0.5]), normals, roundness=0.8)


@cache
def make_plane(columns: int, rows: int) -> Mesh:
    """Return a subdivided horizontal square, so that near tiles get a higher lightmap density than far tiles."""
    x, y = np.meshgrid(np.linspace(-0.5, 0.5, columns + 1), np.linspace(-0.5, 0.5, rows + 1))
    return _to_flat_shaded_mesh(_grid_to_quads(np.stack([x, y, np.ones_like(x)], axis=-1)))


def triangulate_height_field(ground: HeightField) -> Mesh:
    """Return the mesh of `ground` in world coordinates."""
    slope_y, slope_x = np.gradient(ground.heights, ground.grid_lines, ground.grid_lines)
    points = np.stack([*np.meshgrid(ground.grid_lines, ground.grid_lines), ground.heights], axis=-1)
    return Mesh(
        _grid_to_triangles(points), _grid_to_triangles(np.stack([-slope_x, -slope_y, np.ones_like(slope_x)], axis=-1))
    )


def flip_faces(mesh: Mesh) -> Mesh:
    """Return `mesh` with reversed winding and normals."""
    return Mesh(mesh.corners[:, [1, 0, 3, 2]], -mesh.normals[:, [1, 0, 3, 2]])


BOX = make_frustum()
PANEL = _to_flat_shaded_mesh(BOX.corners[:1])
"""The front face of BOX, facing -y."""
UNDERSIDE = _to_flat_shaded_mesh(BOX.corners[5:])
POST = make_lathe(((1, 0), (0.8, 1)), 5)
CAPSULE = make_lathe(((0, 0), (0.75, 0.05), (1, 0.25), (1, 0.75), (0.75, 0.95), (0, 1)), 8)
SPHERE = make_lathe(((0, 0), (0.6, 0.1), (0.95, 0.35), (0.95, 0.65), (0.6, 0.9), (0, 1)), 8)
CYLINDER = make_lathe(((0, 0), (1, 0), (1, 1), (0, 1)), 12)
