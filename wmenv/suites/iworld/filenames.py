"""Parsing of iWorld-Bench file names, which encode the commanded motion."""

import re
from typing import NamedTuple

import numpy as np

from wmenv.actions import DEGREES_PER_STEP, TRANSLATION_PER_STEP, Action, action_from_ids
from wmenv.cases import TaskName
from wmenv.geometry import compose_poses
from wmenv.programs import BENCHMARK_STEPS, LEGACY_SPEED_FACTOR, MEMORY_PROGRAMS, ActionRepeat, Program

KEY_SPEEDS = np.repeat([TRANSLATION_PER_STEP, np.radians(DEGREES_PER_STEP)], 3)
_MEMORY_PATTERN = re.compile(r"(?:^|_)memory_([1-8])(?:_|$)", re.IGNORECASE)
_CONTROL_PATTERN = re.compile(r"(?:^|_)camera_([0-4])_([0-8])_([0-8])$", re.IGNORECASE)


class FilenameCommand(NamedTuple):
    task: TaskName
    group: str
    program: Program
    poses: np.ndarray
    """(frames, 4, 4) camera-to-world poses, as in the benchmark's camera file of that name."""


def parse_filename_command(stem: str) -> FilenameCommand | None:
    """Return the command encoded in a `stem` such as "…_memory_3" or "…_camera_2_1_3", or None."""
    if match := _MEMORY_PATTERN.search(stem):
        program = MEMORY_PROGRAMS[int(match[1])]
        return FilenameCommand("memory", "memory", program, program.poses())
    if match := _CONTROL_PATTERN.search(stem):
        level, translation, rotation = map(int, match.groups())
        action = action_from_ids(translation, rotation)
        program = Program((ActionRepeat(action, BENCHMARK_STEPS),))
        is_legacy_diagonal = level == 1 and action.difficulty == 2 and 0 in (translation, rotation)
        poses = _compute_legacy_diagonal_poses(action) if is_legacy_diagonal else program.poses()
        return FilenameCommand("control", f"control-{action.difficulty}", program, poses)
    return None


def _compute_legacy_diagonal_poses(action: Action) -> np.ndarray:
    """Return the (frames, 4, 4) poses of a legacy file that labels a single diagonal action as level 1.

    These files move at full speed on each axis, and apply yaw before pitch.
    """
    speeds = np.sign(action) * KEY_SPEEDS * LEGACY_SPEED_FACTOR
    translations, rotations = np.hsplit(np.arange(BENCHMARK_STEPS + 1)[:, None] * speeds, 2)
    return compose_poses(translations, rotations * [0, 1, 0]) @ compose_poses(0 * translations, rotations * [1, 0, 0])
