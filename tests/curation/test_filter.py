import cv2
import numpy as np
import pytest

from support import clips
from wmenv.curation import segment_filter
from wmenv.curation.config import CurationConfig
from wmenv.curation.frame_statistics import ANALYSIS_SIZE, STATISTICS_DTYPE, AnalysisFrame, compute_frame_statistics


def render_shot(scene="room:1", program="W+→:80"):
    return [
        cv2.resize(frame, ANALYSIS_SIZE, interpolation=cv2.INTER_AREA) for frame in clips.get_frames(program, scene)
    ]


def run_filter(frames, **settings):
    statistics = compute_frame_statistics(AnalysisFrame(index, index / 16, frame) for index, frame in enumerate(frames))
    return segment_filter.filter_frames(statistics, statistics["time"], CurationConfig(**settings))


def add_flash(frame):
    return cv2.add(frame, (110, 110, 110, 0))


def test_filter_splits_at_cuts_and_black_frames():
    room, street = render_shot(), render_shot("street:2")
    result = run_filter([*room, *street[:50], *[np.zeros_like(room[0])] * 2, *street[50:], *room[:45]])
    assert result.clips == [(0, 80), (81, 130), (164, 208)]
    assert set(result.statuses[131:133]) == {segment_filter.BLACK} and set(result.statuses[133:164]) == {
        segment_filter.SHORT
    }


@pytest.mark.parametrize("length", [8, 24])
def test_filter_splits_at_dissolve(length):
    room, street, alphas = render_shot(), render_shot("street:2"), np.linspace(0, 1, length + 2)[1:-1]
    mixed = [cv2.addWeighted(room[n - length], 1 - alpha, street[n], alpha, 0) for n, alpha in enumerate(alphas)]
    result = run_filter([*room[:-length], *mixed, *street[length:]])
    assert result.clips == [(0, pytest.approx(80 - length, abs=6)), (pytest.approx(81, abs=6), 161 - length)]
    assert set(result.statuses[83 - length : 79]) == {segment_filter.DISSOLVE}


def test_filter_does_not_treat_exposure_dip_as_dissolve():
    gains = 1 - 0.3 * np.sin(np.linspace(-3, 3, 81).clip(0, 1) * np.pi)
    result = run_filter(
        [cv2.convertScaleAbs(frame, alpha=gain) for frame, gain in zip(render_shot(), gains, strict=True)]
    )
    assert segment_filter.DISSOLVE not in result.statuses


def test_filter_detects_jump_cut():
    room = render_shot()
    assert run_filter([*room[:45], *room[30:]]).clips == [(0, 44), (45, 95)]


@pytest.mark.parametrize("flash", [add_flash, lambda frame: np.full_like(frame, 255)])
def test_filter_bridges_flash_unless_it_hides_cut(flash):
    room, street = render_shot(), render_shot("street:2")
    assert run_filter([*room[:40], *map(flash, room[40:42]), *room[42:]]).clips == [(0, 80)]
    first, second = run_filter([*room[:48], *map(flash, room[48:50]), *street[:50]]).clips
    assert 47 <= first.last < 50 <= second.first <= 51


def test_filter_drops_exactly_blurred_frames():
    room = render_shot()
    result = run_filter([*room[:55], *(cv2.GaussianBlur(frame, (0, 0), 1) for frame in room[55:70]), *room[70:]])
    assert result.clips == [(0, 54)]
    assert set(result.statuses[55:70]) == {segment_filter.BLUR}


def make_statistics(count, blurred=()):
    statistics = np.zeros(count, STATISTICS_DTYPE)
    statistics["sharpness"], statistics["time"] = 0.6, np.arange(count) / 16
    statistics["sharpness"][list(blurred)] = 0.1
    return statistics, statistics["time"]


@pytest.mark.parametrize(("period", "density", "kept"), [(20, 0.06, True), (10, 0.06, False), (10, 0.15, True)])
def test_filter_applies_anomaly_density_threshold(period, density, kept):
    result = segment_filter.filter_frames(*make_statistics(400, range(5, 400, period)), CurationConfig(density=density))
    assert (result.statuses == segment_filter.KEPT).mean() == kept


def test_filter_splits_long_span_at_clean_frames():
    assert segment_filter.filter_frames(*make_statistics(241, [80]), CurationConfig()).clips == [
        (0, 81),
        (81, 160),
        (160, 240),
    ]


def test_filter_splits_at_missing_frames():
    statistics, times = make_statistics(100)
    assert segment_filter.filter_frames(statistics, times + 2 * (times >= 50 / 16), CurationConfig()).clips == [
        (0, 49),
        (50, 99),
    ]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_filter_returns_no_clip_for_few_frames(count):
    assert segment_filter.filter_frames(*make_statistics(count), CurationConfig()).clips == []
