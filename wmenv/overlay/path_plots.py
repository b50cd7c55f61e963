"""Plots of the commanded and recovered paths: the position, and the view direction."""

import numpy as np

from wmenv.evaluators.thresholds import MIN_READABLE_MOTION
from wmenv.overlay.drawing import (
    COMMANDED,
    GRID,
    MUTED,
    RECOVERED,
    SMALL_TEXT_SIZE,
    SURFACE,
    Color,
    Rect,
    draw_dot,
    draw_polylines,
    draw_text,
    measure_text,
)
from wmenv.overlay.paths import Curves

MARGIN = 30
MAX_DRAWN_POINTS = 500
# The smallest plotted ranges, so that estimation noise is not magnified into a path: scene depths, and degrees.
MIN_POSITION_RANGE, MIN_ANGLE_RANGE = 0.15, 20.0
THICKNESSES = {COMMANDED: 5, RECOVERED: 2}  # the commanded path stays visible beneath an identical recovered one


class PathPlot:
    """(N, 2) paths by color, with equal axis scales. The part up to the current frame is highlighted."""

    def __init__(
        self, rect: Rect, paths: dict[Color, np.ndarray], min_range: float, axis_labels: tuple[str, str]
    ) -> None:
        self._rect, self._axis_labels = rect, axis_labels
        points, size = np.vstack([np.zeros(2), *paths.values()]), np.array([rect.width, rect.height])
        scale = ((size - 2 * MARGIN) / np.maximum(np.ptp(points, axis=0), min_range)).min() * np.array([1, -1])
        self._origin = size / 2 - scale * (points.min(axis=0) + points.max(axis=0)) / 2
        self._paths = {color: self._origin + scale * path for color, path in paths.items()}

    def draw_background(self, image: np.ndarray) -> None:
        view, (x, y), (_, _, width, height) = self._rect.get_view(image), self._origin, self._rect
        view[:] = SURFACE
        draw_polylines(view, [[(0, y), (width, y)], [(x, 0), (x, height)]], GRID)
        x_label, y_label = self._axis_labels
        draw_text(view, x_label, width - measure_text(x_label, SMALL_TEXT_SIZE) - 4, y + 4, MUTED, SMALL_TEXT_SIZE)
        draw_text(view, y_label, min(x + 6, width - measure_text(y_label)), 2, MUTED, SMALL_TEXT_SIZE)
        for color, path in self._paths.items():
            red, green, blue = np.average([SURFACE, color], axis=0, weights=[2, 1]).astype(int).tolist()
            draw_polylines(view, [_subsample_path(path)], (red, green, blue), THICKNESSES[color])

    def draw_frame(self, image: np.ndarray, frame_index: int) -> None:
        view = self._rect.get_view(image)
        for color, path in self._paths.items():
            draw_polylines(view, [_subsample_path(path[: frame_index + 1])], color, THICKNESSES[color])
            draw_dot(view, path[frame_index], THICKNESSES[color] + 4, color)


def build_position_plot(rect: Rect, curves: dict[Color, Curves]) -> tuple[str, PathPlot]:
    """Return a title and the plot. The view is from behind if the command is mostly vertical, and else from above."""
    reference = next(iter(curves.values()), None)
    is_vertical = reference is not None and np.ptp(reference["up"]) > max(
        np.ptp(reference["forward"]), MIN_READABLE_MOTION
    )
    axis = "up" if is_vertical else "forward"
    paths = {color: np.column_stack([values["right"], values[axis]]) for color, values in curves.items()}
    extents = {color: np.linalg.norm(path, axis=1).max() for color, path in paths.items()}
    if extents.get(COMMANDED) and extents.get(RECOVERED, 0) >= MIN_READABLE_MOTION:  # a video has no absolute scale
        paths[COMMANDED] *= extents[RECOVERED] / extents[COMMANDED]
    title = f"path, from {'behind' if is_vertical else 'above'}"
    return title, PathPlot(rect, paths, MIN_POSITION_RANGE, ("right", axis))


class DirectionPlot(PathPlot):
    """Pan against tilt, with their current values in degrees."""

    def __init__(self, rect: Rect, curves: dict[Color, Curves]) -> None:
        self._angles = {color: np.column_stack([values["pan"], values["tilt"]]) for color, values in curves.items()}
        super().__init__(rect, self._angles, MIN_ANGLE_RANGE, ("turn right", "tilt up"))

    def draw_frame(self, image: np.ndarray, frame_index: int) -> None:
        super().draw_frame(image, frame_index)
        for column, (color, angles) in enumerate(self._angles.items()):
            pan, tilt = map(round, angles[frame_index])
            left = self._rect.left + 6 + column * self._rect.width // 2
            draw_text(image, f"turn {pan}°, tilt {tilt}°", left, self._rect.bottom - 22, color, SMALL_TEXT_SIZE)


def _subsample_path(path: np.ndarray) -> np.ndarray:
    return path[np.linspace(0, len(path) - 1, min(len(path), MAX_DRAWN_POINTS)).round().astype(int)]
