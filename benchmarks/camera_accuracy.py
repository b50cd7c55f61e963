"""Measures camera recovery on clips with reference poses: python benchmarks/camera_accuracy.py CLIP...

The poses of NAME.mp4 are in NAME.txt, in RealEstate10K's format. Each clip is also measured in reverse. The distance
between the two estimates is free of the reference's own error.
"""

import sys
from pathlib import Path

import numpy as np

import wmenv
from wmenv.video import open_video


def read_reference_poses(path):
    rows = [line.split() for line in path.read_text().splitlines()]
    extrinsics = np.array([row[7:] for row in rows if len(row) == 19], float).reshape(-1, 3, 4)
    return np.linalg.inv(np.concatenate([extrinsics, np.tile([0, 0, 0, 1], (len(extrinsics), 1, 1))], axis=1))


def compute_pose_errors(estimated, expected):
    """Return the mean rotation error in degrees, and the mean position error in percent of the largest displacement."""
    estimated, expected = (np.linalg.inv(poses[0]) @ poses for poses in (estimated, expected))
    cosines = ((estimated[:, :3, :3] * expected[:, :3, :3]).sum(axis=(1, 2)) - 1) / 2
    centers, expected_centers = estimated[:, :3, 3], expected[:, :3, 3]
    scale = max(0, (centers * expected_centers).sum() / max((centers**2).sum(), 1e-12))
    distances = (
        np.linalg.norm(scale * centers - expected_centers, axis=1) / np.linalg.norm(expected_centers, axis=1).max()
    )
    return np.degrees(np.arccos(cosines.clip(-1, 1))).mean(), 100 * distances.mean()


def main(paths):
    errors = []
    for path in map(Path, paths):
        frames, expected = list(open_video(path)), read_reference_poses(path.with_suffix(".txt"))
        forward, backward = (wmenv.recover_camera(clip).poses for clip in (frames, frames[::-1]))
        pairs = (forward, expected), (backward, expected[::-1]), (backward[::-1], forward)
        errors.append([compute_pose_errors(*pair) for pair in pairs])
        print(f"{path.stem:36}", *(f"{angle:5.2f}° {distance:5.1f} %" for angle, distance in errors[-1]), flush=True)
    for name, (angle, distance) in zip(("forward", "reversed", "between them"), np.median(errors, axis=0), strict=True):
        print(f"median, {name}: {angle:.2f}°, {distance:.2f} %")


if __name__ == "__main__":
    main(sys.argv[1:])
