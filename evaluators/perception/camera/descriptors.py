"""Match points between distant views by the normalized, low-resolution patches around them."""

import numpy as np

from wmenv.evaluators.perception.camera.patch_sampling import (
    SAMPLE_COUNT,
    allocate_sampling_buffers,
    normalize_patch,
    pack_image,
    sample_patch,
)
from wmenv.jit import jit_fastmath

DESCRIPTOR_LEVEL = 1  # of the image pyramid
SAMPLE_SPACING = 1.25  # pixels of that level
MIN_SIMILARITY = 0.7


def match_points(
    first_image: np.ndarray, first_points: np.ndarray, second_image: np.ndarray, second_points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices into the two (P, 2) arrays of the points that are mutual nearest neighbors.

    The images are uint8 at DESCRIPTOR_LEVEL. The points are in pixels of level 0.
    """
    if not (len(first_points) and len(second_points)):
        return np.empty(0, int), np.empty(0, int)
    first, second = (
        _compute_descriptors(pack_image(image), np.ascontiguousarray(points / 2**DESCRIPTOR_LEVEL))
        for image, points in ((first_image, first_points), (second_image, second_points))
    )
    # One product per row. A single large one would wake the BLAS threads, which then spin for longer than it takes.
    similarities = (first[:, None] @ second.T)[:, 0]
    nearest = similarities.argmax(axis=1)
    best = similarities[np.arange(len(first)), nearest]
    matched = np.flatnonzero((best > MIN_SIMILARITY) & (best == similarities.max(axis=0)[nearest]))
    return matched, nearest[matched]


@jit_fastmath
def _compute_descriptors(packed: np.ndarray, points: np.ndarray) -> np.ndarray:
    descriptors = np.empty((len(points), SAMPLE_COUNT), np.float32)
    samples, words = allocate_sampling_buffers()
    for i in range(len(points)):
        sample_patch(packed, (SAMPLE_SPACING, 0.0, points[i, 0], 0.0, SAMPLE_SPACING, points[i, 1]), samples, words)
        normalize_patch(samples)
        for k in range(SAMPLE_COUNT):
            descriptors[i, k] = samples[0, k]
    return descriptors
