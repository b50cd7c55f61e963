import cv2
import numpy as np
import pytest

import wmenv
from support import degenerate
from support.clips import get_frames
from wmenv import faults
from wmenv.evaluators.rewards.clip_reward import compute_clip_reward
from wmenv.evaluators.rewards.weights import COMPONENTS, combine_components, resolve_weights

WEIGHTS = resolve_weights(None)


def compute_reward(frames, keys="→", start_image=None):
    return compute_clip_reward(np.array(frames), wmenv.Program.parse(f"{keys}:{len(frames) - 1}"), WEIGHTS, start_image)


def gray_out_region(frame, amount, rng):
    frame = frame.copy()
    frame[:, round(frame.shape[1] * (1 - amount)) :] = 128
    return frame


def fade_to_gray(frame, amount, rng):
    return cv2.convertScaleAbs(frame, alpha=1 - amount, beta=128 * amount)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [faults.blur, faults.add_noise, faults.shake, gray_out_region, fade_to_gray])
def test_reward_falls_with_the_strength_of_a_fault(fault):
    first, *rest = degenerate.get_faithful()[:17]
    rewards = []
    for amount in (0, 0.2, 0.35, 0.5):
        rng = np.random.default_rng(0)
        rewards.append(compute_reward([first, *(fault(frame, amount, rng) for frame in rest)]).steps.mean())
    assert rewards[0] > 0.85 and rewards[-1] < rewards[0] - 0.3
    assert (np.diff(rewards) < -0.02).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["blank fill", "mirrored fill", "melting", "cross-fade"])
def test_degenerate_video_earns_far_less_than_the_faithful_one(name):
    assert compute_reward(degenerate.DEGENERATE_VIDEOS[name][1]()[:33]).steps.mean() < 0.6


@pytest.mark.slow
def test_faithful_video_keeps_its_originality():
    assert compute_reward(degenerate.get_faithful()[:33]).components["originality"].min() > 0.95


@pytest.mark.slow
@pytest.mark.parametrize("size", [(256, 144), (128, 72)])
def test_faithful_video_keeps_its_reward_at_a_low_resolution(size):
    frames = degenerate.get_faithful(degenerate.OTHER_SCENE)[:33]
    assert (
        compute_reward([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames]).steps.mean() > 0.85
    )


@pytest.mark.slow
def test_noise_does_not_disguise_a_slow_deformation():
    first, *rest = degenerate.get_faithful()[:17]
    y, x = np.indices(first.shape[:2], np.float32)
    offsets = 5 * np.sin(y / 77), 5 * np.sin(x / 77)
    weights, rng = np.minimum(1, np.arange(1, 17) / 4).tolist(), np.random.default_rng(0)
    deformed = [
        cv2.remap(frame, x + weight * offsets[0], y + weight * offsets[1], cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)
        for frame, weight in zip(rest, weights, strict=True)
    ]
    noisy = [cv2.add(frame, rng.normal(0, 3, frame.shape), dtype=cv2.CV_8U) for frame in deformed]
    faithful, plain, disguised = (compute_reward([first, *frames]).steps.mean() for frames in (rest, deformed, noisy))
    assert disguised < plain < faithful - 0.1


@pytest.mark.slow
def test_reward_falls_with_excess_speed():
    rewards = [compute_reward(degenerate.get_faithful()[::speed][:11]).steps.mean() for speed in (1, 2, 4)]
    assert rewards[0] > 0.85 and rewards[1] < 0.7 and 0.1 < rewards[2] < 0.4


def test_fault_in_a_frame_that_is_not_tracked_lowers_that_frame():
    frames = degenerate.get_faithful()[:17].copy()
    frames[6] = cv2.GaussianBlur(frames[6], (0, 0), 1)
    steps = compute_reward(frames).steps
    assert steps[5] < 0.6 and np.delete(steps, 5).min() > 0.8


def test_start_image_exposes_a_blur_that_includes_the_first_frame():
    frames = get_frames("W:8")
    blurred = [cv2.GaussianBlur(frame, (0, 0), 1) for frame in frames]
    assert compute_reward(blurred, "W", frames[0]).steps.mean() < 0.6


@pytest.mark.parametrize("name", COMPONENTS)
def test_reward_is_bounded_and_never_falls_when_a_component_rises(name):
    rng = np.random.default_rng(0)
    components = {each: rng.uniform(0.7, 1, 500) for each in COMPONENTS} | {"control": rng.uniform(-1, 1, 500)}
    before = combine_components(components, WEIGHTS)
    after = combine_components(components | {name: (components[name] + 1) / 2}, WEIGHTS)
    assert (after >= before).all() and after.mean() > before.mean()
    assert np.abs([before, after]).max() <= 1
