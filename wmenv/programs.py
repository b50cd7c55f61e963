"""A program is the action sequence of a whole episode, as data or as text ("W:40 S:40")."""

import re
from collections.abc import Iterable
from itertools import groupby, islice, pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from wmenv import geometry
from wmenv.actions import Action, ActionLike, as_action, parse_action
from wmenv.errors import InputError

BENCHMARK_STEPS = 80
# The benchmark's memory files, and its older ones, spread the motion of 80 steps over 81.
LEGACY_SPEED_FACTOR = 80 / 81
MAX_STEPS = 1_000_000
# A free trajectory, which no keys describe, is scored in this many segments.
FREE_TRAJECTORY_SEGMENT_COUNT = 4
# Camera files are rounded, so pose deltas that differ by less than this are treated as equal.
POSE_DELTA_TOLERANCE = 1e-7
LATENT_COUNT_PATTERN = re.compile(r"(?<=[A-Za-z]) ?- ?([0-9]{1,9})(?:\.[0-9]+)?(?=[\s,]|$)")
STEPS_PER_LATENT = 4


class ActionRepeat(NamedTuple):
    action: Action
    steps: int


class ProgramSegment(NamedTuple):
    """A frame range of a program, inclusive, with constant `keys`. They are None on a free trajectory."""

    keys: str | None
    start_frame: int
    end_frame: int


class Program(msgspec.Struct, frozen=True):
    """A run-length encoded action sequence. N steps produce N + 1 frames."""

    holds: tuple[ActionRepeat, ...]

    def __post_init__(self) -> None:
        counts = [steps for _, steps in self.holds]
        _check_length(sum(counts))
        if counts and min(counts) < 0:
            raise InputError(f"an action's step count cannot be negative, got {min(counts)}")

    @classmethod
    def parse(cls, text: str) -> "Program":
        """Parse keys and step counts. Without counts, the benchmark's 80 steps are divided equally.

        HY-WorldPlay's pose strings, such as "w-4, right-4", are also accepted. They count latent frames.
        """
        text = LATENT_COUNT_PATTERN.sub(_convert_latent_count, text)
        tokens = re.sub(" ?([:+]) ?", r"\1", " ".join(text.split())).replace(",", " ").split()
        _check_length(len(tokens))
        if not tokens:
            raise InputError("the program is empty; expected keys and counts, such as 'W:40 S:40'")
        if not any(":" in token for token in tokens):
            tokens = [f"{token}:{max(1, BENCHMARK_STEPS // len(tokens))}" for token in tokens]
        return cls._merge_repeats(map(_parse_repeat, tokens))

    @classmethod
    def from_actions(cls, actions: "ProgramLike") -> "Program":
        """Create a program from one action per step or from text. A `Program` is returned unchanged."""
        if isinstance(actions, Program):
            return actions
        if isinstance(actions, str):
            return cls.parse(actions)
        return cls._merge_repeats(ActionRepeat(as_action(action), 1) for action in islice(actions, MAX_STEPS + 1))

    @classmethod
    def from_poses(cls, poses: np.ndarray) -> "Program":
        """Create the program that follows a trajectory of (N, 4, 4) camera-to-world poses."""
        _check_length(len(poses) - 1)
        pose_deltas = geometry.compute_pose_deltas(poses)
        pose_deltas[np.abs(pose_deltas) < POSE_DELTA_TOLERANCE] = 0
        changes = np.flatnonzero(np.abs(np.diff(pose_deltas, axis=0)).max(axis=1) > POSE_DELTA_TOLERANCE) + 1
        pose_deltas[:, 3:] = np.degrees(pose_deltas[:, 3:])
        starts = np.append(0, changes)
        counts = np.diff(starts, append=len(pose_deltas))
        means = np.add.reduceat(pose_deltas, starts) / counts[:, None]
        return cls(
            tuple(
                ActionRepeat(Action(*mean), count) for mean, count in zip(means.tolist(), counts.tolist(), strict=True)
            )
        )

    def round_actions(self) -> "Program":
        """Round actions to 6 decimals, so that fingerprints do not depend on platform floating-point error."""
        actions = np.round([action for action, _ in self.holds], 6) + 0.0
        return Program(
            tuple(
                ActionRepeat(Action(*a), repeat.steps) for a, repeat in zip(actions.tolist(), self.holds, strict=True)
            )
        )

    @classmethod
    def _merge_repeats(cls, repeats: Iterable[ActionRepeat]) -> "Program":
        runs = groupby(repeats, key=lambda repeat: repeat.action)
        return cls(tuple(ActionRepeat(action, sum(repeat.steps for repeat in run)) for action, run in runs))

    def __len__(self) -> int:
        return sum(repeat.steps for repeat in self.holds)

    def __add__(self, other: "Program") -> "Program":
        return self._merge_repeats(self.holds + other.holds)

    def __str__(self) -> str:
        return " ".join(
            f"{keys or 'path'}:{end_frame - start_frame}" for keys, start_frame, end_frame in self.get_segments()
        )

    def actions(self) -> list[Action]:
        return [action for action, steps in self.holds for _ in range(steps)]

    def to_pose_deltas(self) -> np.ndarray:
        """Return the (N, 6) translation and rotation vector (radians) of each step."""
        actions = np.array([action for action, _ in self.holds], dtype=float).reshape(-1, 6)
        pose_deltas = actions.repeat([steps for _, steps in self.holds], axis=0)
        pose_deltas[:, 3:] = np.radians(pose_deltas[:, 3:])
        return pose_deltas

    def poses(self) -> np.ndarray:
        """Return the (N + 1, 4, 4) camera-to-world pose of each frame, starting at the identity."""
        return geometry.integrate_pose_deltas(self.to_pose_deltas())

    @property
    def is_free_trajectory(self) -> bool:
        return any(action.keys is None for action, _ in self.holds)

    def get_segments(self) -> list[ProgramSegment]:
        if self.is_free_trajectory:
            boundaries = np.unique(np.linspace(0, len(self), FREE_TRAJECTORY_SEGMENT_COUNT + 1).round().astype(int))
            return [
                ProgramSegment(None, start_frame, end_frame) for start_frame, end_frame in pairwise(boundaries.tolist())
            ]
        segments, start_frame = [], 0
        for keys, run in groupby(self.holds, key=lambda repeat: repeat.action.keys):
            segments.append(
                ProgramSegment(keys, start_frame, start_frame := start_frame + sum(repeat.steps for repeat in run))
            )
        return segments

    def inverse(self) -> "Program":
        """Return the opposite keys in reverse order, or a free trajectory reversed."""
        if self.is_free_trajectory:
            return self.from_poses(self.poses()[::-1])
        return Program(tuple(ActionRepeat(action.inverse(), steps) for action, steps in reversed(self.holds)))

    def is_round_trip(self) -> bool:
        """Return whether the program moves and then applies the opposite keys in reverse order, ignoring counts."""

        def list_motion_keys(program: Program) -> list[str | None]:
            return [keys for keys, _ in groupby(s.keys for s in program.get_segments() if s.keys != "none")]

        return (
            not self.is_free_trajectory
            and bool(keys := list_motion_keys(self))
            and keys == list_motion_keys(self.inverse())
        )

    def stretch_to(self, steps: int) -> "Program":
        """Rescale the step counts proportionally to total `steps`. Speeds are unchanged."""
        boundaries = np.floor(np.cumsum([0, *(repeat.steps for repeat in self.holds)]) * steps / len(self) + 0.5)
        counts = np.diff(boundaries).astype(int).tolist()
        if 0 in counts:
            raise InputError(f"{steps} steps are too few to include every segment of the program {self}")
        return Program(
            tuple(ActionRepeat(repeat.action, count) for repeat, count in zip(self.holds, counts, strict=True))
        )

    def retime_to(self, steps: int) -> "Program":
        """Return the same trajectory in `steps` steps, by changing its speed."""
        if steps == len(self):
            return self
        if self.is_free_trajectory or any(repeat.steps * steps < len(self) for repeat in self.holds):
            return self.from_poses(geometry.resample_trajectory(self.poses(), steps + 1))
        pairs = zip(self.holds, self.stretch_to(steps).holds, strict=True)
        return Program(tuple(ActionRepeat(old.action.scale_by(old.steps / new.steps), new.steps) for old, new in pairs))


