"""Collision of the spherical camera with rounded boxes, the height field and the scene bounds."""

import numpy as np

from wmenv.worlds.sim.render.kernels import (
    Vector,
    add_scaled,
    clamp,
    jit_inline,
    jit_kernel,
    norm,
    store_vector,
    to_vector,
)

CAMERA_RADIUS = 0.2
"""In meters."""
_MAX_SUBSTEP = CAMERA_RADIUS / 2
_MAX_DISPLACEMENT = 200.0
_MAX_SOLVER_ITERATIONS = 4


@jit_kernel
def move_and_slide(
    position: np.ndarray,
    displacement: np.ndarray,
    colliders: np.ndarray,
    grid_lines: np.ndarray,
    heights: np.ndarray,
    bounds: Vector,
) -> None:
    """Move `position` (3,) in place by `displacement` (3,), in meters, sliding along any contact."""
    current, distance = to_vector(position), norm(to_vector(displacement))
    clamped_distance = min(distance, _MAX_DISPLACEMENT)
    substep_count = int(np.ceil(clamped_distance / _MAX_SUBSTEP))
    for _ in range(substep_count):
        candidate = add_scaled(current, to_vector(displacement), clamped_distance / distance / substep_count)
        # Corners have several contacts. If the solver does not converge, the gap is too narrow: skip the substep.
        for _ in range(_MAX_SOLVER_ITERATIONS):
            resolved = _resolve_penetration(candidate, colliders, grid_lines, heights, bounds)
            if norm(add_scaled(resolved, candidate, -1.0)) < 1e-4:
                current = resolved
                break
            candidate = resolved
    store_vector(position, current)


@jit_inline
def _resolve_penetration(
    point: Vector, colliders: np.ndarray, grid_lines: np.ndarray, heights: np.ndarray, bounds: Vector
) -> Vector:
    for index in range(len(colliders)):
        collider = colliders[index]
        offset = compute_collider_offset(collider, point)
        distance, min_distance = norm(offset), collider["edge_radius"] + CAMERA_RADIUS
        if 0 < distance < min_distance:
            point = add_scaled(point, offset, min_distance / distance - 1)
    x, y = clamp(point[0], -bounds[0], bounds[0]), clamp(point[1], -bounds[1], bounds[1])
    return x, y, clamp(point[2], interpolate_height(grid_lines, heights, x, y) + CAMERA_RADIUS, bounds[2])


@jit_inline
def compute_collider_offset(collider: np.void, point: Vector) -> Vector:
    """Return the vector to `point` from the nearest point of the collider's box, shrunk by its edge radius."""
    x, y, z = add_scaled(point, to_vector(collider["center"]), -1.0)
    half_size = collider["half_size"]
    edge_radius = collider["edge_radius"]
    cos = collider["heading"][0]
    sin = collider["heading"][1]
    local_x = _compute_excess(cos * x + sin * y, half_size[0] - edge_radius)
    local_y = _compute_excess(cos * y - sin * x, half_size[1] - edge_radius)
    return cos * local_x - sin * local_y, sin * local_x + cos * local_y, _compute_excess(z, half_size[2] - edge_radius)


@jit_inline
def _compute_excess(value: float, limit: float) -> float:
    return value - clamp(value, -limit, limit)


@jit_inline
def interpolate_height(grid_lines: np.ndarray, heights: np.ndarray, x: float, y: float) -> float:
    """Return the height of the triangulated height field at (x, y)."""
    column, u = _find_grid_cell(grid_lines, x)
    row, v = _find_grid_cell(grid_lines, y)
    side = heights[row, column + 1] if u > v else heights[row + 1, column]
    low, high = min(u, v), max(u, v)
    return heights[row, column] * (1 - high) + side * (high - low) + heights[row + 1, column + 1] * low


@jit_inline
def _find_grid_cell(grid_lines: np.ndarray, value: float) -> tuple[int, float]:
    index = 0
    while index < len(grid_lines) - 2 and grid_lines[index + 1] < value:
        index += 1
    return index, (value - grid_lines[index]) / (grid_lines[index + 1] - grid_lines[index])
