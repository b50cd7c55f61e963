"""Analytic edge antialiasing, from the subpixel position at which each geometric edge passes between two pixels."""

import numpy as np
from numpy import int32, uint32, uint64

from wmenv.worlds.sim.render.kernels import (
    Vector,
    add_scaled,
    dot,
    get_channel,
    jit_inline,
    lerp_colors,
    to_vector,
)
from wmenv.worlds.sim.render.rasterizer import FACE_MASK

_MIN_EDGE_CONTRAST = 36
"""Edges whose color difference, summed over the channels, is at most this do not alias visibly."""


@jit_inline
def antialias_edges(
    z_buffer: np.ndarray, screen_faces: np.ndarray, flag_words: np.ndarray, color_buffer: np.ndarray
) -> None:
    """Blend adjacent pixels of `color_buffer` (height, width) that show different faces, in place.

    `flag_words` (width // 8 + 1,) is int64 scratch space, with one byte per column.
    """
    height, width = z_buffer.shape
    flags = flag_words.view(np.uint8)
    for y in range(height):
        for dy in range(min(2, height - y)):
            dx = 1 - dy
            flags[width - 1] = 0
            _flag_edge_pixels(z_buffer[y], z_buffer[y + dy, dx:], color_buffer[y], color_buffer[y + dy, dx:], flags)
            for word_index in range(len(flag_words)):
                word = flag_words[word_index]
                while word:
                    lowest_bit = word & -word
                    word -= lowest_bit
                    _blend_pixel_pair(
                        z_buffer, screen_faces, 8 * word_index + _get_byte_index(lowest_bit), y, dx, dy, color_buffer
                    )


@jit_inline
def _flag_edge_pixels(
    keys: np.ndarray, next_keys: np.ndarray, colors: np.ndarray, next_colors: np.ndarray, flags: np.ndarray
) -> None:
    """Flag high-contrast face boundaries. LLVM vectorizes the two loops, but not a fused loop."""
    for x in range(len(next_keys)):
        flags[x] = _compute_contrast(colors[x], next_colors[x]) > _MIN_EDGE_CONTRAST
    for x in range(len(next_keys)):
        flags[x] &= (keys[x] ^ next_keys[x]) & FACE_MASK != 0


@jit_inline
def _get_byte_index(bit: int) -> int:
    """Return the index of the byte that holds the only set bit, which must be that byte's lowest."""
    return bit * 0x0001020304050607 >> 56


@jit_inline
def _compute_contrast(a: uint32, b: uint32) -> int32:
    return int32(
        _compute_channel_difference(a, b, 0)
        + _compute_channel_difference(a, b, 1)
        + _compute_channel_difference(a, b, 2)
    )


@jit_inline
def _compute_channel_difference(a: uint32, b: uint32, index: int) -> int32:
    return abs(int32(get_channel(a, index) - get_channel(b, index)))


@jit_inline
def _blend_pixel_pair(
    z_buffer: np.ndarray, screen_faces: np.ndarray, x: int, y: int, dx: int, dy: int, color_buffer: np.ndarray
) -> None:
    """Blend the pixel that the edge crosses with its neighbor, weighted by coverage."""
    first, second = (uint64(y), uint64(x)), (uint64(y + dy), uint64(x + dx))
    near_face = screen_faces[max(z_buffer[first], z_buffer[second]) & FACE_MASK]
    far_face = screen_faces[min(z_buffer[first], z_buffer[second]) & FACE_MASK]
    sign = 1.0 if z_buffer[first] > z_buffer[second] else -1.0
    midpoint, step = (x + dx / 2, y + dy / 2, 1.0), (sign * dx, sign * dy, 0.0)
    edge_offset = sign * _compute_edge_offset(near_face, far_face, midpoint, step)
    a, b = color_buffer[first], color_buffer[second]
    color_buffer[first] = lerp_colors(a, b, uint32(max(-edge_offset, 0.0) * 256))
    color_buffer[second] = lerp_colors(b, a, uint32(max(edge_offset, 0.0) * 256))


@jit_inline
def _compute_edge_offset(near_face: np.void, far_face: np.void, midpoint: Vector, step: Vector) -> float:
    """Return the steps from `midpoint` to an edge of `near_face`, or to its intersection with `far_face`."""
    edges = near_face["edges"]
    a = _compute_zero_crossing(to_vector(edges[0]), midpoint, step)
    b = _compute_zero_crossing(to_vector(edges[1]), midpoint, step)
    c = _compute_zero_crossing(to_vector(edges[2]), midpoint, step)
    d = _compute_zero_crossing(to_vector(edges[3]), midpoint, step)
    edge_offset = min(min(a, b), min(c, d))
    # Select the first nearest edge without branching: a branch here would be mispredicted half the time.
    edge = to_vector(edges[uint64((a > edge_offset) * (1 + (b > edge_offset) * (1 + (c > edge_offset))))])
    if edge_offset >= 0.5:
        edge = add_scaled(to_vector(near_face["inverse_depth"]), to_vector(far_face["inverse_depth"]), -1.0)
        edge_offset = _compute_zero_crossing(edge, midpoint, step)
    # A steep edge is blended along rows and a shallow one along columns, never both.
    is_major_axis = (abs(edge[0]) > abs(edge[1])) == (step[1] == 0)
    return edge_offset if is_major_axis & (abs(edge_offset) <= 0.5) else 0.0


@jit_inline
def _compute_zero_crossing(plane: Vector, point: Vector, step: Vector) -> float:
    """Return the number of steps from `point` to the zero of `plane`; huge if it does not decrease."""
    return (dot(plane, point) + 1e-20) / max(-(plane[0] * step[0] + plane[1] * step[1]), 1e-30)
