"""Encodes a source segment as a standard clip and determines its camera trajectory."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from wmenv.api.camera_estimation import RecoveredCamera, recover_camera
from wmenv.camera_files.formats import read_poses
from wmenv.camera_files.pose_file import PoseFile
from wmenv.camera_files.tables import list_matrix_files
from wmenv.curation.config import CurationConfig
from wmenv.curation.frame_reader import read_frames_at
from wmenv.curation.pose_check import check_poses, compute_view_displacement
from wmenv.curation.pose_timing import assign_pose_times, covers_interval, find_enclosing_slice
from wmenv.curation.previews import SegmentPreview
from wmenv.curation.source_scan import format_source_error
from wmenv.errors import InputError, UnmeasurableError
from wmenv.evaluators.thresholds import MIN_READABLE_MOTION, NOMINAL_DEPTH
from wmenv.geometry import Intrinsics, interpolate_poses, rebase_to_first_pose
from wmenv.io.storage import (
    FORMAT_VERSION,
    compute_fingerprint,
    encode_record,
    hash_file,
    read_record,
    write_directory_atomically,
)
from wmenv.programs import Program
from wmenv.video import Video, VideoEncoder

CLIP_FILENAME, CAMERA_FILENAME = "clip.mp4", "camera.json"
MIN_TRACKED_FRACTION = 0.9
MIN_MOTION = 2 * MIN_READABLE_MOTION


class ClipCamera(msgspec.Struct, frozen=True, kw_only=True):
    program: Program | None = None
    intrinsics: Intrinsics | None = None
    """Intrinsics of the cropped clip."""
    poses: str | None = None
    """Source of `program`: the pose file's format, or "recovered"."""
    remarks: tuple[str, ...] = ()
    format: int = FORMAT_VERSION


class ExtractedClip(NamedTuple):
    path: Path
    camera: ClipCamera


def extract_clip(preview: SegmentPreview, config: CurationConfig) -> ExtractedClip | str:
    """Return the cached or newly encoded clip with its camera, or an error message if the source is unreadable."""
    segment, pose_file = preview.segment, preview.segment.source.pose_file
    try:
        inputs = (
            config.fps,
            segment.sample_frame_indices(config.frames),
            segment.sample_times(2).tolist(),
            pose_file and _hash_poses(pose_file),
        )
    except OSError as error:
        return f"cannot read the pose file: {error.strerror}"
    directory = preview.directory / compute_fingerprint(inputs)
    if not directory.is_dir():
        try:
            clip, camera = _encode_clip(preview, config)
        except InputError as error:
            return format_source_error(error, segment.source)
        write_directory_atomically(
            directory, {CLIP_FILENAME: clip, CAMERA_FILENAME: encode_record(camera)}, preview.directory
        )
    return ExtractedClip(directory / CLIP_FILENAME, read_record(directory / CAMERA_FILENAME, ClipCamera))


def _hash_poses(path: Path) -> str:
    if path.is_dir():
        return compute_fingerprint([hash_file(file) for file in list_matrix_files(path).values()])
    return hash_file(path)


def _encode_clip(preview: SegmentPreview, config: CurationConfig) -> tuple[bytes, ClipCamera]:
    segment, encoder = preview.segment, VideoEncoder(config.width, config.height, config.fps)
    repeats = Counter(segment.sample_frame_indices(config.frames))

    def encode_and_yield_frames() -> Iterator[np.ndarray]:
        """Encode the clip while yielding uncropped, unrepeated frames, so camera estimation shares the pass."""
        for index, frame in zip(repeats, read_frames_at(segment.source, list(repeats), segment.first_pts), strict=True):
            cropped = preview.crop.crop_frame(frame, config.width, config.height)
            for _ in range(repeats[index]):
                encoder.add_frame(cropped)
            yield preview.crop.resize_to_source(frame)

    try:
        camera = _build_clip_camera(
            preview, recover_camera(Video(encode_and_yield_frames)), segment.frame_times[list(repeats)], config.frames
        )
    except UnmeasurableError as error:
        camera = ClipCamera(remarks=(f"no camera case: {error}",))
    return encoder.finish_encoding(), camera


