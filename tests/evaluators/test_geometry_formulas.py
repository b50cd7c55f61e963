import numpy as np
import pytest

from wmenv import Program
from wmenv.cases import Terrain
from wmenv.evaluators.metrics.subject_control import compute_segment_error
from wmenv.evaluators.metrics.terrain_geometry import HeightProfile, compute_terrain_scores
from wmenv.evaluators.subject_motion import compute_commanded_ground_steps

TIME = np.linspace(0, 1, 101)
FORWARD = np.outer(TIME, [0, 1])
RAMP = np.interp(TIME, [0.3, 0.7], [0, 0.4])
BUMP = np.interp(TIME, [0.3, 0.5, 0.7], [0, 0.4, 0])
UP = Terrain(kind="slope", direction="up", height=0.4)


def compute_subject_score(track):
    return 100 * max(0, 1 - compute_segment_error(track, FORWARD) / 0.5)


def compute_components(heights, terrain, distances=4 * TIME):
    return compute_terrain_scores(
        HeightProfile.from_positions(np.column_stack([0 * TIME, distances, heights])), terrain
    )[:3]


@pytest.mark.parametrize("track", [0 * FORWARD, 0.004 * FORWARD, -FORWARD, FORWARD[:, ::-1]])
def test_subject_score_is_0_for_negligible_or_wrong_motion(track):
    assert compute_subject_score(track) == 0


@pytest.mark.parametrize("scale", [0.01, 1, 300])
@pytest.mark.parametrize("degrees", [0, 10, 30, -45, 80])
def test_subject_score_is_1_minus_sine_at_any_scale_and_offset(degrees, scale):
    angle = np.radians(degrees)
    track = 7 + scale * np.outer(TIME, [np.sin(angle), np.cos(angle)])
    assert compute_subject_score(track) == pytest.approx(100 * (1 - abs(np.sin(angle))), abs=1e-4)


def test_segment_error_minimizes_mean_distance_not_squared_error():
    track = FORWARD.copy()
    track[40:45, 0] = 2

    def compute_error(scale):
        return np.linalg.norm(scale * track - FORWARD, axis=1).mean()

    assert compute_segment_error(track, FORWARD) == pytest.approx(
        min(map(compute_error, np.linspace(0, 3, 3001))), abs=1e-6
    )
    assert compute_segment_error(track, FORWARD) < compute_error((track * FORWARD).sum() / (track * track).sum()) - 1e-3


def test_commanded_ground_steps_rotate_only_with_pan():
    directions = np.sign(compute_commanded_ground_steps(Program.parse("D:1 W:1 →:120 W:1")).round(6))
    assert directions[[0, 1, 2, -1]].tolist() == [[1, 0], [0, 1], [0, 0], [1, 0]]


@pytest.mark.parametrize(
    ("heights", "terrain", "expected"),
    [
        (RAMP, UP, (1, 1, 1)),
        (-RAMP, UP, (0, 0, 0)),
        (0 * RAMP, UP, (0, 0, 0)),
        (0.06 * TIME, UP, (0, 0, 0)),  # equivalent to a 1° error in the gravity direction
        (BUMP, UP, (0, 0, 0)),
        (4 * RAMP, UP, (1, 0, 1)),
        (RAMP / 2, UP, (1, 0.5, 1)),
        (RAMP + 0.4 * np.sin(10 * np.pi * TIME) * (TIME < 0.8), UP, (1, 1, 0)),
        (-RAMP, Terrain(kind="stairs"), (1, 1, 1)),
        (BUMP, Terrain(kind="mound", height=0.4), (1, 1, 1)),
        (BUMP, Terrain(kind="ditch", height=0.4), (0, 0, 0)),
        (-BUMP, Terrain(kind="ditch"), (1, 1, 1)),
        (-BUMP / 4, Terrain(kind="ditch"), (1, 0.6, 1)),
        (-RAMP, Terrain(kind="ditch", height=0.4), (1, 1, 0)),
        (0 * RAMP, Terrain(kind="bridge"), (1, 1, 1)),
        (-BUMP, Terrain(kind="bridge"), (1, 0, 0)),
        (-RAMP, Terrain(kind="bridge"), (0, 0, 0.2)),
    ],
)
def test_terrain_scores_match_expected_components(heights, terrain, expected):
    assert compute_components(heights, terrain) == pytest.approx(expected, abs=0.21 if expected[2] == 0.2 else 0.05)


def test_terrain_scores_are_invariant_to_speed():
    distances = 4 * np.minimum(1.5 * TIME, 1) ** 2
    assert compute_components(np.interp(distances, 4 * TIME, RAMP), UP, distances) == (1, 1, 1)
