"""`wmenv.score`: scores one video, and parses the arguments that specify its commanded motion."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from wmenv.api.clip_preparation import ClipOptions, build_trajectory_program, prepare_clip
from wmenv.camera_files.archives import read_external_depths
from wmenv.camera_files.formats import load_trajectory
from wmenv.cases import TERRAIN_KINDS, Case, Subject, Terrain, infer_task
from wmenv.errors import InputError, make_unknown_name_error
from wmenv.evaluators.assess import make_empty_result, score_video
from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import ExternalPoses
from wmenv.evaluators.judges import Judge
from wmenv.evaluators.perception.camera import DepthMaps
from wmenv.evaluators.perception.frame_pyramid import FramePyramid, detect_letterbox_crop
from wmenv.evaluators.perception.subject.initial_mask import build_initial_mask
from wmenv.evaluators.protocols import MetricsLike, Scoring
from wmenv.evaluators.tasks import Task
from wmenv.io.images import read_mask
from wmenv.overlay.writer import check_overlay_paths, score_with_overlay
from wmenv.programs import Program, ProgramLike
from wmenv.results import Result
from wmenv.suites import resolve_case, worldmark
from wmenv.suites.iworld.filenames import parse_filename_command
from wmenv.video import ValueRange, Video, open_video
from wmenv.video.panels import PanelError

SubjectLike = Subject | Sequence[float] | str | PathLike[str]
PosesLike = str | PathLike[str] | np.ndarray
ESTIMATOR_FORMATS = ("ViPE", "VGGT", "MegaSaM", "COLMAP")


def score(
    video: Any,
    program: ProgramLike | None = None,
    *,
    camera: PosesLike | None = None,
    camera_convention: str | None = None,
    camera_fit: str | None = None,
    crop: Sequence[float] | str | None = None,
    case: Case | str | None = None,
    reference: Any = None,
    subject: SubjectLike | None = None,
    terrain: Terrain | str | None = None,
    masks: str | PathLike[str] | None = None,
    tracker: str | None = None,
    judge: str | Judge | None = None,
    protocol: str = "wmenv",
    metrics: MetricsLike | None = None,
    grade_by: Task | str | None = None,
    poses: PosesLike | None = None,
    value_range: ValueRange | None = None,
    fps: float | None = None,
    overlay: str | PathLike[str] | None = None,
) -> Result:
    """Score a video against its commanded motion. Writes no file except `overlay`.

    Args:
        video: A path, or RGB frames as an array, a torch tensor or a list, channels last or first.
        program: An action sequence such as "W:40 S:40". The counts are scaled to the video's length.
        camera: Instead of `program`, a commanded trajectory in any unit: a camera file, or (N, 4, 4) poses.
        camera_convention: Overrides the convention of `camera`, or without it of `poses`: "w2c", "c2w-opengl", ...
            The default is that of the file's format; for an array, camera-to-world in OpenCV axes.
        camera_fit: If `camera` has neither one pose per frame nor one per latent frame: "stretch" if the video covers
            the whole trajectory, or "start" if it covers the first poses.
        crop: The panel to score, as (x0, y0, x1, y1) in pixels. `subject` and `masks` refer to the cropped frames.
        case: Instead of `program` or `camera`, the case that the video was generated for: a `Case`, or "suite/id".
            Without any of the three, the command comes from a benchmark's file name, or only quality is measured.
        reference: The ground-truth video, in any form of `video` and with as many frames. It adds `psnr` and `ssim`.
        subject: The controlled subject: (x0, y0, x1, y1) in first-frame pixels, or the path of a mask image.
        terrain: The terrain that the program crosses: a `Terrain`, or text such as "mound" or "stairs:up:0.4".
        masks: The path of per-frame subject masks (an array file, images or a video), used instead of tracking.
        tracker: The subject tracker: "silhouettes" (default) or "sam2".
        judge: The judge for the case's checklist: a `--judge` value or a `make_judge` result.
        protocol: "wmenv", or "iworld" for the metrics of iWorld-Bench's released evaluator.
        metrics: Metric names, "all", "default" (all that need no pretrained weights), or custom functions.
        grade_by: A custom `Task`, or a built-in name such as "prediction", instead of the command's task.
        poses: An external estimator's poses, as a file or an (N, 4, 4) array, used instead of the built-in estimate.
        value_range: Required for frames that are not uint8: (0, 1), (-1, 1) or (0, 255).
        fps: The frame rate of in-memory frames, used to report times in seconds.
        overlay: The path of an MP4 to write, which shows the feature tracks, paths, errors and explanation.
    """
    scoring = Scoring.choose(protocol, metrics, judge, grade_by).with_tracker(tracker, masks)
    name = Path(video).stem if isinstance(video, str | PathLike) else None
    options = ClipOptions.parse(crop, camera is not None, camera_fit, camera_convention, poses is not None)
    if reference is not None:
        options = replace(options, reference=open_video(reference, value_range=value_range))
    command = build_command(program, camera, case, camera_convention)
    command = apply_subject_and_terrain(command, subject, terrain, masks is not None)
    command = command or infer_command_from_path(Path(video) if name else Path())
    if masks is not None and command.subject is None:
        raise InputError("masks requires a keyboard program, or a case with a subject")
    external_poses = None if poses is None else load_external_poses(poses, options.poses_convention)
    frames, command = prepare_clip(open_video(video, value_range=value_range, fps=fps), command, scoring, options)
    overlay_path = None if overlay is None else Path(overlay)
    if overlay_path:
        sources = [Path(source) for source in (video, reference, masks) if isinstance(source, str | PathLike)]
        check_overlay_paths([overlay_path], sources)
    try:
        score_frames = partial(score_video, frames, command, external_poses=external_poses)
        result = score_with_overlay(score_frames, scoring, overlay_path)
    except PanelError as error:
        result = make_empty_result(command, scoring, "unscored", str(error))
    return msgspec.structs.replace(result, case=name)


def build_command(
    program: ProgramLike | None, camera: PosesLike | None, case: Case | str | None = None, convention: str | None = None
) -> Command | None:
    if sum(argument is not None for argument in (program, camera, case)) > 1:
        raise InputError("pass only one of program, camera and case")
    if case is not None:
        return Command.from_case(resolve_case(case, 0))
    if program is not None:
        program = Program.from_actions(program)
        if not program:
            raise InputError("the program has no actions")
        return Command(infer_task(program), program, "path" if program.is_free_trajectory else "shares")
    if camera is None:
        return None
    poses = load_trajectory(camera, convention).poses
    return Command(
        "camera", build_trajectory_program(poses, len(poses) - 1), "path", poses=poses, has_translation_units=False
    )


def infer_command_from_path(video: Path) -> Command:
    """Return the command that an iWorld-Bench or WorldMark video's path encodes, or an empty one."""
    if program := worldmark.infer_program(video):
        return Command(infer_task(program), program, "path")
    parsed = parse_filename_command(video.name if video.is_dir() else video.stem)
    return Command(parsed.task, parsed.program, "path", parsed.group, parsed.poses) if parsed else Command()


