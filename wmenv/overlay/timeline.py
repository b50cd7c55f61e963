"""The timeline: per-frame metric values, the commanded motion, and a cursor at the current frame."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from wmenv.evaluators.motion_descriptions import describe_motion
from wmenv.evaluators.scored_video import ScoredVideo
from wmenv.overlay.drawing import (
    COMMANDED,
    ERROR,
    FOREGROUND,
    GRID,
    MUTED,
    SMALL_TEXT_SIZE,
    SURFACE,
    Color,
    Rect,
    draw_dot,
    draw_legend,
    draw_polylines,
    draw_text,
    measure_text,
)
from wmenv.programs import ProgramSegment

CURVE_COLORS = ((110, 220, 140), (185, 150, 255))
AXIS_WIDTH, LEGEND_HEIGHT, BAND_HEIGHT, PADDING = 26, 36, 26, 10
MAX_FRAME_TICKS = 8


class Timeline:
    def __init__(self, rect: Rect, scored: ScoredVideo) -> None:
        self._rect, self._scored, self._last_index = rect, scored, scored.evidence.seen.frames - 1
        segments = scored.evidence.program.get_segments() if scored.evidence.command.program else []
        self._segments = [segment for segment in segments if segment.keys]  # a free trajectory has no keys
        self._axis_y = rect.height - BAND_HEIGHT * (2 if self._segments else 1)

    def draw_background(self, image: np.ndarray) -> None:
        view = self._rect.get_view(image)
        view[:] = SURFACE
        for value in (0, 1):
            y = self._to_y(value)
            draw_polylines(view, [[(AXIS_WIDTH, y), (self._rect.width - PADDING, y)]], GRID)
            draw_text(view, str(value), 8, y - 11, MUTED, SMALL_TEXT_SIZE)
        for frame_index in range(0, self._last_index + 1, _choose_tick_step(self._last_index)):
            label = str(frame_index)
            width = measure_text(label, SMALL_TEXT_SIZE)
            left = min(self._to_x(frame_index) - width / 2, self._rect.width - width - 2)
            draw_text(view, label, left, self._axis_y + 3, MUTED, SMALL_TEXT_SIZE)
        self._draw_segments(view, self._segments)
        legend = {}
        for name, (curve, color) in self._select_curves().items():
            self._draw_curve(view, curve, color)
            legend[f"{name.replace('_', ' ')} {self._scored.measures[name].value:.2f}"] = color
        draw_legend(view, legend or {"no metric has per-frame values": SURFACE}, AXIS_WIDTH, 4)

    def draw_frame(self, image: np.ndarray, frame_index: int) -> None:
        x = self._to_x(frame_index)
        draw_polylines(self._rect.get_view(image), [[(x, LEGEND_HEIGHT - 6), (x, self._axis_y + 2)]], FOREGROUND)

    def _select_curves(self) -> dict[str, tuple[np.ndarray, Color]]:
        """Return the curves of world quality and of the score's other metrics, if their values are in [0, 1]."""
        colors, curves = cycle(CURVE_COLORS), {}
        for name in dict.fromkeys((*self._scored.deciding_names, "world_quality")):
            measure = self._scored.measures.get(name)
            if measure and measure.curve is not None and not ((measure.curve < 0) | (measure.curve > 1)).any():
                curves[name] = measure.curve, ERROR if name == "world_quality" else next(colors)
        return curves

    def _draw_curve(self, view: np.ndarray, curve: np.ndarray, color: Color) -> None:
        indices = np.flatnonzero(np.isfinite(curve))
        points = np.column_stack([self._to_x(indices), self._to_y(curve[indices])])
        runs = np.split(points, np.flatnonzero(np.diff(indices) > 1) + 1)
        draw_polylines(view, [run for run in runs if len(run) > 1], color, 2)
        for run in runs:
            if len(run) == 1:
                draw_dot(view, run[0], 2.5, color)

    def _draw_segments(self, view: np.ndarray, segments: Sequence[ProgramSegment]) -> None:
        top = self._rect.height - BAND_HEIGHT
        for keys, start, end in segments:
            left, right = round(self._to_x(start)), round(self._to_x(end))
            band = Rect(left, top, max(1, right - left - 2), BAND_HEIGHT - 4).get_view(view)
            band[:] = GRID
            description = describe_motion(self._scored.evidence.asked.steps[start:end].sum(axis=0))
            for label in filter(None, (description, description.replace("move ", "").replace(" and ", " + "), keys)):
                if (margin := band.shape[1] - measure_text(label, SMALL_TEXT_SIZE)) >= 2:
                    draw_text(band, label, margin / 2, 0, COMMANDED, SMALL_TEXT_SIZE)
                    break

    def _to_x(self, frame_index: int | np.ndarray) -> Any:
        return np.interp(frame_index, [0, self._last_index], [AXIS_WIDTH, self._rect.width - PADDING])

    def _to_y(self, value: float | np.ndarray) -> Any:
        return np.interp(value, [0, 1], [self._axis_y, LEGEND_HEIGHT])


def _choose_tick_step(last_index: int) -> int:
    steps = (base * 10**exponent for exponent in range(6) for base in (1, 2, 5))
    return next(step for step in steps if last_index / step <= MAX_FRAME_TICKS)
