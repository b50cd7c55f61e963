"""COLMAP's sparse models, as text (images.txt, cameras.txt) and binary (images.bin, cameras.bin)."""

import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wmenv.camera_files.conventions import WORLD_TO_CAMERA
from wmenv.camera_files.pose_file import PoseFile, compose_matrices, normalize_intrinsics
from wmenv.errors import InputError
from wmenv.geometry import Intrinsics
from wmenv.io.images import get_natural_sort_key
from wmenv.io.text import is_number, read_data_lines

# (parameter count, focal length count) by model name, in the order of the model ids. The parameters start with the
# focal lengths and the principal point.
CAMERA_MODELS = {
    "SIMPLE_PINHOLE": (3, 1), "PINHOLE": (4, 2), "SIMPLE_RADIAL": (4, 1), "RADIAL": (5, 1), "OPENCV": (8, 2),
    "OPENCV_FISHEYE": (8, 2), "FULL_OPENCV": (12, 2), "FOV": (5, 2), "SIMPLE_RADIAL_FISHEYE": (4, 1),
    "RADIAL_FISHEYE": (5, 1), "THIN_PRISM_FISHEYE": (12, 2), "RAD_TAN_THIN_PRISM_FISHEYE": (16, 2),
    "SIMPLE_DIVISION": (4, 1), "DIVISION": (5, 2), "SIMPLE_FISHEYE": (3, 1), "FISHEYE": (4, 2), "EUCM": (6, 2),
    "EQUIRECTANGULAR": (2, 0),
}  # fmt: skip
POINT_2D_BYTES = 24


class _Image(NamedTuple):
    name: str
    camera_id: int
    pose: list[float]
    """The wxyz quaternion and the translation of the world-to-camera transform."""


class _Camera(NamedTuple):
    id: int
    model: str
    width: int
    height: int
    parameters: list[float]


def read_colmap_model(path: Path) -> PoseFile:
    """Read images.txt or images.bin, and the intrinsics of the first image from the cameras file beside it."""
    is_binary = path.suffix.lower() == ".bin"
    try:
        images = list(_iter_binary_images(path) if is_binary else _iter_text_images(path))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, OverflowError, struct.error) as error:
        raise InputError(f"{path}: not a COLMAP images file, or truncated ({error!s:.100})") from None
    images.sort(key=lambda image: get_natural_sort_key(image.name))
    rows = np.reshape([image.pose for image in images], (-1, 7))
    matrices = compose_matrices(rows[:, 4:], rows[:, [1, 2, 3, 0]], str(path))
    cameras_path = path.with_name("cameras.bin" if is_binary else "cameras.txt")
    cameras = _iter_binary_cameras(cameras_path) if is_binary else _iter_text_cameras(cameras_path)
    intrinsics = _find_intrinsics(cameras, images[0].camera_id)
    return PoseFile("COLMAP", matrices, WORLD_TO_CAMERA, names=[image.name for image in images], intrinsics=intrinsics)


def _iter_text_images(path: Path) -> Iterator[_Image]:
    for line in read_data_lines(path):
        if _is_point_list(line):
            continue
        fields = line.split(maxsplit=9)
        if len(fields) < 10:
            raise ValueError(f"an image has 10 fields, found {len(fields)}: {line}")
        yield _Image(fields[9], int(fields[8]), [*map(float, fields[1:8])])


def _is_point_list(line: str) -> bool:
    """Return whether `line` has X Y POINT3D_ID triples. Each image's line is followed by one, which may be empty."""
    fields = line.split(maxsplit=12)[:12]
    return len(fields) % 3 == 0 and all(map(is_number, fields)) and "." not in fields[2]


def _iter_binary_images(path: Path) -> Iterator[_Image]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for _ in range(*_unpack(content, "<Q")):
            _, *pose, camera_id = _unpack(content, "<I7dI")
            name = content.read(content.find(b"\0") - content.tell() + 1)[:-1]
            (point_count,) = _unpack(content, "<Q")
            content.seek(point_count * POINT_2D_BYTES, os.SEEK_CUR)
            yield _Image(os.fsdecode(name), camera_id, pose)


def _iter_text_cameras(path: Path) -> Iterator[_Camera]:
    for camera_id, model, width, height, *parameters in map(str.split, read_data_lines(path)):
        yield _Camera(int(camera_id), model, int(width), int(height), [*map(float, parameters)])


def _iter_binary_cameras(path: Path) -> Iterator[_Camera]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for _ in range(*_unpack(content, "<Q")):
            camera_id, model_id, width, height = _unpack(content, "<IIQQ")
            model = list(CAMERA_MODELS)[model_id]
            yield _Camera(camera_id, model, width, height, [*_unpack(content, f"<{CAMERA_MODELS[model][0]}d")])


def _find_intrinsics(cameras: Iterator[_Camera], camera_id: int) -> Intrinsics | None:
    """Return None if the camera is missing, unreadable or has no focal length. The poses are usable without it."""
    with suppress(OSError, ValueError, LookupError, ZeroDivisionError, StopIteration, struct.error):
        camera = next(camera for camera in cameras if camera.id == camera_id)
        if focal_count := CAMERA_MODELS[camera.model][1]:
            fy, cx, cy = camera.parameters[focal_count - 1 : focal_count + 2]
            return normalize_intrinsics(camera.parameters[0], fy, cx, cy, (camera.width, camera.height))
    return None


def _unpack(content: mmap.mmap, layout: str) -> tuple:
    return struct.unpack(layout, content.read(struct.calcsize(layout)))
