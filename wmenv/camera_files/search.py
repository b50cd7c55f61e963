"""Locates the poses of a video or an image sequence in common dataset layouts."""

import re
from collections.abc import Iterator
from pathlib import Path

from wmenv.camera_files.tables import list_matrix_files
from wmenv.io.paths import resolve_spelling

COLMAP_DIRECTORIES = ("", "0/", "sparse/", "sparse/0/", "colmap/sparse/0/")
COLMAP_PATHS = tuple(f"{directory}images.{suffix}" for directory in COLMAP_DIRECTORIES for suffix in ("txt", "bin"))
POSE_FILENAMES = ("transforms.json", *COLMAP_PATHS, "groundtruth.txt", "poses.txt", "poses.npy", "poses.npz")
# What follows a video's name in the name of its pose file. The first two are MegaSaM's, the refined result first.
POSE_NAME_SUFFIXES = ("_sgd_cvd_hr.npz", "_droid.npz", ".npz", ".txt", ".npy", ".json", ".csv")
# The parent directory is searched only if the sequence directory's name matches this.
FRAME_DIRECTORY_PATTERN = re.compile(r"(images?|imgs?|rgb|colou?r|frames|input|train|val|test)(_\w+)?", re.IGNORECASE)


def find_pose_file(path: Path, images: tuple[Path, ...]) -> Path | None:
    """Return the poses of the video at `path`, or of the sequence directory if `images` is not empty."""
    return _find_first(_iter_sequence_candidates(path.resolve()) if images else _iter_video_candidates(path))


def find_directory_poses(directory: Path) -> Path | None:
    """Return the pose file, or the directory of per-frame matrices, of the one trajectory in `directory`."""
    return _find_first(_iter_directory_candidates(directory))


def find_poses_by_name(directory: Path, name: str) -> Path | None:
    """Return the poses of the video `name` in an estimator's output `directory`."""
    return _find_first(_iter_candidates_by_name(directory, name))


def _find_first(candidates: Iterator[Path]) -> Path | None:
    paths = map(resolve_spelling, candidates)
    return next((path for path in paths if path.is_file() or (path.is_dir() and _has_matrix_files(path))), None)


def _has_matrix_files(directory: Path) -> bool:
    """Return whether `directory` has per-frame matrices. KITTI's poses/00.txt has such a name, but is much larger."""
    files = list(list_matrix_files(directory).values())
    return len(files) > 1 and files[0].stat().st_size < 1000 and len(files[0].read_bytes().split()) in (12, 16)


def _iter_directory_candidates(directory: Path) -> Iterator[Path]:
    yield from (directory / name for name in POSE_FILENAMES)
    yield from (directory, directory / "pose")


def _iter_candidates_by_name(directory: Path, name: str) -> Iterator[Path]:
    for parent in (directory, directory / "pose", directory / "poses"):  # ViPE writes pose/NAME.npz
        yield from (parent / f"{name}{suffix}" for suffix in POSE_NAME_SUFFIXES)
    yield from _iter_directory_candidates(directory / name)


def _iter_video_candidates(video: Path) -> Iterator[Path]:
    parent = video.parent
    yield from _iter_candidates_by_name(parent, video.stem)
    yield parent.parent / "pose" / f"{video.stem}.npz"  # beside ViPE's rgb/NAME.mp4
    yield parent.parent / "cameras" / "camera_extrinsics.json"  # beside ReCamMaster's videos/cam01.mp4
    if all(other == video for other in parent.glob(f"[!.]*{video.suffix}")):
        yield from _iter_directory_candidates(parent)


def _iter_sequence_candidates(directory: Path) -> Iterator[Path]:
    parent = directory.parent
    yield from _iter_directory_candidates(directory)
    if FRAME_DIRECTORY_PATTERN.fullmatch(directory.name):
        yield parent / f"pose_{directory.name.removeprefix('image_')}.txt"  # TartanAir's image_left
        yield parent / f"transforms_{directory.name}.json"
        yield from _iter_directory_candidates(parent)
        yield parent.parent.parent / "poses" / f"{parent.name}.txt"  # KITTI's sequences/00/image_2
    # Last, since TUM's rgb.txt only lists the images.
    yield from (parent / f"{directory.name}{suffix}" for suffix in POSE_NAME_SUFFIXES)
