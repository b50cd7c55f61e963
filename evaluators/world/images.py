"""Dense image operations that the world measurements share.

A position map is an (H, W, 2) float32 array that gives, for each pixel, its x and y in another image.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy import float32

from wmenv.simd import jit_kernel

PATCH_SIZE = 11
# Variances in squared gray levels: the noise floor, and the texture at which a patch has half its full weight.
NOISE_VARIANCE, HALF_WEIGHT_VARIANCE = 2.0, 25.0
# Normalized cross-correlations of a certain mismatch and a certain match. Flow raises that of unrelated patches.
MATCH_CORRELATIONS = 0.5, 0.8
ERASED_VARIANCE_RATIO = 0.01


class PatchMatch(NamedTuple):
    """The (H, W) results of comparing two aligned images patch by patch, each in [0, 1]."""

    match: np.ndarray
    texture: np.ndarray
    """How much texture the more textured of the two patches has. Two blank patches are no evidence."""
    is_erased: np.ndarray
    """1 where one patch is blank and the other has texture, and otherwise 0."""


def ramp(value: Any, zero_at: float, one_at: float) -> Any:
    """Map `value` linearly from 0 at `zero_at` to 1 at `one_at`, and clip it to [0, 1]."""
    return np.clip((value - zero_at) / (one_at - zero_at), 0, 1)


def compute_weighted_mean(values: np.ndarray, weights: np.ndarray, default: float = 0.0) -> float:
    weights = weights.astype(np.result_type(values, float32), copy=False).ravel()
    total = float(weights.sum())
    return float(np.einsum("i,i", values.ravel(), weights)) / total if total > 1e-6 else default


def blur_gaussian(image: np.ndarray, sigma: float) -> np.ndarray:
    size = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(image, (size, size), sigma)


def blur_box(image: np.ndarray, size: int) -> np.ndarray:
    return cv2.blur(image, (size, size))


def erode_mask(mask: np.ndarray, size: int) -> np.ndarray:
    return cv2.erode(mask.view(np.uint8), np.ones((size, size), np.uint8)).view(bool)


def sample_image(image: np.ndarray, positions: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    return cv2.remap(image, positions, None, interpolation, borderMode=cv2.BORDER_REPLICATE)


def sample_mask(mask: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return `mask` at `positions`, and False outside it."""
    return cv2.remap(mask.view(np.uint8), positions, None, cv2.INTER_NEAREST).view(bool)


def is_in_view(positions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return which entries of a position map lie inside an image of `shape`."""
    return cv2.inRange(positions, np.zeros(2), np.array([shape[1] - 1.0, shape[0] - 1.0])) > 0


def compute_corner_strength(gray: np.ndarray) -> np.ndarray:
    """Return the square root of the structure tensor's smaller eigenvalue: 0 on blank regions and straight edges."""
    return np.sqrt(np.maximum(cv2.cornerMinEigenVal(gray.astype(np.float32, copy=False), 7), 0))


def compare_patches(first: np.ndarray, second: np.ndarray) -> PatchMatch:
    """Compare two aligned float32 gray images by the normalized cross-correlation of their high-pass patches."""
    first, second = (cv2.subtract(image, blur_box(image, 9)) for image in (first, second))
    moments = [blur_box(product, PATCH_SIZE) for product in (first * first, second * second, first * second)]
    result = PatchMatch(np.empty_like(first), np.empty_like(first), np.empty_like(first))
    _score_patches(*(image.reshape(-1) for image in (*moments, *result)))
    return result


@jit_kernel
def _score_patches(
    first_variances: np.ndarray,
    second_variances: np.ndarray,
    covariances: np.ndarray,
    matches: np.ndarray,
    textures: np.ndarray,
    is_erased: np.ndarray,
) -> None:
    noise, (lowest, highest) = float32(NOISE_VARIANCE), MATCH_CORRELATIONS
    for i in range(len(matches)):
        first, second = first_variances[i], second_variances[i]
        variance = max(first, second, float32(0))
        correlation = (covariances[i] + noise) / np.sqrt((first + noise) * (second + noise))
        matches[i] = min(max((correlation - float32(lowest)) / float32(highest - lowest), float32(0)), float32(1))
        textures[i] = variance / (variance + float32(HALF_WEIGHT_VARIANCE))
        is_erased[i] = min(first, second) < float32(ERASED_VARIANCE_RATIO) * variance


def interpolate_sparse(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fill (H, W, 2) `values` smoothly where their (H, W) `weights` are low, by push-pull interpolation."""
    return _pull_level(np.dstack([values * weights[..., None], weights]).astype(np.float32))


def _pull_level(weighted: np.ndarray) -> np.ndarray:
    """`weighted` holds the premultiplied values and then the weight."""
    height, width = weighted.shape[:2]
    if min(height, width) <= 2:
        totals = weighted.sum(axis=(0, 1))
        return np.full((height, width, 2), totals[:2] / max(totals[2], 1e-9), np.float32)
    coarse = cv2.pyrUp(_pull_level(2 * cv2.pyrDown(weighted)), dstsize=(width, height))
    return (weighted[..., :2] + coarse) / (weighted[..., 2:] + 1)
