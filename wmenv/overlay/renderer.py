"""Composes the overlay's frames: a caption, two video panes, two path plots and a timeline."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

import cv2
import numpy as np

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.motion_descriptions import describe_motion
from wmenv.evaluators.perception.frame_pyramid import detect_letterbox_crop
from wmenv.evaluators.perception.track_extractor import TrackExtractor
from wmenv.evaluators.scored_video import ScoredVideo
from wmenv.overlay import drawing
from wmenv.overlay.drawing import COMMANDED, MUTED, RECOVERED, SMALL_TEXT_SIZE, Rect, draw_legend, draw_text
from wmenv.overlay.path_plots import DirectionPlot, PathPlot, build_position_plot
from wmenv.overlay.paths import compute_commanded_curves, compute_estimated_curves
from wmenv.overlay.timeline import Timeline
from wmenv.overlay.track_index import TrackIndex
from wmenv.overlay.video_panes import draw_error_map, draw_subject_box, draw_tracks
from wmenv.results import Result

WIDTH, GAP = 1280, 16
COLUMN_WIDTH = (WIDTH - 3 * GAP) // 2
COLUMN_LEFTS = (GAP, 2 * GAP + COLUMN_WIDTH)
MAX_PANE_HEIGHT, PLOT_HEIGHT, LINE_HEIGHT, HEADLINE_HEIGHT = 462, 210, 28, 56
HEADLINE_SIZE, CAPTION_SIZE = 30, 22
MIN_CAPTION_LINES, MAX_CAPTION_LINES = 2, 5  # the minimum aligns most overlays when they are played side by side

T = TypeVar("T")


class OverlayRenderer:
    """Draws everything that is constant once, and then holds one video frame at a time."""

    def __init__(self, scored: ScoredVideo) -> None:
        self._scored, evidence = scored, scored.evidence
        first_frame = next(iter(evidence.seen.video))
        self._crop = detect_letterbox_crop(first_frame)
        height, width = first_frame[self._crop].shape[:2]
        scale = min(COLUMN_WIDTH / width, MAX_PANE_HEIGHT / height)
        self._pane_size = max(1, round(width * scale)), max(1, round(height * scale))
        self._has_tracks = TrackExtractor in evidence.seen.extractors
        self._tracks = self._try_measure(lambda: TrackIndex(evidence.seen[TrackExtractor].tracking, self._pane_size))
        self._subject = self._try_measure(lambda: evidence.subject_track)
        self._is_free_trajectory = bool(evidence.command.program) and evidence.program.is_free_trajectory
        world_quality = scored.measures.get("world_quality")
        self._error_maps = (world_quality and world_quality.error_maps) or {}

        caption = _wrap_caption(scored.result.explanation or "")
        pane_top = HEADLINE_HEIGHT + LINE_HEIGHT * (max(len(caption), MIN_CAPTION_LINES) + 1) + GAP // 2
        plot_top = pane_top + self._pane_size[1] + GAP // 2 + LINE_HEIGHT
        self._height = (plot_top + PLOT_HEIGHT + LINE_HEIGHT + GAP // 2) // 2 * 2  # 4:2:0 requires an even height
        self._background = np.full((self._height, WIDTH, 3), drawing.BACKGROUND, np.uint8)
        self._draw_caption(caption)
        self._panes = self._add_panes(pane_top)
        self._plots = self._add_plots(plot_top)

    def render_frames(self) -> Iterator[np.ndarray]:
        for frame_index, frame in enumerate(self._scored.evidence.seen.video):
            yield self._render_frame(frame_index, frame)

    def _render_frame(self, frame_index: int, frame: np.ndarray) -> np.ndarray:
        image, content = self._background.copy(), frame[self._crop]
        interpolation = cv2.INTER_AREA if content.shape[1] > self._pane_size[0] else cv2.INTER_LINEAR
        track_pane, error_pane = (pane.get_view(image) for pane in self._panes)
        track_pane[:] = error_pane[:] = cv2.resize(content, self._pane_size, interpolation=interpolation)
        if self._tracks:
            draw_tracks(track_pane, self._tracks, frame_index)
        if self._subject:
            draw_subject_box(track_pane, self._subject, frame_index)
        if self._error_maps:
            draw_error_map(error_pane, self._error_maps, self._tracks, frame_index)
        for plot in self._plots:
            plot.draw_frame(image, frame_index)
        self._draw_status(image, frame_index)
        return image

    def _try_measure(self, measure: Callable[[], T]) -> T | None:
        """Return the value of `measure`, which needs feature tracks, or None if it cannot be measured."""
        with suppress(UnmeasurableError):
            return measure() if self._has_tracks else None
        return None

    def _draw_caption(self, lines: list[str]) -> None:
        headline, breakdown = format_headline(self._scored.result)
        left = draw_text(self._background, headline, GAP, 10, size=HEADLINE_SIZE)
        draw_text(self._background, breakdown, left + GAP, 20, MUTED)
        for line_index, line in enumerate(lines):
            draw_text(self._background, line, GAP, HEADLINE_HEIGHT + line_index * LINE_HEIGHT, size=CAPTION_SIZE)

    def _add_panes(self, top: int) -> list[Rect]:
        legends = {
            "Feature tracks": {"tracked": RECOVERED, "ends in this frame": drawing.LOST}
            if self._tracks
            else {"not measured": drawing.GRID},
            "World errors": {"deformed, changed or badly filled": drawing.ERROR, "dark: not measured": drawing.GRID}
            if self._error_maps
            else {"not measured": drawing.GRID},
        }
        width, height = self._pane_size
        for left, (title, legend) in zip(COLUMN_LEFTS, legends.items(), strict=True):
            title_end = draw_text(self._background, title, left, top - LINE_HEIGHT)
            draw_legend(self._background, legend, title_end + GAP, top - LINE_HEIGHT + 4)
            Rect(left, top, COLUMN_WIDTH, height).get_view(self._background)[:] = drawing.SURFACE
        return [Rect(left + (COLUMN_WIDTH - width) // 2, top, width, height) for left in COLUMN_LEFTS]

    def _add_plots(self, top: int) -> list[PathPlot | Timeline]:
        evidence, width = self._scored.evidence, (COLUMN_WIDTH - GAP) // 2
        commanded = evidence.command.program and compute_commanded_curves(evidence)
        recovered = self._try_measure(lambda: compute_estimated_curves(evidence))
        curves = {color: values for color, values in ((COMMANDED, commanded), (RECOVERED, recovered)) if values}
        lefts = (GAP, 2 * GAP + width, COLUMN_LEFTS[1])
        view_title, position_plot = build_position_plot(Rect(lefts[0], top, width, PLOT_HEIGHT), curves)
        plots: dict[str, PathPlot | Timeline] = {
            f"{'Subject' if commanded and evidence.controls_subject else 'Camera'} {view_title}": position_plot,
            "View direction": DirectionPlot(Rect(lefts[1], top, width, PLOT_HEIGHT), curves),
            "Metrics by frame (1 is best)": Timeline(Rect(lefts[2], top, COLUMN_WIDTH, PLOT_HEIGHT), self._scored),
        }
        for left, (title, plot) in zip(lefts, plots.items(), strict=True):
            draw_text(self._background, title, left, top - LINE_HEIGHT)
            plot.draw_background(self._background)
        legend = {
            "commanded" if commanded else "no command": COMMANDED if commanded else drawing.GRID,
            "recovered from the video" if recovered else "no path recovered": RECOVERED if recovered else drawing.GRID,
        }
        draw_legend(self._background, legend, GAP, top + PLOT_HEIGHT + 6)
        return list(plots.values())

    def _draw_status(self, image: np.ndarray, frame_index: int) -> None:
        evidence = self._scored.evidence
        counter = f"Frame {frame_index}"
        draw_text(image, counter, WIDTH - GAP - drawing.measure_text("Frame 00000"), 20)
        if evidence.command.program:
            step = evidence.asked.steps[max(0, frame_index - 1)]
            command = "follow a trajectory" if self._is_free_trajectory else describe_motion(step)
            top = self._height - LINE_HEIGHT - 2
            draw_text(image, f"Command: {command}", COLUMN_LEFTS[1], top, COMMANDED, SMALL_TEXT_SIZE)


def format_headline(result: Result) -> tuple[str, str]:
    """Return the score, and how it is composed."""
    world_quality = result.metrics.get("world_quality")
    if result.score is None:
        return "No score" if world_quality is None else f"World quality {world_quality:.2f}", f"{result.task} task"
    breakdown = f"{result.task} task"
    if failed_gates := [name for name, passed in result.gates.items() if not passed]:
        breakdown += f", failed gate: {', '.join(failed_gates)}"
    elif world_quality is not None and result.task_score not in (None, result.score):
        breakdown = f"= {result.task} task {result.task_score:.1f} × world quality {world_quality:.2f}"
    return f"Score {result.score:.1f}", breakdown


def _wrap_caption(text: str) -> list[str]:
    lines = drawing.wrap_text(text, WIDTH - 3 * GAP, CAPTION_SIZE)
    if len(lines) > MAX_CAPTION_LINES:
        lines[MAX_CAPTION_LINES - 1 :] = [f"{lines[MAX_CAPTION_LINES - 1]}..."]
    return lines
