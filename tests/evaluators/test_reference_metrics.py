"""PSNR and SSIM against ground truth, the prediction task, and metrics with their own range and direction."""

import math

import cv2
import numpy as np
import pytest

import wmenv
from support.clips import save_video
from wmenv.errors import InputError
from wmenv.evaluators.metrics.base import Metric

PIXEL_METRICS = "psnr,ssim"


def make_clip(frame_count=6, width=48, height=32):
    blobs = np.random.default_rng(0).integers(20, 236, (8, 16, 3), np.uint8)
    scene = cv2.resize(blobs, (width + 2 * frame_count, height), interpolation=cv2.INTER_LINEAR)
    return np.stack([scene[:, 2 * index : 2 * index + width] for index in range(frame_count)])


def test_values_and_curves_match_scikit_image():
    metrics = pytest.importorskip("skimage.metrics")
    reference = make_clip()
    noise = np.random.default_rng(1).normal(size=reference.shape) * np.arange(6)[:, None, None, None] * 8
    video = (reference + noise).clip(0, 255).astype(np.uint8)
    expected = {
        "psnr": [metrics.peak_signal_noise_ratio(*pair) for pair in zip(reference[1:], video[1:], strict=True)],
        "ssim": [
            metrics.structural_similarity(*pair, channel_axis=2) for pair in zip(reference[1:], video[1:], strict=True)
        ],
    }
    result = wmenv.score(video, reference=reference, metrics=PIXEL_METRICS)
    assert result.timeline.frames == [1, 2, 3, 4, 5]
    for name, values in expected.items():
        assert result.metrics[name] == pytest.approx(np.mean(values), abs=1e-5)
        assert result.timeline.metrics[name] == pytest.approx(values, abs=1e-3)
    assert result.task == "prediction"
    assert result.score == pytest.approx(
        100 * math.sqrt(np.mean(expected["psnr"]) / 50 * np.mean(expected["ssim"])), abs=0.01
    )


def test_known_values_ignore_the_first_frame():
    reference = make_clip()
    video = reference + 10
    video[0] = 0
    assert wmenv.score(video, reference=reference, metrics="psnr").metrics["psnr"] == pytest.approx(
        20 * math.log10(25.5)
    )
    exact = wmenv.score(reference, reference=reference / 255, value_range=(0, 1), metrics=PIXEL_METRICS)
    assert (exact.metrics["psnr"], exact.metrics["ssim"], exact.score) == (100, 1, 100)


def test_black_video_gets_a_low_score_and_is_never_unscored():
    result = wmenv.score(np.zeros_like(make_clip()), reference=make_clip())
    assert result.status == "scored" and result.score < 2


def test_larger_reference_is_center_cropped_and_resized():
    video = make_clip()
    reference = np.pad(video.repeat(2, 1).repeat(2, 2), ((0, 0), (0, 0), (8, 8), (0, 0)))
    result = wmenv.score(video, reference=reference, metrics="psnr")
    assert result.metrics["psnr"] == 100 and "cropped and resized from 112x64" in result.notes["psnr"]


def test_crop_applies_to_a_reference_of_the_same_size():
    video = make_clip()
    reference = np.concatenate([video[:, :, :24], 255 - video[:, :, 24:]], axis=2)
    assert wmenv.score(video, reference=reference, crop=(0, 0, 24, 32), metrics="psnr").metrics["psnr"] == 100
    with pytest.raises(InputError, match="resize it to 48x32 or to 24x32"):
        wmenv.score(video, reference=reference.repeat(2, 1).repeat(2, 2), crop=(0, 0, 24, 32))


def test_different_frame_counts_are_an_error():
    with pytest.raises(InputError, match="the video has 5 frames, but its reference has 6"):
        wmenv.score(make_clip()[1:], reference=make_clip())


def test_case_reference_is_resampled_to_the_video_length(tmp_path):
    path = save_video(tmp_path / "truth.mp4", make_clip(9))
    case = wmenv.Case(id="test", scene="room:1", program="D:8", task="prediction", reference_video=path)
    result = wmenv.score(list(wmenv.video.open_video(path))[::2], case=case, metrics=PIXEL_METRICS)
    assert result.score == 100 and "resampled from 9 frames" in result.notes["psnr"]
    path.write_bytes(b"damaged")
    result = wmenv.score(make_clip(9), case=case, metrics=PIXEL_METRICS)
    assert (result.status, result.score) == ("unscored", None) and "reference video is unreadable" in result.notes[
        "psnr"
    ]


def test_command_matches_references_by_name(cli, tmp_path):
    for name, clip in {"a": make_clip(), "b": make_clip()[::-1]}.items():
        save_video(tmp_path / "videos" / f"{name}.mp4", clip)
    save_video(tmp_path / "truth" / "a.mp4", make_clip())
    arguments = "score", tmp_path / "videos", "--metrics", PIXEL_METRICS, "--json", "--reference"
    first, second = cli(*arguments, tmp_path / "truth").results
    assert first["score"] == 100 and "no reference video named b" in second["notes"]["status"]
    assert "--reference is one video, but there are 2" in cli(*arguments, tmp_path / "truth" / "a.mp4").err


def test_custom_metric_declares_its_range_and_direction():
    def error(evidence):
        return 27.3

    metric = Metric(error, (), value_range=(20, 30), higher_is_better=False)
    result = wmenv.score(make_clip(), metrics=[metric], grade_by=wmenv.Task("low-error", [metric]))
    assert (result.metrics["error"], result.score) == (27.3, 27.0)
    unbounded = Metric(error, (), value_range=(0, math.inf))
    assert wmenv.score(make_clip(), metrics=[unbounded]).metrics["error"] == 27.3
    with pytest.raises(InputError, match="its value_range must be finite"):
        wmenv.score(make_clip(), grade_by=wmenv.Task("unbounded", [unbounded]))
    with pytest.raises(InputError, match=r"expected a number in \[0, 20\]"):
        wmenv.score(make_clip(), metrics=[Metric(error, (), value_range=(0, 20))])
