"""Second filter stage: selects the frame spans that become clips from per-frame statistics, without decoding."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, percentile_filter, uniform_filter1d

from wmenv.curation.config import CurationConfig
from wmenv.curation.frame_statistics import detect_dissolves
from wmenv.evaluators.frame_validity import find_runs
from wmenv.evaluators.thresholds import BLACK_FRACTION

# Per-frame outcomes, as written to the filter log.
FRAME_STATUSES = (
    "kept",
    "black",
    "badly exposed",
    "flash or jump in colour",
    "blurred",
    "dissolve",
    "too short a stretch",
)
KEPT, BLACK, EXPOSURE, COLOR, BLUR, DISSOLVE, SHORT = range(len(FRAME_STATUSES))

# Jump cuts within a scene: a spike above the local baseline by this fraction of `config.cut`.
CHANGE_SPIKE, MOTION_SPIKE, SPIKE_BASELINE_FACTOR = 0.4, 0.6, 1.5
MIN_RELATIVE_SHARPNESS = 2 / 3
BASELINE_SECONDS = 8.0


class FrameSpan(NamedTuple):
    """Frames `first` to `last`, inclusive."""

    first: int
    last: int


class FilterResult(NamedTuple):
    clips: list[FrameSpan]
    statuses: np.ndarray
    """Per frame, an index into FRAME_STATUSES."""
    cut_count: int


def filter_frames(statistics: np.ndarray, times: np.ndarray, config: CurationConfig) -> FilterResult:
    frame_interval = float(np.median(np.diff(times))) if len(times) > 1 else 1.0
    max_gap = int(config.merge / frame_interval + 1e-6)
    flashes, cuts = _detect_flashes_and_cuts(statistics, config, max_gap)
    cuts[1:] |= np.diff(times) > max(config.merge, 3 * frame_interval) + frame_interval  # missing frames
    anomalies = classify_frames(statistics, config)
    anomalies[(anomalies == KEPT) & flashes] = COLOR
    anomalies[(anomalies != BLACK) & detect_dissolves(statistics, frame_interval)] = DISSOLVE
    statuses, clips = anomalies.copy(), []
    for shot in _split_shots(cuts, np.isin(anomalies, (BLACK, DISSOLVE))):
        in_shot = anomalies[shot]
        in_shot[in_shot == KEPT] = _classify_outliers(statistics[shot], frame_interval, config)[in_shot == KEPT]
        statuses[shot] = np.where(in_shot == KEPT, SHORT, in_shot)
        for first, last in _find_clean_spans(
            in_shot != KEPT, max_gap, round(config.seconds / frame_interval), config.density
        ):
            span = FrameSpan(shot.start + first, shot.start + last)
            if times[span.last] - times[span.first] + frame_interval >= config.shortest - 1e-6 and last > first:
                statuses[span.first : span.last + 1] = KEPT
                clips += _split_into_clips(span, times, anomalies, config.seconds)
    return FilterResult(clips, statuses, int(cuts.sum()))


def classify_frames(statistics: np.ndarray, config: CurationConfig) -> np.ndarray:
    """Classify each frame independently, as an index into FRAME_STATUSES."""
    tests = {
        BLACK: statistics["black"] > max(BLACK_FRACTION, config.exposure),
        EXPOSURE: np.maximum(statistics["black"], statistics["white"]) > config.exposure,
        BLUR: statistics["sharpness"] < config.blur,
    }
    return np.select(list(tests.values()), list(tests), KEPT).astype(np.uint8)


def _detect_flashes_and_cuts(
    statistics: np.ndarray, config: CurationConfig, max_flash_frames: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return per-frame masks of flashes and cuts. A flash resembles two cuts, but the same shot continues."""
    motion, change, flashes = statistics["motion"].copy(), statistics["change"].copy(), np.zeros(len(statistics), bool)
    brighter = statistics["brighter"].astype(int)
    for end in np.flatnonzero(
        (brighter > 0) & (brighter <= max_flash_frames) & (statistics["change_across"] < config.cut)
    ):
        start = end - brighter[end]
        flashes[start:end], motion[start : end + 1], change[start : end + 1] = True, 0, 0
    jumps = _detect_spikes(change, CHANGE_SPIKE * config.cut) | _detect_spikes(motion, MOTION_SPIKE * config.cut)
    return flashes, (change > config.cut) | jumps


