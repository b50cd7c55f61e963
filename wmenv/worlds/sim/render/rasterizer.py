"""A scanline rasterizer with a z-buffer.

Vertices stay in homogeneous pixel coordinates (Olano and Greer, 1997), so faces that extend behind the camera need no
clipping. Each edge and attribute is a linear function a*x + b*y + c, with pixel centers at integer x and y.
"""

import numpy as np

from wmenv.worlds.sim.render.kernels import (
    Vector,
    add_scaled,
    clamp,
    cross,
    dot,
    jit_inline,
    norm,
    scale_vector,
    store_vector,
    to_vector,
    transform_point,
)

SCREEN_FACE_DTYPE = np.dtype(
    [
        ("edges", "f8", (4, 3)),  # positive inside
        ("inverse_depth", "f8", 3),  # 1 / depth
        ("planes", "f4", (5, 3)),  # 1, u, v, lightmap x and lightmap y, each divided by depth
        ("mip_level", "f4"),  # for a one-texel texture at depth 1
        ("texture", "i4"),
        ("top", "i4"),
        ("bottom", "i4"),
    ],
    align=True,
)

# A z-buffer key is fixed-point inverse depth (high bits) and a screen face index (low bits): the maximum is nearest.
FACE_BITS = 16
FACE_MASK = (1 << FACE_BITS) - 1
INVERSE_DEPTH_SCALE = 2.0**38
_MAX_INVERSE_DEPTH = 100.0
_COLUMN_MARGIN = 0.05  # in pixels; far more than the overlap of adjacent faces

ANISOTROPY = 0.6
"""Mip selection for oblique faces: from 0, by the pixel footprint's area (sharp), to 1, by its major axis (stable)."""

Corners = tuple[Vector, Vector, Vector, Vector]


def decode_depth(keys: np.ndarray) -> np.ndarray:
    """Return the z-depth in meters of each z-buffer key; infinite where no face was rasterized."""
    with np.errstate(divide="ignore"):
        return INVERSE_DEPTH_SCALE / (keys >> FACE_BITS)


@jit_inline
def rasterize_faces(faces: np.ndarray, projection: np.ndarray, screen_faces: np.ndarray, z_buffer: np.ndarray) -> None:
    """Rasterize `faces` (n,) through the (3, 4) `projection` into the int64 `z_buffer` (height, width).

    The faces that were drawn are written to `screen_faces` (at least n + 1 rows), starting at index 1.
    """
    height, width = z_buffer.shape
    for y in range(height):
        for x in range(width):
            z_buffer[y, x] = 0
    frustum = _compute_frustum(projection, width, height)
    focal_length = norm(cross(to_vector(projection[0]), to_vector(projection[2])))
    count = 1
    for index in range(len(faces)):
        face = faces[index]
        if _intersects_frustum(face, frustum):
            count += _draw_face(face, projection, focal_length, screen_faces[count], count, z_buffer)


@jit_inline
def _compute_frustum(projection: np.ndarray, width: int, height: int) -> tuple:
    return (
        _compute_frustum_plane(projection, 0, 1.0, 1.0),
        _compute_frustum_plane(projection, 0, -1.0, width + 0.0),
        _compute_frustum_plane(projection, 1, 1.0, 1.0),
        _compute_frustum_plane(projection, 1, -1.0, height + 0.0),
    )


@jit_inline
def _compute_frustum_plane(projection: np.ndarray, axis: int, sign: float, limit: float) -> tuple[Vector, float]:
    """Return the inward normal and offset of the world plane where sign * (pixel coordinate) + limit = 0."""
    normal = add_scaled(scale_vector(to_vector(projection[2]), limit), to_vector(projection[axis]), sign)
    offset = projection[2, 3] * limit + projection[axis, 3] * sign
    return scale_vector(normal, 1 / norm(normal)), offset / norm(normal)


@jit_inline
def _intersects_frustum(face: np.void, frustum: tuple) -> bool:
    center, min_distance = to_vector(face["center"]), np.inf
    for normal, offset in frustum:
        min_distance = min(min_distance, dot(normal, center) + offset)
    return min_distance > -face["radius"]


@jit_inline
def _draw_face(
    face: np.void, projection: np.ndarray, focal_length: float, screen_face: np.void, index: int, z_buffer: np.ndarray
) -> bool:
    """Rasterize `face`, and write its equations to `screen_face`. Return whether it was drawn."""
    height, width = z_buffer.shape
    a = transform_point(projection, to_vector(face["corners"][0]))
    b = transform_point(projection, to_vector(face["corners"][1]))
    d = transform_point(projection, to_vector(face["corners"][3]))
    determinant = dot(a, cross(b, d))
    if determinant > -1e-9:
        return False
    c = transform_point(projection, to_vector(face["corners"][2]))
    screen_face["top"], screen_face["bottom"] = _compute_row_range((a, b, c, d), height)
    if screen_face["top"] >= screen_face["bottom"] or _is_between_columns((a, b, c, d), width):
        return False

    store_vector(screen_face["edges"][0], cross(b, a))
    store_vector(screen_face["edges"][1], cross(c, b))
    store_vector(screen_face["edges"][2], cross(b, a) if c == d else cross(d, c))
    store_vector(screen_face["edges"][3], cross(a, d))
    # Each corner's barycentric weight, divided by depth.
    weights = (
        scale_vector(cross(b, d), 1 / determinant),
        scale_vector(cross(d, a), 1 / determinant),
        scale_vector(cross(a, b), 1 / determinant),
    )
    store_vector(screen_face["inverse_depth"], _compute_attribute_plane(weights, 1.0, 1.0, 1.0))
    if not _fill_scanlines(screen_face, index, z_buffer):
        return False
    store_vector(screen_face["planes"][0], to_vector(screen_face["inverse_depth"]))
    uv, chart = face["uv"], face["chart"]
    for axis in range(2):
        store_vector(
            screen_face["planes"][1 + axis], _compute_attribute_plane(weights, uv[0, axis], uv[1, axis], uv[3, axis])
        )
        store_vector(
            screen_face["planes"][3 + axis],
            _compute_attribute_plane(weights, chart[0, axis], chart[1, axis], chart[3, axis]),
        )
    screen_face["mip_level"] = _compute_base_mip_level(face, determinant, focal_length)
    screen_face["texture"] = face["texture"]
    return True


