"""Measures how far ±1 gray level and a re-encode move the score: python benchmarks/stability.py CLIP=PROGRAM..."""

import sys
from pathlib import Path

import numpy as np

import wmenv
from wmenv.video import ENCODER_OPTIONS, encode_video, open_video

TOLERANCE, MIN_STABLE_FRACTION = 2, 0.95


def measure_scores(video, program):
    result = wmenv.score(video, program)
    return result.task_score, result.score


def add_noise(frames):
    rng = np.random.default_rng(0)
    return [(frame + rng.integers(-1, 2, frame.shape, np.int16)).clip(0, 255).astype(np.uint8) for frame in frames]


def main(arguments):
    changes = []
    for path, program in (argument.split("=") for argument in arguments):
        frames = list(video := open_video(path))
        variants = (
            frames,
            add_noise(frames),
            open_video(encode_video(frames, video.fps, ENCODER_OPTIONS | {"crf": "20"})),
        )
        scores = np.array([measure_scores(variant, program) for variant in variants], float)
        changes.append(np.abs(scores[1:] - scores[0]))
        print(f"{Path(path).stem:36} task_score {scores[:, 0].round(1)}, score {scores[:, 1].round(1)}", flush=True)
    stable_counts = (np.array(changes) <= TOLERANCE).sum(axis=0)
    for name, (task_count, count), medians in zip(
        ("noise", "re-encode"), stable_counts, np.median(changes, axis=0), strict=True
    ):
        print(
            f"{name}: task_score {task_count} and score {count} of {len(changes)} within {TOLERANCE}; medians {medians}"
        )
    return int(stable_counts.min() < MIN_STABLE_FRACTION * len(changes))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
