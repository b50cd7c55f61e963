"""Draws text, frames, the dashboard (keys, status and map) and overlays on a pygame surface."""

from functools import cache, lru_cache

import numpy as np
import pygame

from wmenv.play.desktop.keymap import HELP_ROWS
from wmenv.play.score_summary import ScoreSummary
from wmenv.play.view_state import EpisodeReview, MapTrajectory, ViewState

TEXT_COLOR, SECONDARY_COLOR, ACCENT_COLOR, WARNING_COLOR = (
    (235, 237, 240),
    (150, 156, 168),
    (92, 200, 160),
    (245, 190, 90),
)
BACKGROUND_COLOR, PANEL_COLOR, KEYCAP_COLOR = (12, 13, 16), (26, 28, 34), (52, 56, 66)
SMALL_FONT, NORMAL_FONT, LARGE_FONT = 19, 23, 44

Color = tuple[int, int, int]
# The built-in font has no arrow glyphs. Programs accept these words as well.
_ARROW_NAMES = str.maketrans({"↑": "up", "↓": "down", "←": "left", "→": "right", "\0": None})


def draw_text(
    screen: pygame.Surface, text: str, size: int, color: Color, max_width: int = 10_000, **anchor: tuple[int, int]
) -> None:
    """Draw one line at an `anchor` such as `topleft`, eliding its middle to fit `max_width` pixels."""
    line = _render_line(text, size, color, max_width)
    screen.blit(line, line.get_rect(**anchor))


def draw_frame(screen: pygame.Surface, frame: np.ndarray, area: pygame.Rect) -> pygame.Rect:
    """Draw `frame` scaled to fit `area`, and return the rectangle that it covers."""
    surface = pygame.image.frombuffer(frame.data, (frame.shape[1], frame.shape[0]), "RGB")
    frame_rect = surface.get_rect().fit(area)
    if frame_rect.size != surface.get_size():
        surface = pygame.transform.smoothscale(surface.convert(), frame_rect.size)
    screen.blit(surface, frame_rect)
    return frame_rect


def clear_font_cache() -> None:
    """Clear cached fonts and rendered text, which become invalid when pygame's font module quits."""
    _get_font.cache_clear()
    _render_line.cache_clear()


