"""Detects frames that are composed of several panels, such as ground truth beside output, or RGB above depth."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from wmenv.errors import InputError
from wmenv.video.reader import Video

SAMPLE_COUNT = 6
# The resolution of the analysis across a seam and along it.
MAX_LINE_COUNT, LINE_LENGTH = 384, 96
MAX_PANEL_COUNT, MIN_PANEL_LINES = 6, 24
MIN_PERIOD = 7  # lines; closer edges correlate because of blur
MAX_GUTTER_DEVIATION = 4.0  # gray levels
# Any one of these pairs of minimums identifies panels. A level horizon is a seam too, and a tiled wall repeats.
# (seam strength, repetition): copies of one first frame, and one view in two modalities.
MIN_SEAM_AND_REPETITION = (0.0, 0.4), (0.3, 0.15)
# Panels of unrelated views need a strong seam (horizontal, vertical), enough lines to locate it exactly, motion (in
# gray levels), and detail where a horizon would have sky.
MIN_UNRELATED_SEAM, MIN_UNRELATED_LINES, MIN_MOTION, MIN_DETAIL_RATIO = (0.75, 0.6), 160, 3.0, 1.0


class PanelError(InputError):
    """The frames have several panels, and no crop selects one."""


class FrameSample(NamedTuple):
    """A frame at the resolution of the analysis. Both arrays are (lines, LINE_LENGTH, 3)."""

    size: tuple[int, int]
    columns: np.ndarray
    rows: np.ndarray

    @classmethod
    def from_frame(cls, frame: np.ndarray) -> "FrameSample":
        height, width, _ = frame.shape
        columns = _resize_frame(frame, min(width, MAX_LINE_COUNT), LINE_LENGTH).swapaxes(0, 1)
        return cls((width, height), columns, _resize_frame(frame, LINE_LENGTH, min(height, MAX_LINE_COUNT)))


class _Split(NamedTuple):
    """A candidate division of the lines into equal panels."""

    spans: list[slice]
    seam_strength: float
    """The fraction of the weakest seam's length at which the color changes abruptly."""
    repetition: float
    """How much better the edges of adjacent panels correlate when aligned than when offset, in the first frame."""


def reject_panels(video: Video) -> Video:
    """Return `video`, which now raises PanelError after its last frame if it has several panels."""
    sample_indices = set(np.linspace(0, video.expected_frame_count - 1, SAMPLE_COUNT).round().tolist())

    def iterate_frames() -> Iterator[np.ndarray]:
        samples = []
        for index, frame in enumerate(video):
            if index in sample_indices:
                samples.append(FrameSample.from_frame(frame))
            yield frame
        if len(samples) > 1 and (description := describe_panels(samples)):
            raise PanelError(description)

    return replace(video, iterate_frames=iterate_frames)


def describe_panels(samples: list[FrameSample]) -> str | None:
    """Return a message with the crop of each panel, or None if `samples` show a single view."""
    width, height = samples[0].size
    column_spans = _find_panel_spans(np.array([sample.columns for sample in samples], np.float32), width, True)
    row_spans = _find_panel_spans(np.array([sample.rows for sample in samples], np.float32), height, False)
    crops = [f"{left},{top},{right},{bottom}" for top, bottom in row_spans for left, right in column_spans]
    if len(crops) == 1:
        return None
    return (
        f"the frames have {len(crops)} panels; select one with --crop X0,Y0,X1,Y1 (crop= in Python): about "
        f"{' or '.join(crops[:MAX_PANEL_COUNT])}. If they show a single view, pass 0,0,{width},{height}"
    )


def _find_panel_spans(lines: np.ndarray, extent: int, is_vertical: bool) -> list[tuple[int, int]]:
    """Return the pixel range of each panel. `lines` is (samples, lines, LINE_LENGTH, 3) and spans `extent` pixels."""
    for split in _iter_splits(lines):
        is_repeated = any(
            split.seam_strength >= seam and split.repetition >= repetition
            for seam, repetition in MIN_SEAM_AND_REPETITION
        )
        if is_repeated or _has_unrelated_views(lines, split, is_vertical):
            scale = extent / lines.shape[1]
            return [(round(span.start * scale), round(span.stop * scale)) for span in split.spans]
    return [(0, extent)]


