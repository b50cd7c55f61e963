"""The commanded motion and case data against which a video is scored."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from wmenv.cases import Case, Subject, TaskName, Terrain, infer_task
from wmenv.checklists import Item
from wmenv.episodes import Episode
from wmenv.errors import InputError, VideoError
from wmenv.geometry import validate_poses
from wmenv.programs import Program
from wmenv.video import Video

# Degrees per second. At higher speeds the rotation is a blur of a few frames, and no time passes off screen.
MAX_ROTATION_SPEED = 90


@dataclass(frozen=True)
class Command:
    task: TaskName = "quality"
    program: Program | None = None
    timing: Literal["exact", "shares", "path"] = "exact"
    """How `program` is fitted to the video's length.

    "exact": the lengths must match. "shares": segment lengths scale proportionally, at the same speed.
    "path": the same trajectory is resampled.
    """
    group: str | None = None
    poses: np.ndarray | None = field(default=None, compare=False)
    """(N, 4, 4) reference poses in their source file's world frame, if `program` was read from a file."""
    subject: Subject | None = None
    terrain: Terrain | None = None
    checklist: tuple[Item, ...] = ()
    prompt: str = ""
    """The text description that is passed to a judge."""
    raw_reference: tuple[tuple[float, ...], ...] | None = None
    """See `Case.raw_reference`."""
    start_image: str | np.ndarray | None = field(default=None, compare=False)
    """The image that the first frame should show: a path, or an RGB array."""
    starts_with_image: bool = False
    """Whether the first frame is the start image itself, as in an episode that the env recorded."""
    has_translation_units: bool = True
    """False for a trajectory from a file or an array, whose translation was normalized to the speed of a key."""
    has_exact_angles: bool = False
    """Whether the model was given the rotation in degrees. A model that takes keys or text turns at its own speed."""
    reference: str | Video | None = field(default=None, compare=False)
    """The ground-truth video, which covers the same interval as the video."""

    @classmethod
    def from_case(cls, case: Case) -> "Command":
        """Return the command for a complete video of `case`, of any length."""
        task = case.task or infer_task(case.program)
        poses = None if case.reference is None else validate_poses(np.reshape(case.reference, (-1, 3, 4)), case.id)
        return cls(
            task,
            case.program,
            "path",
            case.group,
            poses,
            case.subject,
            case.terrain,
            case.checklist,
            case.prompt,
            case.raw_reference,
            case.image,
            has_translation_units=case.has_translation_units,
            reference=case.reference_video,
        )

    @classmethod
    def from_episode(cls, episode: Episode, start_image: str | None = None) -> "Command":
        """Return the episode's command. The checklist and references apply only if the agent followed the case."""
        command = cls.from_case(episode.case)
        if not episode.follows_case:
            command = replace(command, checklist=(), poses=None, raw_reference=None, reference=None)
        if episode.imported:  # `applied` differs from the case's program if it was fitted to the video at import
            return replace(command, program=episode.applied or command.program, start_image=start_image)
        return replace(
            command,
            task=episode.task,
            program=None if episode.is_native else episode.applied,
            timing="exact",
            group=episode.group,
            start_image=None,
            starts_with_image=True,
            has_exact_angles=episode.simulated or episode.control == "camera",
        )

    def fit_program(self, frame_count: int) -> Program | None:
        """Return `program` with `frame_count - 1` steps. Raises VideoError if it cannot be fitted."""
        if self.program is None:
            return None
        if self.timing == "exact" and len(self.program) + 1 != frame_count:
            raise VideoError(f"the video has {frame_count} frames, but its episode has {len(self.program) + 1}")
        try:
            return (
                self.program.stretch_to(frame_count - 1)
                if self.timing == "shares"
                else self.program.retime_to(frame_count - 1)
            )
        except InputError as error:
            raise VideoError(f"the video is too short: {error}") from None


def get_too_short_reason(
    task: TaskName | None, program: Program | None, seconds: float, max_rotation_speed: float = MAX_ROTATION_SPEED
) -> str | None:
    """Return why a clip of `seconds` is too short for `program` at `max_rotation_speed` (degrees per second), or None.

    Only the state task needs its full rotation: with less, the object never leaves the view.
    """
    if task != "state" or program is None:
        return None
    degrees = float(np.degrees(np.linalg.norm(program.to_pose_deltas()[:, 3:], axis=1)).sum())
    if round(degrees / max_rotation_speed, 3) <= round(seconds, 3):
        return None
    return f"a clip of {seconds:.1f} s cannot hold {degrees:.0f}° of rotation at up to {max_rotation_speed:.0f}°/s"
