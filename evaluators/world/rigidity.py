"""Measures whether image motion is that of a rigid scene: dense matches must lie on their epipolar rays."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy import float32

from wmenv.evaluators.perception.dense_flow import get_identity_map
from wmenv.evaluators.world.correspondence import Correspondence
from wmenv.evaluators.world.findings import FrameFinding, make_error_map
from wmenv.evaluators.world.images import compute_corner_strength, compute_weighted_mean, erode_mask, ramp
from wmenv.evaluators.world.keyframes import KEYFRAME_STEP, Keyframe, KeyframeSequence
from wmenv.simd import jit_kernel

MIN_BASELINE, MAX_CHAIN_LENGTH = 0.7 * KEYFRAME_STEP, 3
MAX_INVERSE_DEPTH = 8.0  # relative to the median
HALF_WEIGHT_CORNER_STRENGTH = 2.0
SAMPLE_STRIDE, MIN_SAMPLES = 5, 20
# Rigid fractions that score 0 and 1. The rest may be occlusion, matching error and objects that move by themselves.
DENSE_FRACTIONS, TRACK_FRACTIONS = (0.15, 0.75), (0.3, 0.77)
FULL_WEIGHT_TEXTURE = 0.1
ROLLING_SHUTTER_SPEED = 6.0  # pixels per frame. Faster motion skews a real camera's image in proportion.


def measure_rigidity(sequence: KeyframeSequence, steps: Sequence[Correspondence]) -> Iterator[FrameFinding]:
    """Yield a finding for each keyframe after the first. `steps[i]` maps keyframe i + 1 to keyframe i."""
    keyframes = sequence.keyframes
    for index, target in enumerate(keyframes[1:], 1):
        source_index, matches = index - 1, steps[index - 1]
        # Chain steps, so that a slow video is measured over the same baseline as a fast one.
        while source_index > max(0, index - MAX_CHAIN_LENGTH) and (
            target.travel - keyframes[source_index].travel < MIN_BASELINE
        ):
            source_index -= 1
            matches = matches.chain(steps[source_index])
        source = keyframes[source_index]
        if not sequence.is_tracked_between(target, source):
            continue  # There is no camera to test against. Persistence judges these steps.
        strength = compute_corner_strength(target.gray) ** 2
        weights = erode_mask(matches.in_view, 5) * strength / (strength + HALF_WEIGHT_CORNER_STRENGTH**2)
        pose = sequence.get_relative_pose(target, source)
        inliers = _to_inliers(_compute_ray_distances(matches.positions, pose, sequence.camera_matrix))
        fraction = compute_weighted_mean(inliers, weights)
        if fraction < DENSE_FRACTIONS[1] and (distances := _refit_epipolar_geometry(matches, weights)) is not None:
            refitted = _to_inliers(distances)
            if (refitted_fraction := compute_weighted_mean(refitted, weights)) > fraction:
                inliers, fraction = refitted, refitted_fraction
        track_fraction = _measure_track_rigidity(sequence, keyframes[max(0, min(source_index, index - 2)) : index + 1])
        yield FrameFinding(
            target.frame_index,
            float(ramp(fraction, *DENSE_FRACTIONS) * ramp(track_fraction, *TRACK_FRACTIONS)),
            float(ramp(weights.mean(), 0, FULL_WEIGHT_TEXTURE)),
            make_error_map(weights * (1 - inliers), weights > 0.25),
            "{region} deforms instead of moving as a rigid scene",
        )


def _measure_track_rigidity(sequence: KeyframeSequence, keyframes: Sequence[Keyframe]) -> float:
    """Return the fraction of the tracks through all `keyframes` that one depth explains; 1 if there are too few.

    Two views cannot tell a motion along the epipolar lines from depth, but three can.
    """
    points = sequence.get_track_positions(keyframes)
    if points.shape[1] < MIN_SAMPLES:
        return 1.0
    focal, center = sequence.camera_matrix[0, 0], sequence.camera_matrix[:2, 2]
    rays = (points - center) / focal
    poses = np.array([sequence.get_relative_pose(keyframes[-1], source) for source in keyframes[:-1]])
    rotated = np.einsum("vij,mj->vmi", poses[:, :3, :3], np.pad(rays[-1], ((0, 0), (0, 1)), constant_values=1))
    translations, rays = poses[:, None, :3, 3], rays[:-1]
    directions = translations[..., :2] - rays * translations[..., 2:]
    offsets = rays * rotated[..., 2:] - rotated[..., :2]
    inverse_depths = (directions * offsets).sum(axis=(0, 2)) / ((directions**2).sum(axis=(0, 2)) + 1e-12)
    projected = rotated + translations * inverse_depths.clip(0, MAX_INVERSE_DEPTH)[:, None]
    errors = np.linalg.norm(projected[..., :2] / projected[..., 2:].clip(0.02) - rays, axis=2).max(axis=0)
    speed = max(keyframe.speed for keyframe in keyframes)
    return float(_to_inliers(focal * errors / max(1, speed / ROLLING_SHUTTER_SPEED)).mean())


def _to_inliers(distances: np.ndarray) -> np.ndarray:
    return cv2.exp(-0.5 * distances * distances)


def _refit_epipolar_geometry(matches: Correspondence, weights: np.ndarray) -> np.ndarray | None:
    """Return the (H, W) distances from the lines of a fitted fundamental matrix, which is free of our pose error."""
    pixels, sparse = get_identity_map(*weights.shape), np.s_[::SAMPLE_STRIDE, ::SAMPLE_STRIDE]
    selected = weights[sparse] > 0.4
    if selected.sum() < MIN_SAMPLES:
        return None
    matrix, _ = cv2.findFundamentalMat(
        pixels[sparse][selected], matches.positions[sparse][selected], cv2.FM_RANSAC, 0.7, 0.99, 100
    )
    if matrix is None:
        return None
    a, b, c = cv2.split(cv2.transform(pixels, matrix))
    return np.abs(a * matches.positions[..., 0] + b * matches.positions[..., 1] + c) / (cv2.magnitude(a, b) + 1e-12)


def _compute_ray_distances(positions: np.ndarray, pose: np.ndarray, camera_matrix: np.ndarray) -> np.ndarray:
    """Return each match's distance in pixels from its reprojection at the best admissible inverse depth."""
    distances = np.empty(positions.shape[:2], float32)
    transform = tuple(map(tuple, pose[:3].astype(float32)))
    intrinsics = tuple(camera_matrix[[0, 0, 1], [0, 2, 2]].astype(float32))
    _fill_ray_distances(positions.reshape(len(positions), -1), transform, intrinsics, distances)
    return distances


