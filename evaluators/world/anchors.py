"""Follows each pixel back to its anchor: the earliest keyframe in which it was seen, and its position there.

An anchor map is an (H, W, 4) float32 array with the channels X, Y, KEYFRAME and LOG_SCALE. The last is the base-2
logarithm of the pixel's size in the anchor keyframe.
"""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy import float32, uint64

from wmenv.evaluators.perception.dense_flow import get_identity_map
from wmenv.evaluators.world.correspondence import Correspondence
from wmenv.evaluators.world.images import blur_box, blur_gaussian
from wmenv.evaluators.world.keyframes import Keyframe
from wmenv.simd import LANE_COUNT, Vector, jit_callee, jit_kernel, load_vector

X, Y, KEYFRAME, LOG_SCALE = range(4)
# The channels of an appearance image. The two energies are the local amplitudes of two frequency bands.
LUMA, RED_CHROMA, BLUE_CHROMA, FINE_ENERGY, COARSE_ENERGY = range(5)
CHANNEL_COUNT = 5
# The blur that makes two views look alike when one is at the same scale, and when it is magnified twofold.
LEVEL_SIGMAS = 0.7, 1.6
FIXED_POINT_SCALE = 64
MAX_SMOOTHED_CURVATURE = 3.0  # pixels; a larger second difference of the positions is a discontinuity
APPEARANCE_STRIDE = 2  # pixels between the samples of which only means are taken
# A pixel of the appearance levels is one SIMD vector. This is each channel's lane at both levels.
_LANES = np.array([[0, 1], [2, 2], [3, 3], [4, 5], [6, 7]])


def compute_appearance_levels(keyframes: Sequence[Keyframe]) -> np.ndarray:
    """Return the (K, H, W, LANE_COUNT) appearance of each keyframe at both scales, in int16 fixed point."""
    height, width = keyframes[0].gray.shape
    levels = np.empty((len(keyframes), height, width, LANE_COUNT), np.int16)
    planes = np.empty((LANE_COUNT, height, width), float32)
    for keyframe, interleaved in zip(keyframes, levels, strict=True):
        gray, (_, *chromas) = keyframe.gray.astype(float32), cv2.split(cv2.cvtColor(keyframe.rgb, cv2.COLOR_RGB2YCrCb))
        for lane, chroma in zip(_LANES[[RED_CHROMA, BLUE_CHROMA], 0], chromas, strict=True):
            np.subtract(blur_box(chroma, 5), float32(128), out=planes[lane])
        half = cv2.pyrDown(gray)
        for lanes, sigma in zip(_LANES.T, LEVEL_SIGMAS, strict=True):
            planes[lanes[LUMA]] = luma = blur_gaussian(gray, sigma)
            planes[lanes[FINE_ENERGY]] = blur_box(np.abs(cv2.Laplacian(luma, -1)), 3) * (sigma / LEVEL_SIGMAS[0]) ** 1.6
            coarse = cv2.absdiff(blur_gaussian(half, sigma), blur_gaussian(half, 2 * sigma))
            planes[lanes[COARSE_ENERGY]] = cv2.resize(coarse, (width, height))
        _interleave_planes(planes.reshape(LANE_COUNT, -1), interleaved.ravel())
    return levels


def make_anchor_map(shape: tuple[int, int], keyframe_index: int) -> np.ndarray:
    """Return the map in which every pixel is anchored to itself in keyframe `keyframe_index`."""
    anchors = _get_first_anchor_map(*shape).copy()
    anchors[..., KEYFRAME] = keyframe_index
    return anchors


@lru_cache(maxsize=2)
def _get_first_anchor_map(height: int, width: int) -> np.ndarray:
    return np.pad(get_identity_map(height, width), ((0, 0), (0, 0), (0, 2)))