@lru_cache(maxsize=128)
def _render_line(text: str, size: int, color: Color, max_width: int) -> pygame.Surface:
    font, full_text = _get_font(size), text.translate(_ARROW_NAMES)
    elided_text, half_length = full_text, min(len(full_text) // 2, 100)
    while half_length > 1 and (len(elided_text) > 400 or font.size(elided_text)[0] > max_width):
        half_length -= 1
        elided_text = f"{full_text[:half_length]} ... {full_text[-half_length:]}"
    return font.render(elided_text, True, color)


@cache
def _get_font(size: int) -> pygame.font.Font:
    return pygame.font.Font(None, size)


DASHBOARD_HEIGHT, MARGIN = 104, 12
KEYCAP_SIZE, KEYCAP_PITCH = 32, 36
# The column and row of each keycap.
KEYCAP_POSITIONS = {
    "W": (1, 0),
    "A": (0, 1),
    "S": (1, 1),
    "D": (2, 1),
    "↑": (4.3, 0),
    "←": (3.3, 1),
    "↓": (4.3, 1),
    "→": (5.3, 1),
}
ARROW_ANGLES = {"↑": 0, "→": 90, "↓": 180, "←": 270}
MIN_MAP_SPAN, MAX_MAP_POINTS = 2.0, 500


def draw_dashboard(
    screen: pygame.Surface, bar: pygame.Rect, view: ViewState, pressed_keys: frozenset[str], fps: float | None
) -> None:
    screen.fill(PANEL_COLOR, bar)
    _draw_keys(screen, bar, pressed_keys, view.list_applied_keys())
    map_rect = pygame.Rect(bar.right - 140, bar.top + 8, 132, bar.height - 16)
    _draw_map(screen, map_rect, view.trajectory)
    left, right = bar.left + MARGIN + 7 * KEYCAP_PITCH - MARGIN, map_rect.left - MARGIN
    text_width, rows = right - left, [bar.top + y for y in (24, 52, 80)]
    draw_text(screen, view.title, NORMAL_FONT, TEXT_COLOR, text_width - 90, midleft=(left, rows[0]))
    draw_text(screen, "- fps" if fps is None else f"{fps:.1f} fps", NORMAL_FONT, TEXT_COLOR, midright=(right, rows[0]))
    count, live_score = view.format_step_count(), view.live_score
    if live_score and live_score.score is not None:
        count += f"    live score {live_score.score:.0f}"
    draw_text(screen, count, SMALL_FONT, SECONDARY_COLOR, midleft=(left, rows[2]))
    draw_text(screen, "H for help", SMALL_FONT, SECONDARY_COLOR, midright=(right, rows[2]))
    busy_status = view.format_busy_status()
    draw_text(
        screen,
        busy_status or view.format_status(),
        SMALL_FONT,
        WARNING_COLOR if busy_status else ACCENT_COLOR,
        text_width,
        midleft=(left, rows[1]),
    )


def _draw_keys(screen: pygame.Surface, bar: pygame.Rect, pressed_keys: frozenset[str], applied: list[str]) -> None:
    """Draw the keycaps: filled while pressed, and outlined while part of the applied action."""
    for key, (column, row) in KEYCAP_POSITIONS.items():
        keycap = pygame.Rect(
            bar.left + MARGIN + column * KEYCAP_PITCH, bar.top + 18 + row * KEYCAP_PITCH, KEYCAP_SIZE, KEYCAP_SIZE
        )
        pygame.draw.rect(screen, ACCENT_COLOR if key in pressed_keys else KEYCAP_COLOR, keycap, border_radius=6)
        if key in applied:
            pygame.draw.rect(screen, TEXT_COLOR, keycap, 2, border_radius=6)
        label_color = BACKGROUND_COLOR if key in pressed_keys else TEXT_COLOR
        if key in ARROW_ANGLES:
            pygame.draw.polygon(screen, label_color, _make_arrow(keycap.center, ARROW_ANGLES[key]))
        else:
            draw_text(screen, key, NORMAL_FONT, label_color, center=keycap.center)


def _draw_map(screen: pygame.Surface, map_rect: pygame.Rect, trajectory: MapTrajectory) -> None:
    pygame.draw.rect(screen, BACKGROUND_COLOR, map_rect, border_radius=6)
    positions = np.array(trajectory.sample_positions(MAX_MAP_POINTS)) * [1, -1]
    low, high = positions.min(axis=0), positions.max(axis=0)
    scale = ((np.array(map_rect.size) - 24) / np.maximum(high - low, MIN_MAP_SPAN)).min()
    points = ((positions - (low + high) / 2) * scale + map_rect.center).tolist()
    pygame.draw.lines(screen, ACCENT_COLOR, False, points, 2)
    pygame.draw.circle(screen, SECONDARY_COLOR, points[0], 4)
    pygame.draw.polygon(screen, TEXT_COLOR, _make_arrow(points[-1], trajectory.heading))


def _make_arrow(center: tuple[float, float], clockwise_degrees: float) -> list[pygame.Vector2]:
    return [pygame.Vector2(corner).rotate(clockwise_degrees) + center for corner in ((0, -7), (6, 6), (0, 3), (-6, 6))]


GAP, LINE_HEIGHT, SMALL_LINE_HEIGHT, SUMMARY_HEIGHT = 12, 26, 22, 210


def draw_review(screen: pygame.Surface, area: pygame.Rect, review: EpisodeReview) -> None:
    half = pygame.Rect(0, area.top + 32, (area.width - 3 * GAP) // 2, max(1, area.height - 32 - SUMMARY_HEIGHT))
    for left, frame, label in (
        (GAP, review.first_frame, "first frame"),
        (half.width + 2 * GAP, review.last_frame, "last frame"),
    ):
        frame_rect = draw_frame(screen, frame, half.move(left, 0))
        draw_text(screen, label, NORMAL_FONT, SECONDARY_COLOR, midbottom=(frame_rect.centerx, frame_rect.top - 6))
    summary, top, width = review.summary or ScoreSummary("scoring ..."), frame_rect.bottom + GAP, area.width - 2 * GAP
    draw_text(screen, summary.headline, LARGE_FONT, ACCENT_COLOR, width, midtop=(area.centerx, top))
    metrics = [f"{metric.label} {metric.value:.2f}" for metric in summary.metrics]
    lines = [
        *((line, ACCENT_COLOR) for line in _wrap_items(summary.breakdown.split(), " ", width)),
        *((line, TEXT_COLOR) for line in _wrap_items(summary.explanation.split(), " ", width)),
        *((line, SECONDARY_COLOR) for line in _wrap_items(metrics, "     ", width)),
    ]
    for index, (line, color) in enumerate(lines):
        draw_text(screen, line, SMALL_FONT, color, width, midtop=(area.centerx, top + 38 + SMALL_LINE_HEIGHT * index))


def _wrap_items(items: list[str], separator: str, max_width: int) -> list[str]:
    """Join `items` into lines of at most `max_width` pixels in the small font."""
    lines: list[str] = []
    for item in items:
        if lines and _get_font(SMALL_FONT).size((lines[-1] + separator + item).translate(_ARROW_NAMES))[0] <= max_width:
            lines[-1] += separator + item
        else:
            lines.append(item)
    return lines


def draw_help(screen: pygame.Surface, area: pygame.Rect) -> None:
    panel = pygame.Rect(0, 0, 560, LINE_HEIGHT * len(HELP_ROWS) + 2 * GAP)
    panel.center = area.center
    pygame.draw.rect(screen, PANEL_COLOR, panel, border_radius=10)
    for index, (keys, effect) in enumerate(HELP_ROWS):
        y = panel.top + GAP + LINE_HEIGHT * index + LINE_HEIGHT // 2
        draw_text(screen, keys, NORMAL_FONT, ACCENT_COLOR, midright=(panel.left + 170, y))
        draw_text(screen, effect, NORMAL_FONT, TEXT_COLOR, midleft=(panel.left + 190, y))


def draw_notification(screen: pygame.Surface, area: pygame.Rect, text: str) -> None:
    strip = pygame.Rect(0, 0, area.width, LINE_HEIGHT + 4)
    strip.bottomleft = area.bottomleft
    screen.fill(PANEL_COLOR, strip)
    draw_text(screen, text, SMALL_FONT, WARNING_COLOR, strip.width - 2 * GAP, center=strip.center)
