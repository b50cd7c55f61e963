"""Classifies the files of a directory as videos, color frames, and auxiliary data such as depth maps."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from wmenv.errors import InputError
from wmenv.io.images import IMAGE_SUFFIXES, get_image_sort_key, is_depth_image, read_image
from wmenv.io.paths import normalize_name
from wmenv.video.animations import ANIMATION_SUFFIXES, is_animated_image

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".avi", ".mov", ".mkv", ".ts", ".flv", ".webm", ".gif", ".apng"})
_DEPTH = r"(?:depths?|disp|disparity|disparities)(?:[_-]?(?:maps?|vis|images?|colou?r(?:ed)?))?"
_AUXILIARY = rf"(?:{_DEPTH}|(?:mask|seg|flow|normal)s?)"
DEPTH_DIRECTORY_PATTERN = re.compile(_DEPTH, re.IGNORECASE)
# Directories of non-RGB data that datasets store next to their frames.
AUXILIARY_DIRECTORY_PATTERN = re.compile(rf"{_AUXILIARY}(_(left|right|[lr]cam\w*|\d+))?", re.IGNORECASE)
AUXILIARY_WORD_PATTERN = re.compile(rf"(?<![a-z]){_AUXILIARY}(?![a-z])")
DEPTH_WORD_PATTERN = re.compile(rf"(?<![a-z]){_DEPTH}(?![a-z])")
COLOR_WORD_PATTERN = re.compile(r"(?<![a-z])(rgb|colou?r)(?![a-z])")
MIN_SEQUENCE_FRAMES = 8
MIN_NEIGHBOR_SIMILARITY = 0.6


class DirectoryMedia(NamedTuple):
    videos: list[Path]
    """Video files and animations."""
    image_series: list[list[Path]]
    """Still color images, grouped by names that differ only in their numbers. Each is in natural sort order."""
    depth_series: list[list[Path]]
    """Likewise for depth maps and other auxiliary images."""


def classify_files(files: Iterable[Path]) -> DirectoryMedia:
    """Classify the `files` of one directory. Files that are neither videos nor images are omitted."""
    videos, series_by_pattern = [], defaultdict(list)
    for file in sorted(files, key=get_image_sort_key):
        if file.suffix.lower() in VIDEO_SUFFIXES:
            videos.append(file)
        elif file.suffix.lower() in IMAGE_SUFFIXES:
            series_by_pattern[re.sub(r"\d+", "0", normalize_name(file.name))].append(file)
    stills = []
    for series in series_by_pattern.values():
        # Encoders save a frozen clip as a still image, so a still among animations is a clip too.
        if series[0].suffix.lower() in ANIMATION_SUFFIXES and any(map(is_animated_image, series)):
            videos += series
        else:
            stills.append(series)
    auxiliary = _find_companions([series[0] for series in stills], AUXILIARY_WORD_PATTERN)
    auxiliary |= {series[0] for series in stills if is_depth_image(series[0])}
    depth_videos = _find_companions(videos, DEPTH_WORD_PATTERN)
    return DirectoryMedia(
        [video for video in videos if video not in depth_videos],
        [series for series in stills if series[0] not in auxiliary],
        [series for series in stills if series[0] in auxiliary],
    )


def has_similar_neighbors(images: list[Path]) -> bool:
    """Distinguish video frames from numbered photographs by the similarity of consecutive images."""
    similarities = []
    for index in np.linspace(0, len(images) - 2, 5).astype(int):
        with suppress(InputError):  # reported later, when the frames are read
            pair = [cv2.cvtColor(read_image(image), cv2.COLOR_RGB2GRAY) for image in images[index : index + 2]]
            first, second = (cv2.resize(gray, (32, 18), interpolation=cv2.INTER_AREA) for gray in pair)
            similarities.append(cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED).item())
    return bool(similarities) and float(np.median(similarities)) > MIN_NEIGHBOR_SIMILARITY


def _find_companions(files: list[Path], word_pattern: re.Pattern[str]) -> set[Path]:
    """Return the files such as NAME_depth and depth_1 that accompany NAME, NAME_rgb or frame_1."""

    def strip_word(file: Path, pattern: re.Pattern[str]) -> str:
        return re.sub(r"[\W\d_]+", "", pattern.sub("", normalize_name(file.stem)))

    candidates = {file for file in files if word_pattern.search(normalize_name(file.stem))}
    color_names = {strip_word(file, COLOR_WORD_PATTERN) for file in files if file not in candidates}
    return {file for file in candidates if color_names and strip_word(file, word_pattern) in {"", *color_names}}
