"""Bake albedo, sunlight, shadows, point lights and ambient occlusion into a lightmap with one chart per face."""

import numpy as np

from wmenv.worlds.sim.dynamics.collision import compute_collider_offset
from wmenv.worlds.sim.mesh_builder import Material
from wmenv.worlds.sim.render.kernels import (
    Vector,
    add_scaled,
    clamp,
    dot,
    jit_inline,
    jit_kernel,
    norm,
    scale_vector,
    to_vector,
    transform_point,
)
from wmenv.worlds.sim.render.rasterizer import FACE_BITS, INVERSE_DEPTH_SCALE, SCREEN_FACE_DTYPE, rasterize_faces
from wmenv.worlds.sim.scene import ATLAS_WIDTH, SKY_DEPTH, SceneLighting

_SHADOW_MAP_SIZE = 640
_SUN_DISTANCE = 500.0
_MAX_CHART_SIZE = 128
_POINT_LIGHT_COLOR = (0.42, 0.32, 0.16)

_SURFACE_DTYPE = np.dtype(
    [("normals", "f8", (4, 3)), ("color", "f8", 3), ("emission", "f8"), ("color_variation", "f8"), ("chart", "i8", 4)],
    align=True,
)


def bake_lightmap(
    faces: np.ndarray,
    normals: np.ndarray,
    materials: list[Material],
    colliders: np.ndarray,
    point_lights: list[Vector],
    lighting: SceneLighting,
) -> np.ndarray:
    """Assign a chart to each of `faces` (n,) in place, and return the flat lightmap of packed colors.

    `normals` is (n, 4, 3). `materials` and `colliders` have one entry per mesh instance.
    """
    surfaces = np.zeros(len(faces), _SURFACE_DTYPE)
    surfaces["normals"] = normals
    for name in ("color", "emission", "color_variation"):
        surfaces[name] = np.array([getattr(material, name) for material in materials])[faces["instance"]]
    surfaces["chart"] = charts = _pack_charts(_compute_chart_sizes(faces, lighting.texel_density))
    faces["chart"] = charts[:, None, :2] + (charts[:, None, 2:] - 1) * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    atlas = np.zeros(((charts[:, 1] + charts[:, 3]).max() + 1, ATLAS_WIDTH), np.uint32)
    sun_projection, shadow_map = _render_shadow_map(faces, lighting)
    occluder_buffer = np.zeros(len(colliders), np.int64)
    _bake_charts(
        faces,
        surfaces,
        colliders,
        np.reshape(point_lights, (-1, 3)),
        lighting,
        sun_projection,
        shadow_map,
        occluder_buffer,
        atlas,
    )
    return atlas.ravel()


def _compute_chart_sizes(faces: np.ndarray, texel_density: float) -> np.ndarray:
    sides = np.linalg.norm(faces["corners"][:, [1, 3]] - faces["corners"][:, :1], axis=2)
    distance = np.linalg.norm(faces["center"], axis=1) - faces["radius"] / 2
    density = texel_density * 7 / np.maximum(distance, 7)
    return np.clip((sides * density[:, None]).astype(int) + 2, 2, _MAX_CHART_SIZE)


def _pack_charts(sizes: np.ndarray) -> np.ndarray:
    """Shelf-pack `sizes` (n, 2), tallest first. Return (n, 4): left, top, width and height in texels."""
    order = np.argsort(-sizes[:, 1], kind="stable")
    widths, heights = sizes[order].T
    shelf, left = np.divmod(np.cumsum(widths) - widths, ATLAS_WIDTH - _MAX_CHART_SIZE - 1)
    shelf_heights = heights[np.unique(shelf, return_index=True)[1]]
    charts = np.empty((len(sizes), 4), int)
    charts[order] = np.c_[left, (np.cumsum(shelf_heights) - shelf_heights)[shelf], widths, heights]
    return charts


def _render_shadow_map(faces: np.ndarray, lighting: SceneLighting) -> tuple[np.ndarray, np.ndarray]:
    """Return the sun's (3, 4) projection matrix and its z-buffer."""
    forward = -np.array(lighting.sun_direction)
    right = np.cross(forward, (0, 0, 1)) / np.hypot(*forward[:2])
    focal_length, center = _SUN_DISTANCE * _SHADOW_MAP_SIZE / (2 * lighting.shadow_radius), _SHADOW_MAP_SIZE / 2
    view = np.c_[np.array([right, np.cross(forward, right), forward]), (0, 0, _SUN_DISTANCE)]
    projection = np.array([[focal_length, 0, center], [0, focal_length, center], [0, 0, 1]]) @ view
    casters = faces[faces["center"][:, 2] < SKY_DEPTH]
    z_buffer = np.empty((_SHADOW_MAP_SIZE, _SHADOW_MAP_SIZE), np.int64)
    _rasterize_casters(casters, projection, np.empty(len(casters) + 1, SCREEN_FACE_DTYPE), z_buffer)
    return projection, z_buffer


@jit_kernel
def _rasterize_casters(
    faces: np.ndarray, projection: np.ndarray, screen_faces: np.ndarray, z_buffer: np.ndarray
) -> None:
    rasterize_faces(faces, projection, screen_faces, z_buffer)


