"""Finds keyframes that return to an earlier view, and aligns them with it."""

from collections.abc import Iterator

import cv2
import numpy as np

from wmenv.evaluators.camera_motion import CameraMotion
from wmenv.evaluators.perception.dense_flow import get_identity_map
from wmenv.evaluators.world.anchors import (
    compute_log_scale,
    make_anchor_map,
    propagate_anchors,
    sample_appearance,
    sample_luma,
)
from wmenv.evaluators.world.correspondence import apply_homography, refine_positions
from wmenv.evaluators.world.findings import FrameFinding, make_error_map, select_main_defect
from wmenv.evaluators.world.images import blur_gaussian, compare_patches, compute_weighted_mean, erode_mask, ramp
from wmenv.evaluators.world.keyframes import KeyframeSequence
from wmenv.evaluators.world.photometry import measure_photometric_change, score_photometric_change

# Pose distances in apparent radians. A small translation keeps parallax and occlusion small.
MAX_TRANSLATION, MAX_ROTATION = 0.15, np.radians(25)
MIN_EXCURSION = np.radians(15)  # how much farther the camera must have been in between
MAX_POSE_DRIFT = np.radians(60)
MAX_REVISITS = 5
CONFIDENT_VALUE = 0.9
MATCH_FRACTIONS = 0.3, 0.92  # of the texture, for the lowest score and for 1
MIN_STRUCTURE_FACTOR = 0.3  # An error in our pose can also cause a mismatch.
FULL_WEIGHT_TEXTURE = 0.05
SEARCH_SHRINK = 4


def measure_revisits(sequence: KeyframeSequence, levels: np.ndarray) -> Iterator[FrameFinding]:
    """Yield a finding for up to MAX_REVISITS keyframes whose pose is near one that the camera had left."""
    keyframes, camera = sequence.keyframes, sequence.camera
    motion = CameraMotion(camera.poses, camera.scene_depths)
    translations, rotations = motion.compute_distances(sequence.frame_indices, sequence.frame_indices)
    distances = np.triu(np.hypot(translations, rotations), 1)
    has_returned = np.triu(np.maximum.accumulate(distances, axis=1) - distances > MIN_EXCURSION, 1)
    is_near = has_returned & (translations < MAX_TRANSLATION) & (rotations < MAX_ROTATION)
    targets = np.flatnonzero(is_near.any(axis=0))
    samples = np.linspace(len(targets) - 1, 0, min(len(targets), MAX_REVISITS)).round().astype(int)
    for target in targets[samples[::-1]].tolist():
        source = int(np.where(is_near[:, target], distances[:, target], np.inf).argmin())
        guess = apply_homography(
            sequence.get_plane_homography(keyframes[target], keyframes[source]), get_identity_map(*sequence.shape)
        )
        best = _compare_views(sequence, levels, target, source, guess)
        if best.value < CONFIDENT_VALUE:  # The cause may be drift in our estimate, so search by appearance too.
            candidates = np.flatnonzero(has_returned[:, target] & (distances[:, target] < MAX_POSE_DRIFT))
            searched = _compare_views(sequence, levels, target, *_search_views(sequence, target, candidates))
            best = max(best, searched, key=lambda finding: finding.value)
        yield best


def _search_views(sequence: KeyframeSequence, target: int, candidates: np.ndarray) -> tuple[int, np.ndarray]:
    """Return the candidate keyframe that best contains the center of `target`, and the position map into it."""

    def shrink_keyframe(index: int) -> np.ndarray:
        gray = sequence.keyframes[index].gray.astype(np.float32)
        small = cv2.resize(gray, None, fx=1 / SEARCH_SHRINK, fy=1 / SEARCH_SHRINK, interpolation=cv2.INTER_AREA)
        return blur_gaussian(small, 0.7) - blur_gaussian(small, 3)

    current = shrink_keyframe(target)
    top, left = current.shape[0] // 6, current.shape[1] // 6
    template = current[top : current.shape[0] - top, left : current.shape[1] - left]
    peaks = [cv2.minMaxLoc(cv2.matchTemplate(shrink_keyframe(i), template, cv2.TM_CCOEFF_NORMED)) for i in candidates]
    best = int(np.argmax([peak[1] for peak in peaks]))
    shift = SEARCH_SHRINK * (np.array(peaks[best][3]) - (left, top))
    return int(candidates[best]), get_identity_map(*sequence.shape) + shift.astype(np.float32)


def _compare_views(
    sequence: KeyframeSequence,
    levels: np.ndarray,
    target: int,
    source: int,
    guess: np.ndarray,
) -> FrameFinding:
    keyframes = sequence.keyframes
    matches = refine_positions(keyframes[target].gray, keyframes[source].gray, guess)
    anchors = propagate_anchors(make_anchor_map(sequence.shape, source), matches, compute_log_scale(guess), target)
    appearance = sample_appearance(anchors, levels, target)
    patches, in_view = compare_patches(*sample_luma(anchors, levels, target)), erode_mask(matches.in_view, 5)
    match = compute_weighted_mean(patches.match, patches.texture * in_view)
    structure = float(np.interp(match, MATCH_FRACTIONS, [MIN_STRUCTURE_FACTOR, 1]))
    speed = max(keyframes[target].speed, keyframes[source].speed)
    photometric, predicate = score_photometric_change(measure_photometric_change(appearance, in_view), speed, 0)
    reference = keyframes[source].frame_index
    factors = {
        f"the camera is back at the view of frame {reference}, but {{region}} has changed": structure,
        f"the camera is back at the view of frame {reference}, but the scene {predicate}": photometric,
    }
    # After a plain view has interrupted tracking, the pose does not show that this is a revisit.
    is_certain = sequence.is_tracked_between(keyframes[target], keyframes[source]) or match > MATCH_FRACTIONS[1] / 2
    return FrameFinding(
        keyframes[target].frame_index,
        structure * photometric,
        is_certain * float(ramp((patches.texture * in_view).mean(), 0, FULL_WEIGHT_TEXTURE)),
        make_error_map(1 - photometric * (1 - patches.texture * (1 - patches.match)), in_view),
        select_main_defect(factors),
    )
