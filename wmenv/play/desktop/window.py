"""The window, which forwards input events to a session and draws the session's state."""

import os
import sys
from collections import deque
from datetime import datetime
from time import monotonic

import numpy as np
import pygame

from wmenv.errors import InputError
from wmenv.play.desktop import drawing, keymap
from wmenv.play.session_group import SessionGroup

WINDOW_SIZE = 832, 480 + drawing.DASHBOARD_HEIGHT
POLL_MILLISECONDS, REDRAW_SECONDS = 4, 0.1
FPS_WINDOW_FRAMES = 60


def show_sessions(group: SessionGroup) -> None:
    """Run `group`, which has one session, in a window until the window is closed."""
    try:
        window = PlayWindow(group)
        group.start_workers()
        try:
            window.run_event_loop()
        finally:
            pygame.display.quit()  # close the window first: the model may be slow to stop
            group.close()
    finally:
        drawing.clear_font_cache()
        pygame.quit()


class PlayWindow:
    def __init__(self, group: SessionGroup) -> None:
        self._group, self._view = group, group.sessions[0].view
        self._screen = _open_display()
        self._displayed_frame: np.ndarray | None = None
        self._frame_times: deque[float] = deque(maxlen=FPS_WINDOW_FRAMES)
        self._is_open, self._shows_help, self._last_draw_time = True, False, 0.0

    def run_event_loop(self) -> None:
        while self._is_open:
            self._group.raise_failure()
            events = pygame.event.get()
            for event in events:
                self._handle_event(event)
            has_key_event = any(event.type in (pygame.KEYDOWN, pygame.KEYUP) for event in events)
            if (
                has_key_event
                or self._view.frame is not self._displayed_frame
                or monotonic() > self._last_draw_time + REDRAW_SECONDS
            ):
                self._draw_window()
            pygame.time.wait(POLL_MILLISECONDS)

    def _handle_event(self, event: pygame.event.Event) -> None:
        input_state = self._group.input_state
        if event.type == pygame.QUIT:
            self._is_open = False
        elif event.type == pygame.MOUSEMOTION and (any(event.buttons) or pygame.event.get_grab()):
            input_state.add_mouse_motion(*event.rel)
        elif event.type in (pygame.KEYDOWN, pygame.KEYUP) and event.scancode in keymap.MOTION_KEYS:
            (input_state.press_key if event.type == pygame.KEYDOWN else input_state.release_key)(
                keymap.MOTION_KEYS[event.scancode]
            )
        elif event.type == pygame.KEYDOWN and event.scancode in keymap.COMMAND_KEYS:
            self._handle_command(keymap.COMMAND_KEYS[event.scancode])

    def _handle_command(self, command: str) -> None:
        captured = pygame.event.get_grab()
        if command == "help" or (command == "escape" and self._shows_help):
            self._shows_help = not self._shows_help
        elif command == "mouse" or (command == "escape" and captured):
            pygame.event.set_grab(not captured)  # a grabbed, hidden pointer reports unbounded relative motion
            pygame.mouse.set_visible(captured)
        elif command == "escape":
            self._is_open = False
        elif command == "screenshot":
            self._save_screenshot()
        else:
            self._group.send_command(command)

    def _save_screenshot(self) -> None:
        path = self._group.output_directory / f"screenshot-{datetime.now():%Y%m%d-%H%M%S-%f}.png"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                pygame.image.save(self._screen, file, "png")
        except OSError as error:
            self._view.show_notification(f"not saved: {error.filename}: {error.strerror}")
        else:
            self._view.show_notification(f"saved {path}")
            print(f"saved {path}", flush=True)

    def _draw_window(self) -> None:
        screen, view = self._screen, self._view
        frame, review, fps = view.frame, view.review, self._update_frame_rate(view.frame)
        width, height = screen.get_size()
        area = pygame.Rect(0, 0, width, max(1, height - drawing.DASHBOARD_HEIGHT))
        screen.fill(drawing.BACKGROUND_COLOR, area)
        if review:
            drawing.draw_review(screen, area, review)
        elif frame is not None:
            drawing.draw_frame(screen, frame, area)
        else:
            drawing.draw_text(
                screen,
                view.format_busy_status(),
                drawing.LARGE_FONT,
                drawing.SECONDARY_COLOR,
                width,
                center=area.center,
            )
        if view.notification:
            drawing.draw_notification(screen, area, view.notification)
        if self._shows_help:
            drawing.draw_help(screen, area)
        bar = pygame.Rect(0, area.bottom, width, drawing.DASHBOARD_HEIGHT)
        drawing.draw_dashboard(screen, bar, view, self._group.input_state.pressed_keys, fps)
        pygame.display.flip()

    def _update_frame_rate(self, frame: np.ndarray | None) -> float | None:
        """Return the rate at which the latest `FPS_WINDOW_FRAMES` new frames were displayed."""
        times, self._last_draw_time = self._frame_times, monotonic()
        if not self._view.is_streaming:
            times.clear()
        elif frame is not self._displayed_frame:
            times.append(self._last_draw_time)
        self._displayed_frame = frame
        return (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else None


def _open_display() -> pygame.Surface:
    if sys.platform == "linux":  # otherwise, with no display, SDL falls back to an offscreen driver
        os.environ.setdefault("SDL_VIDEODRIVER", "x11,wayland" if os.environ.get("WAYLAND_DISPLAY") else "x11")
    try:
        pygame.display.init()
        screen = pygame.display.set_mode(WINDOW_SIZE, pygame.RESIZABLE)
    except pygame.error as error:
        raise InputError(
            f"play needs a display, but none is available ({error}); add --web to play in a browser"
        ) from None
    pygame.font.init()
    pygame.display.set_caption("wmenv play")
    pygame.key.stop_text_input()  # otherwise macOS opens its accent menu while a letter key is down
    return screen
