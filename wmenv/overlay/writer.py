"""Writes an overlay video from the intermediate data of one scoring pass."""

import dataclasses
import warnings
from collections.abc import Callable, Iterable
from itertools import chain, repeat
from pathlib import Path

from wmenv.episodes import DEFAULT_FPS
from wmenv.errors import InputError
from wmenv.evaluators.protocols import Scoring
from wmenv.evaluators.scored_video import ScoredVideo
from wmenv.io.storage import stage_file
from wmenv.overlay.marker import OVERLAY_SUFFIX, append_overlay_marker
from wmenv.overlay.renderer import OverlayRenderer
from wmenv.results import Result
from wmenv.video.encoding import write_video

# An overlay is never scored, so x264 may use threads, which encode while the next frames are drawn. Most of a frame is
# static, so with the macroblock tree "superfast" compresses about as well as "veryfast", in 60 % of the time.
OVERLAY_ENCODER_OPTIONS = {
    "crf": "22",
    "preset": "superfast",
    "x264-params": "mbtree=1:rc-lookahead=10",
    "threads": "3",
    "thread_type": "frame",
}


def capture_scored_video(score: Callable[[Scoring], Result], scoring: Scoring) -> tuple[Result, ScoredVideo | None]:
    """Call `score` once. The second value is None if it returned without measuring the video."""
    captured: list[ScoredVideo] = []
    result = score(dataclasses.replace(scoring, observer=captured.append))
    return result, captured[0] if captured else None


def score_with_overlay(score: Callable[[Scoring], Result], scoring: Scoring, path: Path | None) -> Result:
    """Return `score(scoring)`, and write its overlay to `path`, unless that is None or the video was not measured."""
    if path is None:
        return score(scoring)
    result, scored = capture_scored_video(score, scoring)
    if scored:
        write_overlay(scored, path)
    else:
        warnings.warn(f"{path} was not written, because the video was not measured: {result.explanation}", stacklevel=3)
    return result


def write_overlay(scored: ScoredVideo, path: Path) -> None:
    """Stream the overlay to `path`, which appears only when it is complete."""
    video, frames = scored.evidence.seen.video, OverlayRenderer(scored).render_frames()
    padded_frames = chain(repeat(next(frames), 1 + video.dropped_frame_count), frames)
    with stage_file(path) as staged_path:
        write_video(staged_path, padded_frames, video.fps or DEFAULT_FPS, OVERLAY_ENCODER_OPTIONS)
        append_overlay_marker(staged_path)


def check_overlay_paths(paths: Iterable[Path], input_paths: Iterable[Path]) -> None:
    """Raise InputError unless each of `paths` names an MP4 file that is none of `input_paths`, even through a link."""
    input_ids = {_get_file_id(path) for path in input_paths if path.exists()}
    for path in paths:
        if path.suffix.lower() != OVERLAY_SUFFIX or path.is_dir():
            raise InputError(f"the overlay must be a file whose name ends in {OVERLAY_SUFFIX}, got {path}")
        if path.exists() and _get_file_id(path) in input_ids:
            raise InputError(f"the overlay would overwrite the input {path}; choose another path")
        if any(parent.is_file() for parent in path.parents):
            raise InputError(f"cannot write the overlay {path}: a parent of it is a file")


def _get_file_id(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_dev, stat.st_ino
