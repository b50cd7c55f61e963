import cv2
import numpy as np
import pytest

from wmenv.worlds.sim import PushIn, describe

TINY_SIZE = (16, 12)
SEEDS = range(3)


def compute_ground_axes(up):
    """Return the right and forward unit vectors in the ground plane."""
    return np.array([1.0, 0, 0]), np.cross(up, [1.0, 0, 0])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("keys", "right", "forward"), [("W", 0, 1), ("S", 0, -1), ("A", -1, 0), ("D", 1, 0)])
def test_subject_moves_120_steps_unobstructed_and_camera_follows(run_sim, seed, keys, right, forward):
    truth = run_sim(f"subject:{seed}", f"{keys}:4", size=TINY_SIZE, speed=30).truth
    rightwards, forwards = compute_ground_axes(truth["up"])
    walked = truth["subject"] - truth["subject"][0]
    assert walked[-1] == pytest.approx(3 * (right * rightwards + forward * forwards), abs=1e-5)
    assert truth["poses"][:, :3, 3] == pytest.approx(walked, abs=1e-5)
    assert not truth["inside"].any()


def test_yaw_orbits_subject_and_rotates_forward_axis(run_sim):
    truth = run_sim("subject:0", "→:1 W:1", size=TINY_SIZE, speed=120).truth
    poses, feet = truth["poses"], truth["subject"]
    feet_in_camera = np.einsum("nij,ni->nj", poses[:, :3, :3], feet - poses[:, :3, 3])
    assert feet_in_camera == pytest.approx(np.tile(feet[0], (3, 1)), abs=1e-5)
    assert feet[1:] - feet[0] == pytest.approx(np.array([(0, 0, 0), (3, 0, 0)]), abs=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_described_box_matches_rendered_subject(run_sim, seed):
    rollout = run_sim(f"subject:{seed}", size=(416, 240))
    (fx, fy, cx, cy), truth = rollout.intrinsics, rollout.truth
    box = np.array(describe(f"subject:{seed}").subject_box) * (fx, fy, fx, fy) + (cx, cy, cx, cy)
    rows, columns = np.mgrid[:240, :416] + 0.5
    rays = np.dstack([(columns - cx) / fx, (rows - cy) / fy, np.ones_like(rows)])
    from_feet = rays * np.minimum(rollout.model.depth(), 99)[..., None] - truth["subject"][0]
    is_subject = (from_feet @ truth["up"] > 0.01) & (np.linalg.norm(from_feet, axis=-1) < 1.6)
    left, top, width, height = cv2.boundingRect(is_subject.astype(np.uint8))
    assert box == pytest.approx([left, top, left + width, top + height], abs=2.5)
    assert truth["subject_box"][0] == pytest.approx(box, abs=0.01)


def test_subjects_vary_within_documented_size_range():
    facts = [describe(f"subject:{seed}") for seed in range(30)]
    heights = np.array([fact.subject_box[3] - fact.subject_box[1] for fact in facts])
    assert {fact.subject for fact in facts} == {"person", "robot", "dog"}
    assert (heights * 0.946 < 0.45).all()
    assert (heights * 0.71 > 0.25).all()


def test_subject_faces_travel_direction_animates_and_stops(run_sim):
    rollout = run_sim("subject:2", "D:14 none:30", size=(96, 56))
    widths = rollout.truth["subject_box"][:, 2] - rollout.truth["subject_box"][:, 0]
    assert widths[8] > 2 * widths[0]
    assert np.ptp(rollout.truth["subject_box"][8:15, 1]) > 0.02
    assert cv2.absdiff(rollout.frames[14], rollout.frames[20]).max() > 30
    assert cv2.absdiff(rollout.frames[-1], rollout.frames[-2]).mean() < 0.01


def test_subject_casts_shadow(run_sim):
    """PushIn has the same camera trajectory, so it shows the same ground without the subject."""
    walked, without_subject = (run_sim("subject:0", "D:1", *model, speed=60) for model in ((), (PushIn,)))
    left, _, right, bottom = walked.truth["subject_box"][-1].round().astype(int)
    shadow_region = np.s_[-1, bottom - 2 : bottom + 1, left:right]
    is_ground = np.isclose(walked.model.depth(), without_subject.model.depth())[shadow_region[1:]]
    assert (
        walked.frames[shadow_region][is_ground].mean() < 0.85 * without_subject.frames[shadow_region][is_ground].mean()
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_push_in_moves_only_camera(run_sim, seed):
    reference, pushed = (run_sim(f"subject:{seed}", "W:8", *model, speed=30).truth for model in ((), (PushIn,)))
    boxes = pushed["subject_box"]
    assert pushed["poses"] == pytest.approx(reference["poses"])
    assert (pushed["subject"] == pushed["subject"][0]).all()
    assert (boxes[2, 2:] - boxes[2, :2] > 10).all()
    assert boxes[-1, 3] == boxes[-1, 1]
