"""Scoring of the videos under a command's paths, with an overlay for each."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from wmenv.api.path_scoring import ScoringInput, score_input
from wmenv.errors import InputError
from wmenv.evaluators.protocols import Scoring
from wmenv.overlay.marker import OVERLAY_SUFFIX
from wmenv.overlay.writer import check_overlay_paths, score_with_overlay
from wmenv.results import Result
from wmenv.video import VIDEO_SUFFIXES


def assign_overlay_paths(inputs: Sequence[ScoringInput], overlay: Path, scoring: Scoring) -> list[Path]:
    """Return each input's overlay path: `overlay` if it names a video, or else a file in that directory.

    Raises InputError if a path is that of an input video, a reference, the masks or another overlay.
    """
    if overlay.suffix.lower() in VIDEO_SUFFIXES and not overlay.is_dir():
        if len(inputs) > 1:
            raise InputError(f"--overlay is one file, but there are {len(inputs)} videos; pass a directory")
        paths = [overlay]
    else:
        sources = [Path(os.path.abspath(_get_source_stem(item))) for item in inputs]  # noqa: PTH100
        root = os.path.commonpath([source.parent for source in sources])
        paths = [overlay / f"{source.relative_to(root)}{OVERLAY_SUFFIX}" for source in sources]
    if len(set(paths)) < len(paths):
        raise InputError(f"two videos would have the overlay {max(paths, key=paths.count)}; rename one")
    other_inputs = {path for path in (scoring.masks, *(item.options.reference for item in inputs)) if path}
    other_files = [file for path in other_inputs for file in (path, *path.rglob(f"*{OVERLAY_SUFFIX}"))]
    check_overlay_paths(paths, [*(item.video for item in inputs), *other_files])
    return paths


def score_input_with_overlay(job: tuple[ScoringInput, Path | None], scoring: Scoring, poses: Path | None) -> Result:
    scoring_input, overlay_path = job
    return score_with_overlay(partial(score_input, scoring_input, poses=poses), scoring, overlay_path)


def _get_source_stem(item: ScoringInput) -> Path:
    return item.video.parent if item.is_stored else item.video if item.video.is_dir() else item.video.with_suffix("")
