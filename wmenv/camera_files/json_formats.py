"""The JSON trajectories of nerfstudio, HY-WorldPlay, ReCamMaster and MotionCtrl, identified by their structure."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from wmenv.camera_files.conventions import WORLD_TO_CAMERA, Convention
from wmenv.camera_files.pose_file import FrameSize, PoseFile, normalize_intrinsics, parse_matrices
from wmenv.camera_files.tables import parse_pose_array
from wmenv.errors import InputError
from wmenv.geometry import Intrinsics
from wmenv.io.images import get_natural_sort_key
from wmenv.io.text import read_text

OPENGL = Convention(axes="opengl")


def read_json_poses(path: Path, frame_size: FrameSize | None, camera_name: str | None) -> PoseFile:
    """Read a JSON trajectory. `camera_name` selects one camera of a ReCamMaster file."""
    text = read_text(path, errors="replace")
    try:
        return _parse_document(json.loads(text), str(path), frame_size, camera_name)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"no key {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{path}: expected the JSON of nerfstudio, HY-WorldPlay, ReCamMaster or MotionCtrl ({cause:.100})"
        ) from None


def _parse_document(document: Any, source: str, frame_size: FrameSize | None, camera_name: str | None) -> PoseFile:
    if isinstance(document, list):
        if np.shape(document)[1:] == (12,):
            matrices = parse_matrices(document, source)
            return PoseFile("MotionCtrl", matrices, WORLD_TO_CAMERA, is_convention_assumed=True)
        return parse_pose_array(document, source, frame_size)
    if "frames" in document:
        return _parse_nerf_dataset(document, source, frame_size)
    if "camera_path" in document:
        matrices = parse_matrices([camera["camera_to_world"] for camera in document["camera_path"]], source)
        return PoseFile("NeRF", matrices, OPENGL)
    # Sort by number, because a writer with sort_keys=True puts "10" before "2".
    entries = [document[key] for key in sorted(document, key=get_natural_sort_key)]
    if "frame0" in document:
        return _parse_recammaster(entries, source, camera_name)
    return _parse_worldplay(entries, source)


def _parse_nerf_dataset(document: dict[str, Any], source: str, frame_size: FrameSize | None) -> PoseFile:
    frames, names = document["frames"], None
    if all("file_path" in frame for frame in frames):
        frames = sorted(frames, key=lambda frame: get_natural_sort_key(str(frame["file_path"])))
        names = [str(frame["file_path"]) for frame in frames]
    matrices = parse_matrices([frame["transform_matrix"] for frame in frames], source)
    intrinsics = _parse_nerf_intrinsics(document | frames[0], *frame_size) if frame_size else None
    return PoseFile("NeRF", matrices, OPENGL, names=names, intrinsics=intrinsics)


def _parse_nerf_intrinsics(fields: dict[str, Any], width: int, height: int) -> Intrinsics | None:
    if "fl_x" in fields:
        w, h, fx = fields.get("w", width), fields.get("h", height), fields["fl_x"]
        return normalize_intrinsics(
            fx, fields.get("fl_y", fx), fields.get("cx", w / 2), fields.get("cy", h / 2), (w, h)
        )
    if "camera_angle_x" in fields:
        return Intrinsics.from_focal_length(0.5 / math.tan(fields["camera_angle_x"] / 2), width, height)
    return None


def _parse_worldplay(entries: list[dict[str, Any]], source: str) -> PoseFile:
    """Parse HY-WorldPlay's camera-to-world "extrinsic". Its "K" is ignored: the same one is used for every image."""
    return PoseFile("HY-WorldPlay", parse_matrices([entry["extrinsic"] for entry in entries], source))


def _parse_recammaster(entries: list[dict[str, str]], source: str, camera_name: str | None) -> PoseFile:
    """Parse Unreal Engine's camera-to-world matrices, which are strings with one bracketed column after another."""
    names = list(entries[0])
    name = names[0] if len(names) == 1 else camera_name
    if name is None or name not in names:
        raise InputError(f"{source} has the cameras {', '.join(names):.200}; select one, as in {source}:{names[0]}")
    values = [entry[name].replace("[", " ").replace("]", " ").split() for entry in entries]
    matrices = np.array(values, float).reshape(len(entries), 4, 4).swapaxes(1, 2)
    return PoseFile("ReCamMaster", parse_matrices(matrices, source), Convention(axes="unreal"))
