"""The frame rate and memory of `wmenv play` at 832x480: python benchmarks/play.py

No window opens unless SDL_VIDEODRIVER names a driver, such as x11. Recording and the live score are enabled.
"""

import os
import threading
import time
from pathlib import Path

from isolation import run_in_subprocess

CONFIGURATIONS = ((30, 300), (1000, 200), (1000, 2000))  # (frame rate limit, frame count)


def measure_frame_rate(fps, frame_count):
    """Return frames per second and CPU-seconds per frame while W and the right arrow are held."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    from wmenv import WorldEnv
    from wmenv.play import SIM_SIZE, case_iterator
    from wmenv.play.desktop import window
    from wmenv.play.session_group import SessionGroup

    group = SessionGroup.from_models(
        [("sim", lambda: WorldEnv(**SIM_SIZE), fps)],
        lambda: case_iterator.make_case_iterator("street:7", None, None, 0),
        None,
        Path(),
    )
    (session,) = group.sessions
    samples = []

    def send_input():
        session.input_state.press_key("W")
        session.input_state.press_key("→")
        for step in (1, 1 + frame_count):
            while session.view.step < step:
                time.sleep(0.01)
            samples.append((session.view.step, time.perf_counter(), time.process_time()))
        window.pygame.event.post(window.pygame.event.Event(window.pygame.QUIT))

    threading.Thread(target=send_input, daemon=True).start()
    window.show_sessions(group)
    rendered_count, wall, cpu = (last - first for first, last in zip(*samples, strict=True))
    return rendered_count / wall, cpu / rendered_count


if __name__ == "__main__":
    print(f"{'--fps':>6}{'frames':>8}{'measured fps':>15}{'CPU-ms/frame':>16}{'peak MB':>9}")
    for fps, frames in CONFIGURATIONS:
        (rate, cpu), peak = run_in_subprocess(measure_frame_rate, fps, frames)
        print(f"{fps:6}{frames:8}{rate:15.1f}{1000 * cpu:16.1f}{peak:9.0f}")
