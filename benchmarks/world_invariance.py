"""Measures how far harmless transformations move `world_quality`: python benchmarks/world_invariance.py CLIP..."""

import sys
from pathlib import Path

import numpy as np

import wmenv
from wmenv.audit.perturbations import PERTURBATIONS
from wmenv.audit.source_videos import AuditClip
from wmenv.evaluators.commands import Command
from wmenv.video import open_video

TRANSFORMATIONS = ("re-encode", "smaller", "larger", "letterbox", "half the rate")
TOLERANCE, MIN_STABLE_FRACTION = 0.05, 0.9


def measure_world_quality(clip):
    return wmenv.measure_world(clip.frames)["world_quality"].value


def main(paths):
    changes = []
    for path in paths:
        clip = AuditClip(list(video := open_video(path)), video.fps, wmenv.Program(()), Command())
        value = measure_world_quality(clip)
        changes.append([measure_world_quality(PERTURBATIONS[name].apply(clip, 1)) - value for name in TRANSFORMATIONS])
        print(f"{Path(path).stem:36} {value:.2f}", *(f"{change:+.2f}" for change in changes[-1]), flush=True)
    stable_counts = (np.abs(changes) <= TOLERANCE).sum(axis=0)
    for name, count in zip(TRANSFORMATIONS, stable_counts, strict=True):
        print(f"{name}: {count} of {len(paths)} within {TOLERANCE}")
    return int(stable_counts.min() < MIN_STABLE_FRACTION * len(paths))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