@jit_kernel
def _fill_ray_distances(positions: np.ndarray, transform: tuple, intrinsics: tuple, distances: np.ndarray) -> None:
    """`positions` is (H, 2 * W), and `transform` holds the three rows of the pose."""
    (height, width), (row_x, row_y, row_z) = distances.shape, transform
    focal, center_x, center_y = intrinsics
    for row in range(height):
        for column in range(width):
            u, v = (float32(np.int32(column)) - center_x) / focal, (float32(row) - center_y) / focal
            match_u = (positions[row, 2 * column] - center_x) / focal
            match_v = (positions[row, 2 * column + 1] - center_y) / focal
            x = row_x[0] * u + row_x[1] * v + row_x[2]
            y = row_y[0] * u + row_y[1] * v + row_y[2]
            z = row_z[0] * u + row_z[1] * v + row_z[2]
            ray_u, ray_v = row_x[3] - match_u * row_z[3], row_y[3] - match_v * row_z[3]
            squared_length = ray_u * ray_u + ray_v * ray_v + float32(1e-12)
            inverse_depth = (ray_u * (match_u * z - x) + ray_v * (match_v * z - y)) / squared_length
            inverse_depth = min(max(inverse_depth, float32(0)), float32(MAX_INVERSE_DEPTH))
            depth = max(z + inverse_depth * row_z[3], float32(0.02))
            error_u = (x + inverse_depth * row_x[3]) / depth - match_u
            error_v = (y + inverse_depth * row_y[3]) / depth - match_v
            distances[row, column] = focal * np.sqrt(error_u * error_u + error_v * error_v)