@jit_inline
def _compute_attribute_plane(weights: tuple[Vector, Vector, Vector], a: float, b: float, d: float) -> Vector:
    return add_scaled(add_scaled(scale_vector(weights[0], a), weights[1], b), weights[2], d)


@jit_inline
def _compute_row_range(corners: Corners, height: int) -> tuple[int, int]:
    top, bottom = height + 0.0, -1.0
    for index in range(4):
        _, y, z = corners[index]
        _, next_y, next_z = corners[(index + 1) & 3]
        if z > 0:
            top, bottom = min(top, y / z), max(bottom, y / z)
        if (z > 0) != (next_z > 0):  # the edge crosses z = 0, so it extends past the top or bottom of the frame
            if (y * next_z - next_y * z) * (next_z - z) > 0:
                bottom = height + 0.0
            else:
                top = 0.0
    return int(np.ceil(max(top, 0.0))), int(clamp(bottom + 1, 0.0, height + 0.0))


@jit_inline
def _is_between_columns(corners: Corners, width: int) -> bool:
    """Return whether the face is too narrow to cover a pixel center, as most are at a low resolution."""
    left, right, min_depth = width + 0.0, -1.0, np.inf
    for x, _, z in corners:
        left, right, min_depth = min(left, x / max(z, 1e-9)), max(right, x / max(z, 1e-9)), min(min_depth, z)
    return min_depth > 1e-3 and np.ceil(left - _COLUMN_MARGIN) > right + _COLUMN_MARGIN


@jit_inline
def _compute_base_mip_level(face: np.void, determinant: float, focal_length: float) -> float:
    """Return the mip level at depth 1.

    At depth z, a pixel's footprint in UV space has area `area` * z³ and squared minor axis `side_squared` * z².
    """
    uv, origin = face["uv"], to_vector(face["corners"][0])
    uv_area = abs((uv[1, 0] - uv[0, 0]) * (uv[3, 1] - uv[0, 1]) - (uv[3, 0] - uv[0, 0]) * (uv[1, 1] - uv[0, 1]))
    normal = cross(
        add_scaled(to_vector(face["corners"][1]), origin, -1.0), add_scaled(to_vector(face["corners"][3]), origin, -1.0)
    )
    area = uv_area / -determinant
    side_squared = uv_area / (norm(normal) * focal_length * focal_length)
    return 0.5 * ((1 + ANISOTROPY) * approximate_log2(area) - ANISOTROPY * approximate_log2(side_squared))


@jit_inline
def approximate_log2(value: float) -> np.float32:
    """Approximate log2 from the float32 bit pattern: exact at powers of two, and linear between them."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2.0**-23) - np.float32(127)


@jit_inline
def _fill_scanlines(screen_face: np.void, face_index: int, z_buffer: np.ndarray) -> bool:
    """Return whether the face is the nearest so far at any pixel."""
    is_drawn = False
    edges, inverse_depth = screen_face["edges"], to_vector(screen_face["inverse_depth"])
    bounds = (
        _to_scanline_bound(edges[0]),
        _to_scanline_bound(edges[1]),
        _to_scanline_bound(edges[2]),
        _to_scanline_bound(edges[3]),
    )
    step = _encode_inverse_depth(inverse_depth[0])
    for y in range(screen_face["top"], screen_face["bottom"]):
        left, right = 0.0, z_buffer.shape[1] - 1.0
        for is_left, slope, offset in bounds:
            x = slope * y + offset
            left = max(left, x if is_left else left)
            right = min(right, right if is_left else x)
        left = np.ceil(left)
        if left <= right:
            key = _encode_inverse_depth(dot(inverse_depth, (left, y + 0.0, 1.0))) + face_index
            for column in range(np.uint64(left), np.uint64(right + 1)):
                is_drawn |= key > z_buffer[y, column]
                z_buffer[y, column] = max(z_buffer[y, column], key)
                key += step
    return is_drawn


@jit_inline
def _to_scanline_bound(edge: np.ndarray) -> tuple[bool, float, float]:
    """Return whether `edge` is a left bound, and its slope and offset in x = slope * y + offset."""
    a = edge[0] if edge[0] != 0 else 1e-30
    overlap = 1e-7 * (abs(a) + abs(edge[1]))  # prevents rounding cracks between adjacent faces
    return a > 0, -edge[1] / a, -(edge[2] + overlap) / a


@jit_inline
def _encode_inverse_depth(inverse_depth: float) -> int:
    return int(clamp(inverse_depth, -_MAX_INVERSE_DEPTH, _MAX_INVERSE_DEPTH) * INVERSE_DEPTH_SCALE) << FACE_BITS