def compute_log_scale(positions: np.ndarray, stride: int = 8) -> np.ndarray:
    """Return the (H, W) base-2 logarithm of the local magnification of a position map, smoothed."""
    rows, columns = (side // stride for side in positions.shape[:2])
    if min(rows, columns) < 2:
        return np.zeros(positions.shape[:2], float32)
    coarse = cv2.resize(positions[: rows * stride, : columns * stride], (columns, rows), interpolation=cv2.INTER_AREA)
    by_y, by_x = np.gradient(coarse, stride, axis=(0, 1))
    areas = np.abs(by_x[..., 0] * by_y[..., 1] - by_x[..., 1] * by_y[..., 0]).clip(0.25, 4)
    return cv2.resize(blur_box(np.log2(areas) / 2, 3), positions.shape[1::-1])


def propagate_anchors(
    anchors: np.ndarray, matches: Correspondence, log_scale: np.ndarray, keyframe_index: int
) -> np.ndarray:
    """Carry `anchors` along `matches`. A pixel that has just entered the view is anchored to `keyframe_index`."""
    result = np.empty_like(anchors)
    _propagate(anchors, matches.positions, matches.in_view, log_scale, keyframe_index, result)
    return result


def smooth_anchors(anchors: np.ndarray) -> np.ndarray:
    """Remove the jitter that nearest-neighbor propagation accumulates, without blurring across discontinuities."""
    result = anchors.copy()
    _smooth_positions(anchors, result)
    return result


def sample_luma(anchors: np.ndarray, levels: np.ndarray, keyframe_index: int) -> np.ndarray:
    """Return the (2, H, W) luma of a keyframe and of its anchors, both at the coarser's scale."""
    result = np.empty((2, *anchors.shape[:2]), float32)
    _sample_luma(anchors, levels, keyframe_index, result)
    return result


def sample_appearance(anchors: np.ndarray, levels: np.ndarray, keyframe_index: int) -> np.ndarray:
    """Like `sample_luma`, but return (2, CHANNEL_COUNT, H / APPEARANCE_STRIDE, W / APPEARANCE_STRIDE)."""
    result = np.empty((2, CHANNEL_COUNT, *anchors[::APPEARANCE_STRIDE, ::APPEARANCE_STRIDE].shape[:2]), float32)
    _sample_appearance(anchors, levels, keyframe_index, result)
    return result


@jit_kernel
def _interleave_planes(planes: np.ndarray, interleaved: np.ndarray) -> None:
    for i in range(planes.shape[1]):
        for lane in range(LANE_COUNT):
            interleaved[LANE_COUNT * i + lane] = planes[lane, i] * float32(FIXED_POINT_SCALE)


@jit_kernel
def _propagate(
    anchors: np.ndarray,
    positions: np.ndarray,
    in_view: np.ndarray,
    log_scale: np.ndarray,
    keyframe_index: int,
    result: np.ndarray,
) -> None:
    height, width = in_view.shape
    for row in range(height):
        for column in range(width):
            if not in_view[row, column]:
                result[row, column, X], result[row, column, Y] = column, row
                result[row, column, KEYFRAME], result[row, column, LOG_SCALE] = keyframe_index, 0
                continue
            # Neighbors may have different anchor keyframes, so extrapolate from the nearest instead of interpolating.
            x, y = positions[row, column, 0], positions[row, column, 1]
            nearest_x, nearest_y = np.rint(x), np.rint(y)
            top, left = uint64(int(nearest_y)), uint64(int(nearest_x))
            previous = anchors[top, left, LOG_SCALE]
            scale = float32(1) + previous * (float32(0.7) + float32(0.25) * previous)  # 2 ** previous, from -1 to 1
            result[row, column, X] = anchors[top, left, X] + scale * (x - nearest_x)
            result[row, column, Y] = anchors[top, left, Y] + scale * (y - nearest_y)
            result[row, column, KEYFRAME] = anchors[top, left, KEYFRAME]
            result[row, column, LOG_SCALE] = previous + log_scale[row, column]


@jit_kernel
def _smooth_positions(anchors: np.ndarray, result: np.ndarray) -> None:
    """Average each position with the opposite pairs of its neighbors, which leaves an affine map unchanged."""
    for row in range(1, anchors.shape[0] - 1):
        for column in range(1, anchors.shape[1] - 1):
            y, x = uint64(row), uint64(column)
            total_x, total_y, count = float32(0), float32(0), float32(1)
            for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
                y0, x0, y1, x1 = uint64(row - down), uint64(column - right), uint64(row + down), uint64(column + right)
                curvature_x = anchors[y0, x0, X] + anchors[y1, x1, X] - float32(2) * anchors[y, x, X]
                curvature_y = anchors[y0, x0, Y] + anchors[y1, x1, Y] - float32(2) * anchors[y, x, Y]
                keyframe = anchors[y, x, KEYFRAME]
                is_same = (anchors[y0, x0, KEYFRAME] == keyframe) & (anchors[y1, x1, KEYFRAME] == keyframe)
                weight = float32(is_same & (abs(curvature_x) + abs(curvature_y) < float32(MAX_SMOOTHED_CURVATURE)))
                total_x, total_y, count = (
                    total_x + weight * curvature_x,
                    total_y + weight * curvature_y,
                    count + weight + weight,
                )
            result[y, x, X] += total_x / count
            result[y, x, Y] += total_y / count


@jit_kernel
def _sample_luma(anchors: np.ndarray, levels: np.ndarray, keyframe_index: int, result: np.ndarray) -> None:
    for row in range(result.shape[1]):
        for column in range(result.shape[2]):
            views = _sample_views(anchors, levels, keyframe_index, row, column)
            result[0, row, column], result[1, row, column] = _blend_levels(views, LUMA)


@jit_kernel
def _sample_appearance(anchors: np.ndarray, levels: np.ndarray, keyframe_index: int, result: np.ndarray) -> None:
    for row in range(result.shape[2]):
        for column in range(result.shape[3]):
            views = _sample_views(anchors, levels, keyframe_index, APPEARANCE_STRIDE * row, APPEARANCE_STRIDE * column)
            for channel in range(CHANNEL_COUNT):
                result[0, channel, row, column], result[1, channel, row, column] = _blend_levels(views, channel)


@jit_callee
def _sample_views(
    anchors: np.ndarray, levels: np.ndarray, keyframe_index: int, row: int, column: int
) -> tuple[Vector, Vector, float32]:
    """Return the levels of a pixel and of its anchor, and its LOG_SCALE."""
    height, width = levels.shape[1:3]
    x, y = _clamp_position(anchors[row, column, X], width), _clamp_position(anchors[row, column, Y], height)
    index = ((int(anchors[row, column, KEYFRAME]) * height + int(y)) * width + int(x)) * LANE_COUNT
    upper, lower = load_vector(levels, index), load_vector(levels, index + width * LANE_COUNT)
    upper += (x - np.floor(x)) * (load_vector(levels, index + LANE_COUNT) - upper)
    lower += (x - np.floor(x)) * (load_vector(levels, index + (width + 1) * LANE_COUNT) - lower)
    current = load_vector(levels, ((keyframe_index * height + row) * width + column) * LANE_COUNT)
    return current, upper + (y - np.floor(y)) * (lower - upper), anchors[row, column, LOG_SCALE]


@jit_callee
def _clamp_position(position: float32, length: int) -> float32:
    """Keep a bilinear sample inside `length` pixels. NaN becomes 0, because the loads have no bounds check."""
    return min(position, float32(length - 1.001)) if position > 0 else float32(0)


@jit_callee
def _blend_levels(views: tuple[Vector, Vector, float32], channel: int) -> tuple[float32, float32]:
    """Return `channel` of both views, in gray levels. The view with more detail is blended with its blurred level."""
    current, anchor, log_scale = views
    sharp, blurred, unit = _LANES[channel, 0], _LANES[channel, 1], float32(1 / FIXED_POINT_SCALE)
    current_blur, anchor_blur = (
        min(max(-log_scale, float32(0)), float32(1)),
        min(max(log_scale, float32(0)), float32(1)),
    )
    return (
        unit * (current[sharp] + current_blur * (current[blurred] - current[sharp])),
        unit * (anchor[sharp] + anchor_blur * (anchor[blurred] - anchor[sharp])),
    )
