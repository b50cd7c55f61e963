import errno
import multiprocessing
import os
import tempfile

import cv2
import numpy as np
import pytest

import wmenv
from support.clips import get_frames
from wmenv.errors import InputError, WmenvError


@pytest.fixture(scope="module")
def pool():
    with wmenv.RewardPool(2) as pool:
        yield pool


def make_corrupted_clips(clip):
    """Return four versions of `clip`: frozen, blank, blank after the first frame, and noise after the first frame."""
    noise = np.random.default_rng(0).integers(0, 256, clip.shape, np.uint8)
    return [
        clip[[0] * len(clip)],
        clip * 0 + 128,
        *(np.concatenate([clip[:1], rest[1:]]) for rest in (clip * 0, noise)),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("program", ["W:8", "→:8", "A+↑:8", "none:8"])
def test_corrupted_clips_do_not_outscore_correct_nine_frame_clip(pool, program):
    clip = get_frames(program)
    rewards = pool.score([clip, *make_corrupted_clips(clip)], program)
    correct, frozen, *blank = rewards.clips
    assert correct > 0.9
    assert frozen == (1 if program == "none:8" else 0)
    assert blank == [-1, -1, -1]
    assert rewards.clip_mask.tolist() == [True, True, False, True, True]
    assert "no texture" in rewards.notes[2]


@pytest.mark.slow
def test_rewards_are_signed_and_continuous(pool):
    clips = [get_frames("→:24", model=model) for model in ("sim", "sim-sluggish", "sim-reversed")]
    correct, sluggish, opposite = pool.score(np.stack(clips), "→").clips
    assert correct > 0.9 and 0.2 < sluggish < 0.8 and opposite < -0.9


@pytest.mark.slow
def test_rewards_are_computed_per_segment(pool):
    rewards = pool.score([get_frames("→:8"), get_frames("→:24")], ["→", "→:1 ←:1 →:1"])
    assert rewards.segment_mask.tolist() == [[True, False, False], [True, True, True]]
    assert rewards.segments[1] == pytest.approx([1, -1, 1], abs=0.1)
    assert np.isfinite(rewards.segments).all()


@pytest.mark.slow
def test_reward_is_independent_of_tensor_layout(pool):
    torch = pytest.importorskip("torch")
    clip = get_frames("W:8")
    tensor = (torch.tensor(clip[None]) / 127.5 - 1).requires_grad_()
    expected = pool.score([clip], "W").clips
    for layout in ((0, 1, 2, 3, 4), (0, 1, 4, 2, 3), (0, 4, 1, 2, 3)):
        assert pool.score(tensor.permute(layout), "W", value_range=(-1, 1)).clips == expected


@pytest.mark.slow
def test_nan_clip_is_masked_without_failing_batch(pool):
    clip = get_frames("W:8") / 255
    rewards = pool.score([clip, clip * np.nan], "W", value_range=(0, 1))
    assert (rewards.clip_mask.tolist(), rewards.clips[1]) == ([True, False], -1)


@pytest.mark.parametrize(
    ("make_batch", "programs", "message"),
    [
        (lambda clip: [clip[:5]], "W", "clip 0 has 5 frames"),
        (lambda clip: clip, "W", "expected a batch"),
        (lambda clip: [clip, clip], ["W"], "2 clips and 1 programs"),
        (lambda clip: [clip, clip / 255], "W", "clip 1: .*value_range"),
        (lambda clip: [clip], "Q", "unknown key"),
        (lambda clip: [clip], "W:1 S:100", "too short"),
    ],
)
def test_invalid_batch_raises_input_error(pool, make_batch, programs, message):
    with pytest.raises(InputError, match=message):
        pool.score(make_batch(get_frames("W:8")), programs)


@pytest.mark.slow
def test_components_and_frames_are_padded_to_the_longest_clip(pool):
    rewards = pool.score([get_frames("→:8"), get_frames("→:24")], "→")
    assert rewards.frame_mask.sum(axis=1).tolist() == [8, 24]
    assert rewards.clips == pytest.approx([rewards.frames[0, :8].mean(), rewards.frames[1].mean()])
    assert rewards.components["scene_persistence"] == pytest.approx([1, 1], abs=0.05)
    assert np.isnan(rewards.components["start_image"]).all()
    assert (np.isfinite(rewards.frame_components["control"]) == rewards.frame_mask).all()


@pytest.mark.slow
def test_weights_are_exponents_and_zero_skips_the_world_metrics(pool):
    clip = get_frames("W:8")
    blurred = [clip[0], *(cv2.GaussianBlur(frame, (0, 0), 0.8) for frame in clip[1:])]
    default = pool.score([blurred], "W")
    ignored = pool.score([blurred], "W", weights={"sharpness": 0, "retention": 0, "world_quality": 0})
    doubled = pool.score([blurred], "W", weights={"sharpness": 2})
    assert ignored.clips > 0.95 and default.clips < 0.7
    assert doubled.clips == pytest.approx(default.clips * default.components["sharpness"], abs=0.02)
    assert np.isnan(ignored.components["scene_persistence"]).all()


@pytest.mark.parametrize(
    ("weights", "message"),
    [({"sharpnes": 1}, "sharpness"), ({"noise": -1}, "at least 0"), ({"noise": np.nan}, "finite"), ([1], "must map")],
)
def test_invalid_weights_raise_input_error(weights, message):
    with pytest.raises(InputError, match=message):
        wmenv.RewardPool(1, weights=weights)


@pytest.mark.slow
def test_start_image_may_be_an_array_or_a_path_of_another_size(pool, tmp_path):
    clip = get_frames("W:8")
    padded = cv2.copyMakeBorder(clip[0], 40, 40, 0, 0, cv2.BORDER_REFLECT)
    cv2.imwrite(str(tmp_path / "start.png"), cv2.resize(padded, None, fx=2, fy=2)[..., ::-1])
    images = [clip[0], tmp_path / "start.png", clip[0, :, ::-1], None]
    same, cropped, other, absent = pool.score([clip] * 4, "W", start_images=images).clips
    assert min(same, cropped, absent) > 0.9 and other < 0.3
    with pytest.raises(InputError, match="1 clips and 4 start images"):
        pool.score([clip], "W", start_images=images)


@pytest.mark.slow
def test_submit_copies_the_frames_and_matches_score(pool):
    clips = np.stack([get_frames("W:8"), get_frames("→:8")])
    expected = pool.score(clips, "W").clips
    future = pool.submit(clips, "W")
    clips[:] = 0
    assert future.result().clips.tolist() == expected.tolist()
    with pytest.raises(InputError, match=r"clip 1: .*value_range"):
        pool.submit([clips[0], clips[0] / 255], "W")


def test_frame_files_are_removed_and_a_full_disk_is_reported(pool, tmp_path, monkeypatch):
    def fail_to_save(path, frames):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert pool.score([get_frames("→:8")], "→").clip_mask.all()
    monkeypatch.setattr(np, "save", fail_to_save)
    with pytest.raises(WmenvError, match=r"cannot write clip 0 to .*No space left on device; set TMPDIR"):
        pool.score([get_frames("→:8")], "→")
    assert not list(tmp_path.iterdir())


def test_empty_batch_has_empty_rewards(pool):
    assert pool.score([], "W").clips.shape == (0,)


@pytest.mark.slow
def test_workers_persist_and_restart_after_crash():
    before = set(multiprocessing.active_children())
    with wmenv.RewardPool(1) as pool:
        (worker,) = set(multiprocessing.active_children()) - before
        first = pool.score([get_frames("W:8")], "W")
        assert worker.is_alive()
        worker.kill()
        pending = pool.submit([get_frames("W:8")] * 2, "W")
    assert (pending.result().clips == first.clips).all()
    assert set(multiprocessing.active_children()) <= before


def test_pool_removes_only_the_stale_frames_of_killed_pools(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(wmenv.RewardPool, "_start_workers", lambda self: None)
    for name in ("wmenv-reward-stale", "wmenv-reward-live", "other"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "frames.npy").touch()
        os.utime(tmp_path / name, None if name.endswith("live") else (0, 0))
    wmenv.RewardPool(1).close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other", "wmenv-reward-live"]
