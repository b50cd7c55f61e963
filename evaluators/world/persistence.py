"""Measures whether content that stays in view stays the same, by comparing each pixel with its anchor.

A pixel that matches neither the previous keyframe nor its anchor starts again with a new anchor. So an occlusion or a
moving object costs once, and only content that was followed all the way is compared over the long baseline.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from wmenv.evaluators.perception.dense_flow import compute_flow, get_identity_map
from wmenv.evaluators.world.anchors import (
    KEYFRAME,
    LOG_SCALE,
    compute_log_scale,
    make_anchor_map,
    propagate_anchors,
    sample_appearance,
    sample_luma,
    smooth_anchors,
)
from wmenv.evaluators.world.correspondence import Correspondence
from wmenv.evaluators.world.findings import FrameFinding, make_error_map, select_main_defect
from wmenv.evaluators.world.images import (
    PatchMatch,
    blur_gaussian,
    compare_patches,
    compute_weighted_mean,
    erode_mask,
    is_in_view,
    ramp,
)
from wmenv.evaluators.world.keyframes import KeyframeSequence
from wmenv.evaluators.world.photometry import compute_gain, measure_photometric_change, score_photometric_change

MAX_LOG_SCALE = 1.15  # Beyond a change of scale of about 2.2, two views show different detail.
MIN_FOLLOWED_MATCH = 1 / 3
# Fractions of matching texture that score lowest and 1, against the previous keyframe and against the anchors.
RECENT_FRACTIONS, ANCHORED_FRACTIONS = (0.2, 0.8), (0.35, 0.95)
ERASED_FRACTIONS = 0.4, 0.15  # of the texture that turned blank, or came from blank, in one step
MIN_FACTOR = 0.1
# While feature tracking holds, a sudden change is usually a near object that passes. It scores at least this.
OCCLUSION_FLOOR = 0.6
FULL_WEIGHT_TEXTURE = 0.05
# Tracking is lost without fault in a view with less texture than the first of these, such as the sky.
TRACKABLE_TEXTURES = 0.1, 0.3


class _KeyframeComparison(NamedTuple):
    keyframe_index: int
    recent: PatchMatch
    """Against the previous keyframe."""
    anchored: PatchMatch
    followed: np.ndarray
    """(H, W) the better of the two matches."""
    in_view: np.ndarray
    """(H, W) 1 or 0."""
    anchors: np.ndarray
    appearance: np.ndarray
    flicker: float


def measure_persistence(
    sequence: KeyframeSequence, steps: Sequence[Correspondence], levels: np.ndarray
) -> Iterator[FrameFinding]:
    """Yield a finding for each keyframe after the first. `levels` is from `compute_appearance_levels`."""
    anchors = previous = make_anchor_map(sequence.shape, 0)
    for index, step in enumerate(steps, 1):
        log_scale, in_view = compute_log_scale(step.positions), erode_mask(step.in_view, 5).astype(np.float32)
        lumas = sample_luma(propagate_anchors(previous, step, log_scale, index), levels, index)
        anchors = smooth_anchors(propagate_anchors(anchors, step, log_scale, index))
        anchors = _realign_anchors(anchors, step, levels, index)
        appearance = sample_appearance(anchors, levels, index)
        recent, anchored = compare_patches(*lumas), compare_patches(*sample_luma(anchors, levels, index))
        followed = np.maximum(recent.match, anchored.match)
        flicker = math.log(compute_gain(*(compute_weighted_mean(luma, in_view) for luma in lumas)))
        yield _score_comparison(
            sequence, _KeyframeComparison(index, recent, anchored, followed, in_view, anchors, appearance, flicker)
        )
        previous = make_anchor_map(sequence.shape, index)
        is_kept = (followed > MIN_FOLLOWED_MATCH) & (np.abs(anchors[..., LOG_SCALE]) < MAX_LOG_SCALE)
        cv2.copyTo(previous, (~erode_mask(is_kept, 3)).view(np.uint8), anchors)


def _realign_anchors(anchors: np.ndarray, step: Correspondence, levels: np.ndarray, index: int) -> np.ndarray:
    """Remove the drift of chained flow, by a smooth flow from keyframe `index` directly to its anchors."""
    current, reference = sample_luma(anchors, levels, index).astype(np.uint8)
    identity = get_identity_map(*current.shape)
    positions = identity + blur_gaussian(compute_flow(current, reference), 2)
    cv2.copyTo(identity, (~is_in_view(positions, current.shape)).view(np.uint8), positions)
    return propagate_anchors(
        anchors, Correspondence(positions, step.in_view), np.zeros(current.shape, np.float32), index
    )


def _score_comparison(sequence: KeyframeSequence, comparison: _KeyframeComparison) -> FrameFinding:
    index, recent, anchored, followed, in_view, anchors, appearance, flicker = comparison
    target, source = sequence.keyframes[index], sequence.keyframes[index - 1]
    anchor_frames = sequence.frame_indices.astype(np.float32).take(anchors[..., KEYFRAME].astype(np.intp))
    weights = in_view * (1 - anchor_frames / target.frame_index) * ramp(followed, 0, 2 / 3)
    recent_weights, anchored_weights = recent.texture * in_view, anchored.texture * weights
    recent_fraction = compute_weighted_mean(recent.match, recent_weights, 1)
    anchored_fraction = compute_weighted_mean(anchored.match, anchored_weights, 1)
    photometric, predicate = score_photometric_change(
        measure_photometric_change(appearance, weights)._replace(flicker=flicker, noise=target.added_noise),
        target.speed,
        compute_weighted_mean(np.abs(anchors[..., LOG_SCALE]), anchored_weights),
    )
    is_tracked = sequence.is_tracked_between(target, source)
    reference = int(np.where(in_view > 0, anchor_frames, np.float32(source.frame_index)).min())
    erased = ramp(compute_weighted_mean(recent.is_erased, recent_weights), *ERASED_FRACTIONS)
    factors = {
        f"{{region}} is suddenly different from frame {source.frame_index}": np.interp(
            recent_fraction, RECENT_FRACTIONS, [OCCLUSION_FLOOR * is_tracked, 1]
        ),
        "{region} turns blank, or appears from nothing": MIN_FACTOR + (1 - MIN_FACTOR) * erased,
        # Where much of the view moves by itself or is occluded, a mismatch is weaker evidence of drift.
        f"{{region}} no longer matches what was seen at frame {reference}": (
            1 - (1 - MIN_FACTOR) * recent_fraction**2 * (1 - ramp(anchored_fraction, *ANCHORED_FRACTIONS))
        ),
        f"the scene {predicate} than at frame {reference}": photometric,
    }
    if is_tracked:
        weight = ramp(recent_weights.mean(), 0, FULL_WEIGHT_TEXTURE)
    else:
        weight = ramp(compare_patches(*[source.gray.astype(np.float32)] * 2).texture.mean(), *TRACKABLE_TEXTURES)
    error = 1 - photometric * (1 - anchored.texture * (1 - anchored.match))
    return FrameFinding(
        target.frame_index,
        float(math.prod(factors.values())),
        float(weight),
        make_error_map(error, in_view > 0),
        select_main_defect(factors),
    )
