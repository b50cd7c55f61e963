"""Terrain geometry (WorldCompass T6): the mean of the direction, magnitude and shape scores of a height profile.

Lengths are in heights of the first camera above the ground.
"""

from typing import NamedTuple

import numpy as np
import scipy  # scipy.ndimage is imported lazily

from wmenv.cases import Terrain
from wmenv.errors import UnmeasurableError
from wmenv.evaluators import thresholds
from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.metrics.base import Measure, Metric
from wmenv.evaluators.subject_motion import integrate_steps

BIN_COUNT = 20
HEIGHT_SIGNS = {"up": 1, "mound": 1, "down": -1, "ditch": -1}


class HeightProfile(NamedTuple):
    """Height against horizontal distance: the origin, then the mean of each equal-distance bin."""

    distances: np.ndarray
    heights: np.ndarray

    @classmethod
    def from_positions(cls, positions: np.ndarray) -> "HeightProfile":
        """Bin (N, 3) right, forward and up positions by distance, so that speed and pauses have no effect."""
        # Smooth first, so that sway does not add distance.
        window_length = len(positions) // BIN_COUNT | 1
        smoothed = scipy.ndimage.uniform_filter1d(positions[:, :2], window_length, axis=0, mode="nearest")
        arc_lengths = np.append(0, np.linalg.norm(np.diff(smoothed, axis=0), axis=1).cumsum())
        bin_indices = np.rint(BIN_COUNT * arc_lengths / max(arc_lengths[-1], 1e-9)).astype(int)
        counts = np.bincount(bin_indices)
        distances, heights = (
            np.bincount(bin_indices, values)[counts > 0] / counts[counts > 0]
            for values in (arc_lengths, positions[:, 2])
        )
        return cls(np.append(0, distances), np.append(0, heights - positions[0, 2]))

    @property
    def level_tolerances(self) -> np.ndarray:
        """At each distance, the largest height change that counts as level."""
        return thresholds.LEVEL_HEIGHT_TOLERANCE + thresholds.LEVEL_SLOPE_TOLERANCE * self.distances


class TerrainScores(NamedTuple):
    direction: float
    magnitude: float
    shape: float
    height_change: float
    """The net change, or the peak excursion. Positive is up."""


def compute_terrain_scores(profile: HeightProfile, terrain: Terrain) -> TerrainScores:
    if terrain.kind == "bridge":
        return _compute_bridge_scores(profile)
    sign = HEIGHT_SIGNS.get(terrain.kind) or HEIGHT_SIGNS.get(terrain.direction or "") or np.sign(profile.heights[-1])
    heights, returns_to_level = sign * profile.heights, terrain.kind in HEIGHT_SIGNS
    peak = int(heights.argmax()) if returns_to_level else len(heights) - 1
    change, tolerance = float(heights[peak]), float(profile.level_tolerances[peak])
    if terrain.height:
        tolerance = float(np.clip(terrain.height / 2, thresholds.LEVEL_HEIGHT_TOLERANCE, tolerance))
    if change <= tolerance or change < -heights.min():
        return TerrainScores(0.0, 0.0, 0.0, float(profile.heights[np.abs(heights).argmax()]))
    if terrain.height:
        magnitude = _ramp_down(abs(np.log(change / terrain.height)), *np.log(thresholds.HEIGHT_RATIOS))
    else:
        magnitude = min(1.0, change / thresholds.MIN_FEATURE_HEIGHT)
    height_steps = np.diff(heights)
    clipped_steps = np.sign(height_steps) * np.minimum(
        np.abs(height_steps), thresholds.MAX_SLOPE * np.diff(profile.distances) + thresholds.LEVEL_HEIGHT_TOLERANCE
    )
    expected_variation = (
        2 * min(clipped_steps[:peak].sum(), -clipped_steps[peak:].sum()) if returns_to_level else clipped_steps.sum()
    )
    return TerrainScores(
        1.0,
        magnitude,
        _ramp_down(1 - expected_variation / np.abs(height_steps).sum(), *thresholds.EXCESS_VARIATION_RANGE),
        sign * change,
    )


def _compute_bridge_scores(profile: HeightProfile) -> TerrainScores:
    """Score a level profile: the final height, the largest deviation, and the sag or arch."""
    heights, tolerance = profile.heights, profile.level_tolerances
    max_deviation = np.abs(heights - heights[-1] * profile.distances / max(profile.distances[-1], 1e-9)).max()
    return TerrainScores(
        direction=float(abs(heights[-1]) <= tolerance[-1]),
        magnitude=_ramp_down((np.abs(heights) / tolerance).max(), 1, 2),
        shape=_ramp_down(max_deviation / thresholds.LEVEL_HEIGHT_TOLERANCE, 1, 3),
        height_change=float(heights[np.abs(heights).argmax()]),
    )


def _ramp_down(value: float, one_at: float, zero_at: float) -> float:
    return float(np.interp(value, [one_at, zero_at], [1, 0]))


def compute_height_profile(evidence: Evidence) -> HeightProfile:
    """Return the profile of the subject, or of the camera if there is none."""
    ground = evidence.ground_plane
    if ground.camera_height is None:
        raise UnmeasurableError("no ground plane could be estimated, so height has no reference")
    positions = (
        integrate_steps(evidence.subject_motion.steps)
        if evidence.command.subject
        else evidence.made.poses[:, :3, 3] @ ground.axes.T
    )
    return HeightProfile.from_positions(positions / ground.camera_height)


def compute_terrain_geometry(evidence: Evidence) -> Measure:
    profile, terrain = compute_height_profile(evidence), evidence.command.terrain
    assert terrain is not None
    if profile.distances[-1] < thresholds.MIN_CROSSING_DISTANCE:
        return Measure(0.0, note="the horizontal distance is too short to cross a terrain feature")
    direction, magnitude, shape, change = compute_terrain_scores(profile, terrain)
    note = f"direction {direction:.2f}, magnitude {magnitude:.2f}, shape {shape:.2f}; {change:+.2f} camera heights"
    if not evidence.ground_plane.is_observed:
        note += "; no level ground is visible, so the initial motion is assumed level"
    return Measure((direction + magnitude + shape) / 3, note=note)


def _get_missing_requirement(command: Command) -> str | None:
    if command.terrain is None:
        return "needs a terrain"
    return "a wall has no height profile" if command.terrain.kind == "wall" else None


TERRAIN_GEOMETRY = Metric(
    compute_terrain_geometry,
    MOTION_EXTRACTORS,
    get_missing_requirement=_get_missing_requirement,
    label="Terrain geometry",
    category="interaction",
    description="Whether the height of the viewer or subject follows the terrain.",
)
