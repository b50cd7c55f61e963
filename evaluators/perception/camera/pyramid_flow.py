"""Lucas-Kanade flow on the coarse pyramid levels, for a point that is not at its predicted position."""

import numpy as np

from wmenv.evaluators.perception.camera.patch_sampling import (
    LEVEL_COUNT,
    OFFSETS_X,
    OFFSETS_Y,
    PATCH_RADIUS,
    PATCH_SIZE,
    SAMPLE_COUNT,
    Warp,
    allocate_sampling_buffers,
    sample_patch,
)
from wmenv.jit import jit_fastmath, jit_inline

MAX_ITERATIONS = 5
SHIFT_TOLERANCE = 0.2  # pixels of a level; loose, because the next level refines the result
DAMPING = 0.005  # fraction of the Hessian's trace; limits the step along an edge
_IS_INTERIOR = (np.maximum(np.abs(OFFSETS_X), np.abs(OFFSETS_Y)) < PATCH_RADIUS).astype(np.float32)


@jit_fastmath
def refine_by_flow(
    before: tuple[np.ndarray, ...], after: tuple[np.ndarray, ...], old_warps: np.ndarray, warps: np.ndarray
) -> None:
    """Shift the predicted (P, 6) `warps` in the packed pyramid `after` until they match `old_warps` in `before`."""
    samples, words = allocate_sampling_buffers()
    template = np.zeros((3, SAMPLE_COUNT), np.float32)
    for level in range(LEVEL_COUNT - 1, 0, -1):
        source, target, scale = before[level], after[level], 0.5**level
        for i in range(len(warps)):
            sample_patch(source, _scale_position(old_warps, i, scale), samples, words)
            xx, xy, yy = _build_template(samples, template)
            for _ in range(MAX_ITERATIONS):
                sample_patch(target, _scale_position(warps, i, scale), samples, words)
                gx = gy = np.float32(0)
                for k in range(SAMPLE_COUNT):
                    gx += (template[0, k] - samples[0, k]) * template[1, k]
                    gy += (template[0, k] - samples[0, k]) * template[2, k]
                dx, dy = (yy * gx - xy * gy) / (xx * yy - xy**2), (xx * gy - xy * gx) / (xx * yy - xy**2)
                warps[i, 2] += (warps[i, 0] * dx + warps[i, 1] * dy) / scale
                warps[i, 5] += (warps[i, 3] * dx + warps[i, 4] * dy) / scale
                if dx**2 + dy**2 < SHIFT_TOLERANCE**2:
                    break


@jit_inline
def _scale_position(warps: np.ndarray, i: int, scale: float) -> Warp:
    return warps[i, 0], warps[i, 1], scale * warps[i, 2], warps[i, 3], warps[i, 4], scale * warps[i, 5]


@jit_inline
def _build_template(samples: np.ndarray, template: np.ndarray) -> tuple[float, float, float]:
    """Write the patch and its x and y gradients to `template`; return the damped Hessian's xx, xy and yy."""
    for k in range(SAMPLE_COUNT):
        template[0, k] = samples[0, k]
    for k in range(SAMPLE_COUNT - 32):  # covers the interior, except its last sample
        center = k + PATCH_SIZE + 1
        weight = _IS_INTERIOR[center] / np.float32(2)
        template[1, center] = weight * (samples[0, center + 1] - samples[0, center - 1])
        template[2, center] = weight * (samples[0, center + PATCH_SIZE] - samples[0, center - PATCH_SIZE])
    xx = xy = yy = np.float32(0)
    for k in range(SAMPLE_COUNT):
        xx += template[1, k] * template[1, k]
        xy += template[1, k] * template[2, k]
        yy += template[2, k] * template[2, k]
    damping = DAMPING * (xx + yy) + 1.0
    return float(xx + damping), float(xy), float(yy + damping)