@jit_kernel
def _bake_charts(
    faces: np.ndarray,
    surfaces: np.ndarray,
    colliders: np.ndarray,
    point_lights: np.ndarray,
    lighting: SceneLighting,
    sun_projection: np.ndarray,
    shadow_map: np.ndarray,
    occluder_buffer: np.ndarray,
    atlas: np.ndarray,
) -> None:
    for index in range(len(faces)):
        face, surface = faces[index], surfaces[index]
        occluders = occluder_buffer[: _find_occluders(face, colliders, lighting.occlusion_radius, occluder_buffer)]
        chart = surface["chart"]
        for row in range(chart[3]):
            for column in range(chart[2]):
                u, v = column / (chart[2] - 1), row / (chart[3] - 1)
                point = _interpolate_corners(face["corners"], u, v)
                normal = _interpolate_corners(surface["normals"], u, v)
                normal = scale_vector(normal, 1 / max(norm(normal), 1e-9))
                ambient = add_scaled(
                    lighting.bounce_color,
                    add_scaled(lighting.sky_color, lighting.bounce_color, -1.0),
                    0.5 + 0.5 * normal[2],
                )
                light = add_scaled(ambient, _POINT_LIGHT_COLOR, _compute_point_lighting(point, normal, point_lights))
                light = scale_vector(
                    light, _compute_ambient_visibility(point, normal, colliders, occluders, lighting.occlusion_radius)
                )
                light = add_scaled(
                    light,
                    lighting.sun_color,
                    _compute_sun_lighting(point, normal, lighting, sun_projection, shadow_map),
                )
                atlas[chart[1] + row, chart[0] + column] = _compute_texel(surface, point, light)


@jit_inline
def _interpolate_corners(corners: np.ndarray, u: float, v: float) -> Vector:
    start = scale_vector(to_vector(corners[0]), 1 - u - v)
    return add_scaled(add_scaled(start, to_vector(corners[1]), u), to_vector(corners[3]), v)


@jit_inline
def _find_occluders(face: np.void, colliders: np.ndarray, radius: float, occluder_buffer: np.ndarray) -> int:
    """Write the indices of other instances near enough to occlude `face` to `occluder_buffer`. Return their count."""
    center, count = to_vector(face["center"]), 0
    for index in range(len(colliders)):
        collider = colliders[index]
        limit, half_size = face["radius"] + 2 * radius, collider["half_size"]
        if abs(center[0] - collider["center"][0]) > limit + half_size[0] + half_size[1] or index == face["instance"]:
            continue
        if half_size[2] > 0 and norm(compute_collider_offset(collider, center)) - collider["edge_radius"] < limit:
            occluder_buffer[count] = index
            count += 1
    return count


@jit_inline
def _compute_ambient_visibility(
    point: Vector, normal: Vector, colliders: np.ndarray, occluders: np.ndarray, radius: float
) -> float:
    """Estimate ambient visibility from the colliders that overlap a sphere of `radius` tangent to the surface."""
    probe, visibility = add_scaled(point, normal, radius), 1.0
    for index in occluders:
        collider = colliders[index]
        overlap = 1 - (norm(compute_collider_offset(collider, probe)) - collider["edge_radius"]) / radius
        if overlap > 0:
            x, y, z = to_vector(collider["half_size"])
            median_extent = clamp(x, min(y, z), max(y, z))  # small for a pole, but not for a table top
            visibility *= 1 - 0.36 * min(overlap, 1.0) ** 2 * min(2 * median_extent / radius, 1.0)
    return max(visibility, 0.45)


@jit_inline
def _compute_point_lighting(point: Vector, normal: Vector, point_lights: np.ndarray) -> float:
    total = 0.0
    for index in range(len(point_lights)):
        to_light = add_scaled(to_vector(point_lights[index]), point, -1.0)
        squared_distance = dot(to_light, to_light)
        total += max(0.25 + 0.75 * dot(to_light, normal) / np.sqrt(squared_distance + 0.01), 0.0) / (
            0.8 + 0.6 * squared_distance
        )
    return total


@jit_inline
def _compute_sun_lighting(
    point: Vector, normal: Vector, lighting: SceneLighting, sun_projection: np.ndarray, shadow_map: np.ndarray
) -> float:
    cosine = dot(normal, lighting.sun_direction)
    if cosine <= 0:
        return 0.0
    # A normal offset of a few shadow-map texels prevents shadow acne.
    x, y, depth = transform_point(
        sun_projection, add_scaled(point, normal, 5 * lighting.shadow_radius / _SHADOW_MAP_SIZE)
    )
    x, y = x / depth, y / depth
    if min(x, y) < 1 or max(x, y) >= _SHADOW_MAP_SIZE - 2:
        return cosine
    key, lit = int(INVERSE_DEPTH_SCALE / depth) << FACE_BITS, 0.0
    for row in range(int(y) - 1, int(y) + 3):
        for column in range(int(x) - 1, int(x) + 3):
            lit += (shadow_map[row, column] < key) * (2 - abs(row - y)) * (2 - abs(column - x))
    return cosine * lit / 16


@jit_inline
def _compute_texel(surface: np.void, point: Vector, light: Vector) -> int:
    x, y, z = point
    warmth = surface["color_variation"] * _approximate_sine(0.09 * x + 0.05 * z + 0.4 * _approximate_sine(0.07 * y))
    brightness = surface["color_variation"] * _approximate_sine(
        0.13 * y + 0.17 * z + 0.5 * _approximate_sine(0.11 * x + 0.3)
    )
    tint, texel = (1 + brightness + warmth, 1 + brightness + warmth / 3, 1 + brightness - warmth / 3), 0
    for channel in range(3):
        lit = light[channel] + (1 - light[channel]) * surface["emission"]
        texel |= int(clamp(128 * surface["color"][channel] * tint[channel] * lit, 0.0, 255.0)) << 8 * channel
    return texel


@jit_inline
def _approximate_sine(cycles: float) -> float:
    """Return a cheap piecewise-parabolic approximation of -sin(2 * pi * cycles)."""
    phase = 2 * (cycles - np.floor(cycles)) - 1
    return 4 * phase * (1 - abs(phase))
