"""The reward components that are measured on every frame, from image statistics and low-resolution optical flow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from wmenv.evaluators.perception.dense_flow import compute_flow, get_identity_map
from wmenv.evaluators.perception.frame_pyramid import WORKING_PIXELS, FramePyramid, downscale_image
from wmenv.evaluators.perception.image_statistics import estimate_noise_level
from wmenv.evaluators.world.images import blur_box, is_in_view, ramp, sample_image

FLOW_PIXELS = 104 * 60
# Each pair is the change that costs nothing, and the further change that halves a component.
BLUR_LOSS, OVERSHARPENING_LOSS = (0.03, 0.6), (0.2, 0.6)  # natural logarithms of a ratio of sharpness
NOISE_LOSS = 0.3, 9.0  # gray levels
RESIDUAL_LOSS = 0.15, 0.6  # of the frame's contrast
ACCELERATION_LOSS = 0.25, 1.2  # see `_compute_accelerations`
DRIFT_LOSS = 0.02, 0.35  # fraction of the frame
FADE_LOSS = 0.02, 0.6  # natural logarithm of a ratio of contrast
# A first frame that the model generated is no reference for a clip beyond these limits.
MIN_REFERENCE_SHARPNESS, MAX_REFERENCE_NOISE = 0.25, 2.0
START_SHARPNESS_RATIOS = np.array([0.9, 1.4])  # the same limits around a start image, which resizing has filtered
MOTION_OFFSET = 0.3  # pixels per frame; the flow error in a static view
ENERGY_OFFSET, CONTRAST_OFFSET = 0.3, 2.0  # gray levels
# The color distances in gray levels, and the ratios of remaining texture, at which a pixel is unchanged and changed.
COLOR_DISTANCES, TEXTURE_RATIOS = (3.0, 30.0), (0.75, 0.2)
DESCRIPTOR_SIZE, SEARCH_RADIUS = 7, 3  # pixels
_NEIGHBORS = np.ones((3, 3), np.uint8)


class FrameDescription(NamedTuple):
    rgb: np.ndarray
    """At about FLOW_PIXELS, like `gray` and `descriptors`."""
    gray: np.ndarray
    descriptors: np.ndarray
    """(H, W, 4) float32 local means of the three colors and of the texture amplitude."""
    sharpness: float
    """The amplitude of the finest frequency band over that of a band two octaves lower."""
    noise_level: float
    pixel_count: int
    """Of the image in which `sharpness` and `noise_level` were measured."""


@dataclass(frozen=True)
class FrameChanges:
    """The change into each of the N frames after the first."""

    flows: np.ndarray
    """(N, H, W, 2) offsets from each pixel to its position in the previous frame."""
    speeds: np.ndarray
    """(N,) mean length of the flow, in pixels."""
    residuals: np.ndarray
    """(N,) mean color change that the flow does not explain, relative to the frame's contrast."""