ProgramLike = Program | str | Iterable[ActionLike]


def _check_length(steps: float) -> None:
    if steps > MAX_STEPS:
        raise InputError(f"the program is too long: the limit is {MAX_STEPS:,} steps")


def _convert_latent_count(match: re.Match[str]) -> str:
    """Convert "-4" to ":16". HY-WorldPlay truncates a fractional count."""
    return f":{STEPS_PER_LATENT * int(match[1])}"


def _parse_repeat(token: str) -> ActionRepeat:
    keys, _, count = token.partition(":")
    action = parse_action(keys)
    if not count.isdecimal() or float(count) == 0:
        raise InputError(f"{token!r:.60} needs an integer step count above 0, as in '{keys:.60}:40'")
    _check_length(float(count))  # int() raises on thousands of digits
    return ActionRepeat(action, int(float(count)))


def _make_round_trip(keys: str) -> Program:
    outbound = Program((ActionRepeat(parse_action(keys).scale_by(LEGACY_SPEED_FACTOR), BENCHMARK_STEPS // 2),))
    return outbound + outbound.inverse()


_OUTBOUND_KEYS = ("W", "S", "A", "D", "↑", "↓", "←", "→", "rise", "sink", "roll-left", "roll-right")
MEMORY_PROGRAMS = {number: _make_round_trip(keys) for number, keys in enumerate(_OUTBOUND_KEYS, 1)}
"""Programs 1 to 8 are iWorld-Bench's. Its paper also has rise, sink and roll, which wmenv numbers 9 to 12."""
