"""Dense optical flow and frame interpolation at low resolution."""

import math
from functools import lru_cache

import cv2
import numpy as np

from wmenv.evaluators.perception.inverse_search import (
    PADDING,
    PATCH_SIZE,
    PATCH_STRIDE,
    Level,
    align_patches,
    blend_patches,
)

_MIN_SIDE = 48  # pixels; a smaller image is padded, so that its pyramid has several levels
_COARSEST_LENGTH = 4 * PATCH_SIZE  # pixels; the approximate longer side of the coarsest level


def compute_flow(source: np.ndarray, target: np.ndarray, full_resolution: bool = True) -> np.ndarray:
    """Return the (height, width, 2) flow in pixels from uint8 gray `source` to `target`, of the same shape.

    Patches are matched at half resolution, unless `full_resolution` is set.
    """
    if source.shape != target.shape:
        raise ValueError(f"source has shape {source.shape} and target has shape {target.shape}")
    sources, targets = _build_pyramid(source), _build_pyramid(target)
    flow: np.ndarray = np.zeros((1, 1, 2), np.float32)
    for index in reversed(range(0 if full_resolution else 1, len(sources))):
        flow = _refine_flow(sources[index], targets[index], flow)
    if not full_resolution:
        flow = cv2.resize(2 * flow, sources[0].shape[::-1])
    return flow[: source.shape[0], : source.shape[1]]


def _build_pyramid(image: np.ndarray) -> list[np.ndarray]:
    if min(image.shape) < _MIN_SIDE:
        bottom, right = (max(0, _MIN_SIDE - side) for side in image.shape)
        image = cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
    halving_count = min(math.log2(max(image.shape) / _COARSEST_LENGTH) + 0.5, math.log2(min(image.shape) / PATCH_SIZE))
    levels = [image]
    for _ in range(int(halving_count)):
        height, width = (side // 2 for side in levels[-1].shape)
        levels.append(cv2.resize(levels[-1][: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA))
    return levels


def _refine_flow(source: np.ndarray, target: np.ndarray, coarse_flow: np.ndarray) -> np.ndarray:
    padded = cv2.copyMakeBorder(target, PADDING, PADDING, PADDING, PADDING, cv2.BORDER_REPLICATE)
    level = Level(source.astype(np.float32, order="C"), padded.astype(np.float32), *cv2.spatialGradient(source))
    grid_shape = [1 - (PATCH_SIZE - side) // PATCH_STRIDE for side in source.shape]
    offsets, flow = np.empty((*grid_shape, 2), np.float32), np.empty((*source.shape, 2), np.float32)
    align_patches(level, coarse_flow, offsets)
    blend_patches(level, offsets, np.zeros((3, *source.shape), np.float32), flow)
    return flow


def warp_image(image: np.ndarray, offsets: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Backward-warp `image`: output pixel p is sampled at p + `scale` * `offsets[p]`. `offsets` is (H, W, 2)."""
    positions = cv2.scaleAdd(offsets, scale, get_identity_map(*offsets.shape[:2]))
    return cv2.remap(image, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def interpolate_midpoint(before: np.ndarray, after: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Interpolate the frame halfway between `before` and `after`, given the `flow` from `before` to `after`."""
    forward, backward = warp_to_midpoint(before, after, flow)
    return cv2.addWeighted(forward, 0.5, backward, 0.5, 0)


def warp_to_midpoint(before: np.ndarray, after: np.ndarray, flow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Warp `before` and `after` toward each other by half of `flow`."""
    return warp_image(before, flow, -0.5), warp_image(after, flow, 0.5)


@lru_cache(maxsize=8)
def get_identity_map(height: int, width: int) -> np.ndarray:
    """Return the (height, width, 2) x and y of each pixel. The array is shared, so do not modify it."""
    return np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