def describe_frame(pyramid: FramePyramid) -> FrameDescription:
    rgb = downscale_image(pyramid.small_rgb, FLOW_PIXELS)
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    detail = cv2.absdiff(pyramid.small_gray, blur_box(pyramid.small_gray, 3)).astype(np.float32)
    texture = cv2.resize(detail, gray.shape[::-1])
    descriptors = blur_box(cv2.merge([rgb.astype(np.float32), texture]), DESCRIPTOR_SIZE)
    coarse_gray = cv2.resize(pyramid.small_gray, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    fine, coarse = (_compute_band_amplitude(image) for image in (pyramid.gray, coarse_gray))
    return FrameDescription(
        rgb, gray, descriptors, fine / coarse, estimate_noise_level(pyramid.gray), pyramid.gray.size
    )


def measure_frame_changes(frames: Sequence[FrameDescription]) -> FrameChanges:
    identity = get_identity_map(*frames[0].gray.shape)
    flows, residuals = [], []
    for previous, current in pairwise(frames):
        flows.append(compute_flow(current.gray, previous.gray, full_resolution=False))
        positions = identity + flows[-1]
        difference = cv2.absdiff(blur_box(current.rgb, 3), blur_box(sample_image(previous.rgb, positions), 3))
        residual = sum(cv2.mean(difference, is_in_view(positions, current.gray.shape).view(np.uint8))) / 3
        contrast = cv2.mean(cv2.absdiff(previous.gray, blur_box(previous.gray, 9)))[0]
        residuals.append(residual / (contrast + CONTRAST_OFFSET))
    return FrameChanges(np.array(flows), np.array([_compute_mean_length(flow) for flow in flows]), np.array(residuals))


def compute_appearance_components(
    frames: Sequence[FrameDescription], changes: FrameChanges, start: FrameDescription | None, is_steady: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the per-step components. `is_steady` is (N,): whether a step's command equals the previous step's."""
    sharpness, noise = np.array([(frame.sharpness, frame.noise_level) for frame in frames[1:]]).T
    limits = start.sharpness * START_SHARPNESS_RATIOS if start else (MIN_REFERENCE_SHARPNESS, math.inf)
    blur = np.log(np.clip(frames[0].sharpness, *limits) / sharpness)
    # In a smaller frame, more of the scene's texture is as fine as noise.
    max_noise = MAX_REFERENCE_NOISE * (WORKING_PIXELS / frames[0].pixel_count) ** (1 / 3)
    reference_noise = start.noise_level if start else min(frames[0].noise_level, max_noise)
    added_noise = np.sqrt(np.maximum(noise**2 - reference_noise**2, 0))
    accelerations = _compute_accelerations(changes) * is_steady
    return {
        "sharpness": score_loss(blur, *BLUR_LOSS) * score_loss(-blur, *OVERSHARPENING_LOSS),
        "noise": score_loss(added_noise, *NOISE_LOSS),
        "smoothness": score_loss(changes.residuals, *RESIDUAL_LOSS) * score_loss(accelerations, *ACCELERATION_LOSS),
        "retention": _compute_retention(frames, changes.flows),
    }


def score_start_image(first: FrameDescription, start: FrameDescription) -> float:
    """Return how well the first frame reproduces the start image, which has the same size."""
    structures = [cv2.subtract(frame.gray, blur_box(frame.gray, 9), dtype=cv2.CV_32F) for frame in (first, start)]
    distance = cv2.norm(structures[0], structures[1]) ** 2 / (
        sum(cv2.norm(image) ** 2 for image in structures) + first.gray.size
    )
    return max(0, 1 - distance) * _score_descriptors(first.descriptors, start.descriptors)


def score_loss(loss: np.ndarray | float, tolerance: float, half_loss: float) -> np.ndarray:
    """Return 1 up to `tolerance`, and beyond it a value that falls strictly, to 1/2 after a further `half_loss`."""
    return 1 / (1 + (np.maximum(loss - tolerance, 0) / half_loss) ** 1.5)


def _compute_band_amplitude(gray: np.ndarray) -> float:
    return math.sqrt(cv2.norm(gray, blur_box(gray, 3), cv2.NORM_L2SQR) / gray.size) + ENERGY_OFFSET


def _compute_mean_length(vectors: np.ndarray) -> float:
    return cv2.mean(cv2.magnitude(*cv2.split(vectors)))[0]


def _compute_accelerations(changes: FrameChanges) -> np.ndarray:
    """Return the (N,) change of the flow since the previous step, over the square root of the speed.

    The flow's error grows with the speed, but a ratio to the speed itself would saturate for a strong shake.
    """
    differences = [_compute_mean_length(after - before) for before, after in pairwise(changes.flows)]
    return np.append(0, differences / np.sqrt((changes.speeds[1:] + changes.speeds[:-1]) / 2 + MOTION_OFFSET))


def _compute_retention(frames: Sequence[FrameDescription], flows: np.ndarray) -> np.ndarray:
    """Carry the descriptors of each point from where it entered the view, and score each frame against them."""
    expected, scores = frames[0].descriptors, []
    identity = get_identity_map(*frames[0].gray.shape)
    for frame, flow in zip(frames[1:], flows, strict=True):
        # A transparent border keeps the frame's own descriptors at the pixels that have just entered the view.
        expected = cv2.remap(
            expected, identity + flow, None, cv2.INTER_LINEAR, frame.descriptors.copy(), cv2.BORDER_TRANSPARENT
        )
        scores.append(_score_descriptors(frame.descriptors, expected))
    return np.array(scores)


def _score_descriptors(actual: np.ndarray, expected: np.ndarray) -> float:
    actual, expected = (image[1::SEARCH_RADIUS, 1::SEARCH_RADIUS].copy() for image in (actual, expected))
    contrasts = [cv2.meanStdDev(image)[1][:3].mean() + CONTRAST_OFFSET for image in (expected, actual)]
    fade = math.log(contrasts[0] / contrasts[1])
    return float(score_loss(_compute_changed_fraction(actual, expected), *DRIFT_LOSS) * score_loss(fade, *FADE_LOSS))


def _compute_changed_fraction(actual: np.ndarray, expected: np.ndarray) -> float:
    """Return the soft fraction of pixels whose expected color or texture is missing from their neighborhood.

    The neighborhood allows for the drift of chained flow.
    """
    lowest, highest = cv2.erode(actual, _NEIGHBORS), cv2.dilate(actual, _NEIGHBORS)
    distances = np.abs(expected - np.clip(expected, lowest, highest))[..., :3] @ np.full(3, 1 / 3, np.float32)
    ratios = (highest[..., 3] + ENERGY_OFFSET) / (expected[..., 3] + ENERGY_OFFSET)
    return float(np.maximum(ramp(distances, *COLOR_DISTANCES), ramp(ratios, *TEXTURE_RATIOS)).mean())
