import cv2
import numpy as np
import pytest

from support import clips
from wmenv.video.panels import FrameSample, describe_panels


def describe_frames(frames):
    return describe_panels([FrameSample.from_frame(frame) for frame in frames])


@pytest.fixture(scope="module")
def frames():
    return clips.get_frames("W:40")[::20]


def colorize(frames):
    return np.array([cv2.applyColorMap(cv2.medianBlur(frame[..., 1], 9), cv2.COLORMAP_INFERNO) for frame in frames])


@pytest.mark.parametrize(
    ("compose", "axis", "expected_crops"),
    [
        (lambda frames: [frames, frames[[0, 0, 0]]], 2, "0,0,416,240 or 416,0,832,240"),
        (lambda frames: [frames] * 3, 2, "416,0,832,240 or 832,0,1248,240"),
        (lambda frames: [frames, colorize(frames)], 1, "0,0,416,240 or 0,240,416,480"),
        (lambda frames: [frames, 255 - frames[:, ::-1]], 2, "0,0,416,240 or 416,0,832,240"),
        (lambda frames: [frames, frames[:, :, :26] * 0, frames], 2, "2 panels"),
        (lambda frames: [np.concatenate([frames] * 2, axis=1)] * 2, 2, "4 panels"),
    ],
    ids=["frozen copy", "three", "depth", "unrelated", "gutter", "grid"],
)
def test_panels_are_reported_with_their_crops(frames, compose, axis, expected_crops):
    assert expected_crops in describe_frames(np.concatenate(compose(frames), axis))


def test_single_views_are_not_panels(frames):
    horizon, checkerboard = frames.copy(), np.indices((240, 416)) // 13
    horizon[:, :120] = 130, 180, 250
    tiled_wall = np.dstack([checkerboard.sum(axis=0) % 2 * 255] * 3).astype(np.uint8)
    letterboxed = np.pad(frames, ((0, 0), (120, 120), (0, 0), (0, 0)))
    for clip in (frames, horizon, letterboxed, frames * 0, [tiled_wall], frames[:, :16, :16]):
        assert describe_frames(clip) is None
