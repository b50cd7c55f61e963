"""Finds screen-fixed overlays, such as key icons and a first-person hand, which are not part of the world."""

from collections.abc import Sequence

import cv2
import numpy as np

from wmenv.evaluators.perception.dense_flow import get_identity_map
from wmenv.evaluators.world.correspondence import Correspondence
from wmenv.evaluators.world.images import blur_box, ramp, sample_mask
from wmenv.evaluators.world.keyframes import Keyframe

MAX_SAMPLED_KEYFRAMES = 16
MIN_COHERENCE = 0.6  # the fraction of a pixel's gradient energy that is constant over time
NOISE_ENERGY = 250.0  # squared Sobel response of two gray levels per pixel
# The smaller eigenvalue's share of the constant gradients. A horizon stays in position during a pan, but is straight.
MIN_ISOTROPY = 0.1
# The scene around an overlay must travel this far, in pixels; otherwise it is a distant or static part of the scene.
SURROUNDING_TRAVELS = 10.0, 30.0
TRAVEL_STRIDE, TRAVEL_WINDOW = 8, 7  # pixels; strides
DILATION_SIZE = 9  # pixels
MAX_AREA_FRACTION = 0.1  # before dilation, so that a large static pattern cannot hide the world from measurement


def exclude_overlays(keyframes: Sequence[Keyframe], steps: Sequence[Correspondence]) -> list[Correspondence]:
    """Return `steps` in which a pixel is out of view if an overlay covers it in either keyframe."""
    is_visible = ~detect_overlays(keyframes, steps)
    return [
        step._replace(in_view=step.in_view & is_visible & sample_mask(is_visible, step.positions)) for step in steps
    ]


def detect_overlays(keyframes: Sequence[Keyframe], steps: Sequence[Correspondence]) -> np.ndarray:
    """Return the (H, W) mask of the corners that stay in position while the scene around them moves."""
    sampled = keyframes[:: -(-len(keyframes) // MAX_SAMPLED_KEYFRAMES)]
    gradients = np.array([cv2.spatialGradient(keyframe.gray) for keyframe in sampled], np.float32)
    x, y = gradients.mean(axis=0)
    energy = np.einsum("kahw,kahw->hw", gradients, gradients) / len(sampled)
    coherence = blur_box(x * x + y * y, 5) / (blur_box(energy, 5) + NOISE_ENERGY)
    xx, xy, yy = (blur_box(product, 11) for product in (x * x, x * y, y * y))
    isotropy = 0.5 - cv2.magnitude(xx - yy, 2 * xy) / (2 * (xx + yy) + 1e-3)
    evidence = coherence * ramp(isotropy, 0, MIN_ISOTROPY) * ramp(_compute_travel(steps), *SURROUNDING_TRAVELS)
    mask = evidence > max(MIN_COHERENCE, float(np.quantile(evidence[::2, ::2], 1 - MAX_AREA_FRACTION)))
    return cv2.dilate(mask.view(np.uint8), np.ones((DILATION_SIZE, DILATION_SIZE), np.uint8)).view(bool)


def _compute_travel(steps: Sequence[Correspondence]) -> np.ndarray:
    """Return the (H, W) total image motion in pixels, averaged over each pixel's surroundings."""
    shape, sparse = steps[0].in_view.shape, np.s_[::TRAVEL_STRIDE, ::TRAVEL_STRIDE]
    flows = np.array([step.positions[sparse] for step in steps]) - get_identity_map(*shape)[sparse]
    travel = np.minimum(np.linalg.norm(flows, axis=-1), SURROUNDING_TRAVELS[1]).sum(axis=0)
    return cv2.resize(blur_box(travel, TRAVEL_WINDOW), shape[::-1])