def _iter_splits(lines: np.ndarray) -> Iterator[_Split]:
    """Yield the divisions of `lines` into equal panels, the finest first, with and without uniform borders."""
    is_content = _compute_line_deviations(lines) > MAX_GUTTER_DEVIATION
    if not is_content.any():
        return
    edges = _compute_edge_map(lines[0])
    content_range = int(is_content.argmax()), len(is_content) - int(is_content[::-1].argmax())
    for panel_count in range(MAX_PANEL_COUNT, 1, -1):
        for start, stop in dict.fromkeys([(0, len(is_content)), content_range]):
            gutter = _measure_gutter(is_content, start + round((stop - start) / panel_count))
            for gap in dict.fromkeys([0, gutter]):
                period = (stop - start + gap) / panel_count
                starts = start + period * np.arange(panel_count)
                spans = [slice(round(first), round(first + period - gap)) for first in starts]
                if period - gap >= MIN_PANEL_LINES:
                    pairs = list(pairwise(spans))
                    yield _Split(
                        spans,
                        min(_measure_seam(lines, before.stop, after.start) for before, after in pairs),
                        float(np.mean([_measure_repetition(edges, *pair) for pair in pairs])),
                    )


def _compute_line_deviations(lines: np.ndarray) -> np.ndarray:
    """Return each line's standard deviation over all samples, in the channel in which it is largest."""
    means, mean_squares = (cv2.reduce(values.mean(axis=0), 1, cv2.REDUCE_AVG) for values in (lines, lines * lines))
    return np.sqrt((mean_squares - means * means).max(axis=(1, 2), initial=0))


def _measure_gutter(is_content: np.ndarray, index: int) -> int:
    """Return the number of consecutive uniform lines at, or just after, `index`."""
    content_indices = np.flatnonzero(is_content)
    position = np.searchsorted(content_indices, index)
    return int(np.diff(content_indices[max(0, position - 2) : position + 2]).max(initial=1)) - 1


def _resize_frame(frame: np.ndarray, width: int, height: int) -> np.ndarray:
    # Area interpolation is fast only for integer factors.
    return cv2.resize(cv2.resize(frame, (2 * width, 2 * height)), (width, height), interpolation=cv2.INTER_AREA)


def _measure_seam(lines: np.ndarray, end: int, start: int) -> float:
    """Return the strength of the seam between a panel that ends before line `end` and one that starts at `start`."""
    # Skip the lines that resampling and chroma subsampling have blended.
    changes = np.abs(np.diff(lines[:, [end - 5, end - 2, start + 1, start + 4]], axis=1)).mean(axis=3)
    # A scene edge crosses the seam's position in some frames; a seam is in nearly all of them.
    return float(np.quantile((changes[:, 1] > changes[:, 0] + changes[:, 2] + 3).mean(axis=1), 0.2))


def _compute_edge_map(lines: np.ndarray) -> np.ndarray:
    along, across = np.gradient(cv2.GaussianBlur(lines, (0, 0), 1), axis=(1, 0))
    edges = np.sqrt(np.maximum.reduce(cv2.split(cv2.magnitude(along, across))))
    edges -= cv2.blur(edges, (15, 15))
    # An edge that crosses the whole frame, such as a gutter's, matches at any offset along it.
    edges -= edges.mean(axis=0)
    return edges - edges.mean(axis=1, keepdims=True)


def _measure_repetition(edges: np.ndarray, before: slice, after: slice) -> float:
    """Return the correlation of two adjacent panels, minus the highest at any shorter period, as a tiling has."""
    margin = 4
    template = edges[after.start + margin : after.stop - margin]
    window = edges[before.start : after.stop]
    aligned = cv2.matchTemplate(window[margin - 1 : margin + len(template) + 1], template, cv2.TM_CCORR_NORMED).max()
    if aligned < MIN_SEAM_AND_REPETITION[-1][1]:  # the usual case, in which the search is not needed
        return 0.0
    offsets = slice(margin + MIN_PERIOD, after.start - before.start + margin - MIN_PERIOD)
    return float(aligned - cv2.matchTemplate(window, template, cv2.TM_CCORR_NORMED)[offsets].max(initial=0))


def _has_unrelated_views(lines: np.ndarray, split: _Split, is_vertical: bool) -> bool:
    if split.seam_strength < MIN_UNRELATED_SEAM[is_vertical] or lines.shape[1] < MIN_UNRELATED_LINES:
        return False
    first, second = (lines[:, span] for span in split.spans[:2])
    if min(panel[-1].std(axis=(0, 1)).max() for panel in (first, second)) <= MAX_GUTTER_DEVIATION:
        return False  # A blank half is a defect of one view, which must be scored.
    motion = max(np.abs(panel[-1] - panel[0]).mean() for panel in (first, second))
    # Compare the detail just above a horizontal seam with that just below it.
    upper_detail, lower_detail = (np.abs(np.diff(band, axis=2)).mean() for band in (first[:, -8:-2], second[:, 2:8]))
    return bool(motion > MIN_MOTION and (is_vertical or upper_detail > MIN_DETAIL_RATIO * lower_detail))
