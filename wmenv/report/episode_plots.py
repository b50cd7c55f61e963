"""Recomputes from the video the plot data that results do not store: trajectories and memory frame pairs."""

from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wmenv.episodes import VIDEO, read_episode
from wmenv.errors import InputError, UnmeasurableError
from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.judges.frames import encode_data_url
from wmenv.evaluators.metrics.memory_symmetry import select_revisit_pairs
from wmenv.evaluators.perception.extraction import extract_features
from wmenv.evaluators.perception.frame_sampler import ThumbnailSampler
from wmenv.evaluators.perception.track_extractor import ESTIMATOR_NAME, TrackExtractor
from wmenv.evaluators.trackers import DEFAULT_TRACKER, make_track_extractor
from wmenv.overlay.paths import compute_commanded_curves, compute_estimated_curves
from wmenv.video import Video, open_video

MAX_PLOT_POINTS = 81
MAX_FRAME_PAIRS = 3
PAIR_WIDTH = 320


def compute_plot_data(episode_directory: Path) -> dict[str, Any]:
    """Return JSON-serializable data for page/plots.js, or {"trajectory_error": reason} on failure."""
    command = Command.from_episode(read_episode(episode_directory))
    try:
        video = open_video(episode_directory / VIDEO)
        make_tracker = partial(make_track_extractor, command.subject, DEFAULT_TRACKER, None)
        evidence = Evidence(
            extract_features(video, [TrackExtractor, ThumbnailSampler], {TrackExtractor: make_tracker}), command
        )
        frames = np.unique(np.linspace(0, evidence.seen.frames - 1, MAX_PLOT_POINTS).round().astype(int))
        commanded, estimated = compute_commanded_curves(evidence), compute_estimated_curves(evidence)
        memory = _extract_memory_pairs(video, evidence) if command.task in ("memory", "state") else {}
    except (UnmeasurableError, InputError) as error:
        return {"trajectory_error": str(error)}
    return {
        "frames": frames.tolist(),
        "commanded": {name: values[frames].round(3).tolist() for name, values in commanded.items()},
        "estimated": {name: values[frames].round(3).tolist() for name, values in estimated.items()},
        "target": "subject" if evidence.controls_subject else "camera",
        "estimator": ESTIMATOR_NAME,
        "tracker": evidence.tracker_name,
        **memory,
    }


def _extract_memory_pairs(video: Video, evidence: Evidence) -> dict[str, Any]:
    """Return revisit pairs as (frame index, data URL); if there are none, the first and last frame."""
    try:
        revisits, note = sorted(select_revisit_pairs(evidence), key=lambda revisit: revisit.excursion), {}
        # Pairs with the largest excursion come first, because they have the largest weight in the metric.
        pairs = [revisit[:2] for revisit in revisits[:: -max(1, len(revisits) // MAX_FRAME_PAIRS)][:MAX_FRAME_PAIRS]]
    except UnmeasurableError as error:
        pairs, note = [(0, evidence.seen.frames - 1)], {"pairs_error": str(error)}
    frame_indices = {frame for pair in pairs for frame in pair}
    data_urls = {
        index: encode_data_url(_downscale_frame(frame)) for index, frame in enumerate(video) if index in frame_indices
    }
    return {"pairs": [[(frame, data_urls[frame]) for frame in pair] for pair in pairs], **note}


def _downscale_frame(frame: np.ndarray) -> np.ndarray:
    scale = min(1, PAIR_WIDTH / frame.shape[1])
    return cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