def _build_clip_camera(
    preview: SegmentPreview, recovered: RecoveredCamera, times: np.ndarray, frame_count: int
) -> ClipCamera:
    """Build the clip's camera. `recovered` has one pose for each of `times`, in seconds."""
    sample_times, remarks = preview.segment.sample_times(frame_count), []
    try:
        external = _load_external_poses(preview, sample_times)
    except InputError as error:
        external = None
        remarks.append(f"the poses are not used: {format_source_error(error, preview.segment.source)}")
    file_intrinsics = (
        preview.crop.transform_intrinsics(external.intrinsics) if external and external.intrinsics else None
    )
    try:
        trajectory, correction = _select_trajectory(
            recovered, interpolate_poses(times, recovered.poses, sample_times), external
        )
    except UnmeasurableError as error:
        return ClipCamera(intrinsics=file_intrinsics, remarks=(*remarks, f"no camera case: {error}"))
    pose_source = external.format if external else "recovered"
    intrinsics = file_intrinsics or preview.crop.transform_intrinsics(recovered.intrinsics)
    remarks += [f"the {pose_source} poses were corrected: {correction}"] if correction else []
    return ClipCamera(program=_to_program(trajectory), intrinsics=intrinsics, poses=pose_source, remarks=tuple(remarks))


def _select_trajectory(
    recovered: RecoveredCamera, trajectory: np.ndarray, external: PoseFile | None
) -> tuple[np.ndarray, str | None]:
    """Return the (N, 4, 4) poses of the camera case, and the convention error corrected in `external`, if any.

    Raises UnmeasurableError if the clip itself could not pass that case.
    """
    if recovered.tracked.mean() < MIN_TRACKED_FRACTION:
        raise UnmeasurableError(f"{(~recovered.tracked).sum()} of {len(recovered.tracked)} frames could not be tracked")
    if compute_view_displacement(trajectory).max() < MIN_MOTION:
        raise UnmeasurableError("the camera motion is too small")
    if external is None:
        return trajectory, None
    corrected, correction, relative_error = check_poses(external.poses, trajectory)
    if corrected is None:
        raise UnmeasurableError(f"the {external.format} poses differ from the estimated motion by {relative_error:.0%}")
    return corrected, correction


def _load_external_poses(preview: SegmentPreview, sample_times: np.ndarray) -> PoseFile | None:
    """Return the poses of the source's pose file, interpolated at `sample_times`; None if it has no file."""
    source = preview.segment.source
    if source.pose_file is None:
        return None
    external = _read_poses_cached(
        source.pose_file, source.pose_file.stat().st_mtime_ns, preview.crop[:2], source.path.stem
    )
    times, poses = assign_pose_times(external, source, preview.segment.frame_times)
    if not covers_interval(times, sample_times[0], sample_times[-1]):
        raise InputError(f"{source.pose_file}: the poses do not cover the whole clip")
    window = find_enclosing_slice(times, sample_times[0], sample_times[-1])
    times, poses = times[window], poses[window]
    # Interpolation requires proper rotations, so left-handed poses are mirrored before it and mirrored back after.
    mirror = np.diag([np.sign(np.linalg.det(poses[0, :3, :3])), 1, 1, 1])
    intrinsics = external.intrinsics if external.intrinsics and _is_plausible(external.intrinsics) else None
    poses = mirror @ interpolate_poses(times, mirror @ poses, sample_times)
    return PoseFile(external.format, poses, intrinsics=intrinsics)


@lru_cache(maxsize=1)
def _read_poses_cached(path: Path, modified_time: int, frame_size: tuple[int, int], camera_name: str) -> PoseFile:
    """Read a pose file once per `modified_time`, since hundreds of clips of a long video share it."""
    return read_poses(path, frame_size, camera_name)


def _is_plausible(intrinsics: Intrinsics) -> bool:
    """Check that `intrinsics` are normalized by the frame size. Files often contain zeros or pixel units instead."""
    return all(0.05 < focal < 20 for focal in intrinsics[:2]) and all(0 < center < 1 for center in intrinsics[2:])


def _to_program(trajectory: np.ndarray) -> Program:
    """Convert poses in scene depths to a program in scene units, with NOMINAL_DEPTH as for key actions."""
    trajectory = rebase_to_first_pose(trajectory)
    trajectory[:, :3, 3] *= NOMINAL_DEPTH
    return Program.from_poses(trajectory).round_actions()
