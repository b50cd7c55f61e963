"""The cost of each neural network at 832x480, on the GPU if there is one: python benchmarks/neural.py

Requires the `neural` extra. If a network's weights are unavailable, the reason is printed.
"""

import time

import wmenv
from wmenv.cases import Subject

FRAME_COUNT = 5
SUBJECT = Subject(box=(380, 160, 460, 360), in_pixels=True)
NETWORKS = {
    "MUSIQ": ("image_quality", {}),
    "LPIPS": ("motion_smoothness_lpips", {}),
    "BRISQUE": ("noise", {"protocol": "iworld"}),
    "SAM 2": ("subject_control", {"program": "W", "subject": SUBJECT, "tracker": "sam2"}),
}


def time_metric(frames, metric, options):
    start_time = time.perf_counter()
    result = wmenv.score(frames, metrics=metric, **options)
    return result, time.perf_counter() - start_time


if __name__ == "__main__":
    env = wmenv.WorldEnv("sim", width=832, height=480)
    first, _ = env.reset(options={"case": wmenv.Case(id="bench", scene="subject:1")})
    frames = [first, *(env.step("W")[0] for _ in range(FRAME_COUNT - 1))]
    for name, (metric, options) in NETWORKS.items():
        result, first_call_seconds = time_metric(frames[:3], metric, options)
        if result.metrics[metric] is None:
            print(f"{name}: {result.notes[metric]}")
        else:
            seconds = time_metric(frames, metric, options)[1]
            print(
                f"{name}: {first_call_seconds:.1f} s for the first call, then {seconds / FRAME_COUNT:.2f} s per frame",
                flush=True,
            )
