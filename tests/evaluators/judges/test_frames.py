import tracemalloc

import numpy as np
import pytest

from wmenv.evaluators.judges import JudgeFrameSampler
from wmenv.evaluators.judges.frames import make_frame_grid
from wmenv.evaluators.perception.frame_pyramid import FramePyramid


def sample_frames(count, width=16, height=16):
    """Sample frames whose color encodes their index. One buffer is reused, as a caller's generator may do."""
    sampler, buffer = JudgeFrameSampler(), np.zeros((height, width, 3), np.uint8)
    for index in range(count):
        buffer[..., 0], buffer[..., 1] = divmod(index, 256)
        sampler.add(FramePyramid(buffer, (slice(None), slice(None))))
    return sampler.select_frames()


@pytest.mark.parametrize("count", [2, 7, 10, 11, 81, 100, 101, 102, 201, 1441, 3202])
def test_sampler_selects_evenly_spaced_frames_including_first_and_last(count):
    indices = [256 * int(frame[0, 0, 0]) + int(frame[0, 0, 1]) for frame in sample_frames(count)]
    assert (indices[0], indices[-1], len(set(indices))) == (0, count - 1, min(count, 10))
    assert indices == pytest.approx(np.linspace(0, count - 1, len(indices)), abs=max(0.5, count / 100))


def test_sampler_memory_is_bounded_for_long_video():
    tracemalloc.start()
    frames = sample_frames(250, 1280, 720)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert {frame.shape for frame in frames} == {(360, 640, 3)}
    assert peak < 80e6


def test_frame_grid_is_row_major():
    grid = make_frame_grid(sample_frames(10, 64, 36))
    assert grid[35::36, 63::64, 1].tolist() == [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]