def load_external_poses(poses: PosesLike, convention: str | None = None) -> ExternalPoses:
    pose_file = load_trajectory(poses, convention, "poses")
    estimator = pose_file.format.lower() if pose_file.format in ESTIMATOR_FORMATS else "given"
    depths = read_external_depths(poses, len(pose_file.matrices)) if isinstance(poses, str | PathLike) else None
    return ExternalPoses(pose_file.poses, estimator, DepthMaps(*depths) if depths else None)


def apply_subject_and_terrain(
    command: Command | None, subject: SubjectLike | None, terrain: Terrain | str | None, has_masks: bool
) -> Command | None:
    """Attach `subject` and `terrain` to the command of a keyboard program. A case already specifies both."""
    if subject is not None and has_masks:
        raise InputError("pass subject or masks, not both: the first mask identifies the subject")
    if command is None or command.timing != "shares":
        if subject is not None or terrain is not None:
            raise InputError("subject or terrain needs a program of keyboard actions, such as 'W', and no case")
        return command
    parsed_subject = Subject() if has_masks else None if subject is None else parse_subject(subject)
    if terrain is None:
        return replace(command, task="subject", subject=parsed_subject) if parsed_subject else command
    parsed_terrain = parse_terrain(terrain) if isinstance(terrain, str) else terrain
    return replace(command, task="terrain", subject=parsed_subject, terrain=parsed_terrain)


def parse_subject(subject: SubjectLike) -> Subject:
    """Parse a bounding box in pixels (four numbers, or text) or the path of a mask image."""
    if isinstance(subject, Subject):
        return subject
    if isinstance(subject, PathLike) or (isinstance(subject, str) and Path(subject).suffix[1:2].isalpha()):
        read_mask(Path(subject))
        return Subject(mask=str(subject))
    try:
        edges = subject.strip("()[] ").replace(",", " ").split() if isinstance(subject, str) else subject
        left, top, right, bottom = map(float, edges)
        return Subject(box=(left, top, right, bottom), in_pixels=True)
    except (TypeError, ValueError):
        raise InputError(
            f"the subject must be X0,Y0,X1,Y1 in pixels, with X0 < X1 and Y0 < Y1, or a mask image; got {subject!r:.60}"
        ) from None


def parse_terrain(text: str) -> Terrain:
    """Parse "KIND[:DIRECTION][:HEIGHT]", such as "stairs:up:0.4"."""
    kind, *rest = (part.strip() for part in text.lower().split(":"))
    if kind not in TERRAIN_KINDS:
        raise make_unknown_name_error("terrain", kind, TERRAIN_KINDS)
    fields = {"kind": kind} | {"direction" if part.isalpha() else "height": part for part in rest}
    try:
        if len(fields) <= len(rest) or ("direction" in fields and kind not in ("slope", "stairs")):
            raise ValueError
        return msgspec.convert(fields, Terrain, strict=False)
    except (ValueError, msgspec.ValidationError):
        raise InputError(
            f"terrain {text!r} must be KIND[:DIRECTION][:HEIGHT], such as stairs:up:0.4 or ditch:0.3; only slope and "
            "stairs take a direction (up or down), and the height is a positive fraction of the camera height"
        ) from None


def validate_subject(subject: Subject, video: Video) -> None:
    """Raise InputError unless the box or mask of `subject` selects a region of the first frame of `video`."""
    for frame in video:
        build_initial_mask(subject, FramePyramid(frame, detect_letterbox_crop(frame)))
        return