def _detect_spikes(values: np.ndarray, height: float) -> np.ndarray:
    return values > height + SPIKE_BASELINE_FACTOR * percentile_filter(values, 70, 9, mode="mirror")


def _split_shots(cuts: np.ndarray, is_transition: np.ndarray) -> Iterator[slice]:
    edges = np.flatnonzero(cuts[1:] | (is_transition[1:] != is_transition[:-1])) + 1
    return (slice(start, end) for start, end in pairwise([0, *edges.tolist(), len(cuts)]) if not is_transition[start])


def _classify_outliers(shot: np.ndarray, frame_interval: float, config: CurationConfig) -> np.ndarray:
    """Classify frames whose color or sharpness deviates from their shot, as indices into FRAME_STATUSES."""
    window = 2 * max(1, round(config.merge / frame_interval)) + 1
    jumps = [np.abs(channel - median_filter(channel, window, mode="mirror")) for channel in shot["colour"].T.copy()]
    baseline = percentile_filter(
        shot["sharpness"].copy(), 70, min(len(shot), max(1, round(BASELINE_SECONDS / frame_interval)))
    )
    is_blurred = (shot["sharpness"] < MIN_RELATIVE_SHARPNESS * baseline) & (config.blur > 0)
    return np.select([np.max(jumps, axis=0) > config.colour_jump, is_blurred], [COLOR, BLUR], KEPT)


def _find_clean_spans(anomalous: np.ndarray, max_gap: int, window: int, density: float) -> Iterator[FrameSpan]:
    """Yield the runs of clean frames, merged across gaps of up to `max_gap` frames.

    Merging requires an anomaly fraction below `density`, both within `window` frames and over the merged span.
    """
    for first, last in _merge_spans(_find_spans(~anomalous), max_gap):
        inside = anomalous[first : last + 1]
        is_sparse = uniform_filter1d(inside.astype(float), max(1, min(window, len(inside))), mode="constant") < density
        for start, end in _merge_spans(_find_spans(~inside), max_gap, is_sparse):
            unsplit = [FrameSpan(start, end)]
            parts = (
                unsplit if inside[start : end + 1].mean() < density else _find_spans(~inside[start : end + 1], start)
            )
            yield from (FrameSpan(first + part.first, first + part.last) for part in parts)


def _find_spans(flags: np.ndarray, offset: int = 0) -> list[FrameSpan]:
    return [FrameSpan(start, end - 1) for start, end in (find_runs(flags) + offset).tolist()]


def _merge_spans(runs: list[FrameSpan], max_gap: int, allowed: np.ndarray | None = None) -> list[FrameSpan]:
    merged = runs[:1]
    for run in runs[1:]:
        gap = slice(merged[-1].last + 1, run.first)
        if gap.stop - gap.start <= max_gap and (allowed is None or allowed[gap].all()):
            merged[-1] = FrameSpan(merged[-1].first, run.last)
        else:
            merged.append(run)
    return merged


def _split_into_clips(span: FrameSpan, times: np.ndarray, anomalies: np.ndarray, seconds: float) -> list[FrameSpan]:
    """Split `span` into equal parts as close to `seconds` as possible, each starting on a clean frame."""
    start, end = times[span.first], times[span.last]
    usable = span.first + np.flatnonzero(anomalies[span.first : span.last + 1] == KEPT)
    edges = np.linspace(start, end, max(1, round((end - start) / seconds)) + 1)
    firsts = usable[np.searchsorted(times[usable], edges[:-1] - 1e-9)].tolist()
    return [FrameSpan(first, last) for first, last in pairwise(sorted({*firsts, span.last}))]
