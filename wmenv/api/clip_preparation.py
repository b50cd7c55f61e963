"""Prepares a video that wmenv did not record: its crop, its first frames, and its match to a trajectory's poses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from wmenv.actions import TRANSLATION_PER_STEP
from wmenv.api.reference_videos import attach_reference
from wmenv.camera_files.conventions import Convention
from wmenv.camera_files.scale import normalize_translation
from wmenv.camera_files.timing import is_frame_aligned
from wmenv.errors import InputError, make_unknown_name_error
from wmenv.evaluators.commands import Command
from wmenv.evaluators.protocols import Scoring
from wmenv.geometry import compute_pose_deltas, integrate_pose_deltas
from wmenv.programs import Program
from wmenv.video import MAX_FRAMES, Video
from wmenv.video.panels import reject_panels
from wmenv.video.transforms import (
    Box,
    count_leading_blank_frames,
    crop_video,
    drop_leading_frames,
    fill_leading_blank_frames,
    parse_crop,
)

CAMERA_FITS = ("stretch", "start")
# A smaller component of a step is rounding error: 0.1 % of a key's translation, and 0.001° of rotation.
MIN_STEP_COMPONENTS = np.repeat([1e-3 * TRANSLATION_PER_STEP, np.radians(1e-3)], 3)


@dataclass(frozen=True)
class ClipOptions:
    crop: Box | None = None
    has_camera: bool = False
    """Whether the command is a trajectory from a file or an array, whose timing and units are unknown."""
    camera_fit: str | None = None
    poses_convention: str | None = None
    reference: Any = None
    """The ground-truth video, in any form that `open_video` accepts."""

    @classmethod
    def parse(
        cls,
        crop: Sequence[float] | str | None,
        has_camera: bool,
        camera_fit: str | None,
        convention: str | None,
        has_poses: bool,
    ) -> "ClipOptions":
        """Validate the options. `convention` applies to the external poses only without a commanded trajectory."""
        if camera_fit is not None and camera_fit not in CAMERA_FITS:
            raise make_unknown_name_error("camera fit", camera_fit, CAMERA_FITS)
        if camera_fit is not None and not has_camera:
            raise InputError("--camera-fit needs a trajectory as --camera (camera_fit= and camera= in Python)")
        if convention is not None and not has_camera and not has_poses:
            raise InputError("--camera-convention needs --camera or --poses (camera= or poses= in Python)")
        Convention().apply_override(convention)
        return cls(
            None if crop is None else parse_crop(crop), has_camera, camera_fit, None if has_camera else convention
        )


DEFAULT_OPTIONS = ClipOptions()


def prepare_clip(video: Video, command: Command, scoring: Scoring, options: ClipOptions) -> tuple[Video, Command]:
    """Return the frames and the command to score. A protocol without gates, such as iworld, gets only the crop."""
    if options.reference is not None:
        if "psnr" not in scoring.protocol.metrics:
            raise InputError(f"the {scoring.protocol_name} protocol has no metric that takes a reference video")
        video = video.with_exact_count()
        command = attach_reference(command, video, options.reference, options.crop)
    video = crop_video(video, options.crop) if options.crop else video
    if not scoring.protocol.gated or command.task == "prediction":
        return video, command
    if options.has_camera and command.poses is not None:
        video, poses, frame_count = _match_poses_to_frames(video, command.poses, options.camera_fit)
        command = replace(command, program=build_trajectory_program(poses, max(1, frame_count - 1)), poses=poses)
    video = fill_leading_blank_frames(video)
    return video if options.crop else reject_panels(video), command


def build_trajectory_program(poses: np.ndarray, step_count: int) -> Program:
    """Return a program that does not depend on the units of `poses`, for a video of `step_count` steps."""
    deltas = compute_pose_deltas(normalize_translation(poses, step_count))
    deltas[np.abs(deltas) < MIN_STEP_COMPONENTS * step_count / max(step_count, len(deltas))] = 0
    return Program.from_poses(integrate_pose_deltas(deltas))


def _match_poses_to_frames(video: Video, poses: np.ndarray, camera_fit: str | None) -> tuple[Video, np.ndarray, int]:
    """Return the video, the poses that span it, and its frame count. Raises InputError if the match is ambiguous."""
    frame_count = video.expected_frame_count
    if video.is_still or camera_fit == "stretch" or (not camera_fit and is_frame_aligned(len(poses), frame_count)):
        return video, poses, frame_count
    # Decode for an exact count. This also reports a truncated video as such, and not as a mismatch.
    frame_count = sum(1 for _ in islice(video, MAX_FRAMES + 1))
    if not 2 <= frame_count <= MAX_FRAMES:  # fails when it is scored
        return video, poses, frame_count
    if camera_fit == "start":
        if len(poses) < frame_count:
            raise InputError(f"--camera-fit start needs a pose per frame; got {len(poses)} for {frame_count} frames")
        return video, poses[:frame_count], frame_count
    for dropped_count in (0, count_leading_blank_frames(video)):
        if is_frame_aligned(len(poses), frame_count - dropped_count):
            return drop_leading_frames(video, dropped_count), poses, frame_count - dropped_count
    alternative = (
        f", or --camera-fit start if it used the first {frame_count} poses" if len(poses) > frame_count else ""
    )
    raise InputError(
        f"the trajectory has {len(poses)} poses, but the video has {frame_count} frames; pass --camera-fit stretch "
        f"if the model followed the whole trajectory{alternative} (camera_fit= in Python)"
    )
