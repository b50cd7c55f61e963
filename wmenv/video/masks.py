"""Reading per-frame segmentation masks from an array file, a directory of images or a video."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wmenv.errors import InputError, VideoError
from wmenv.io.arrays import read_arrays
from wmenv.io.images import list_images, read_mask
from wmenv.video import MAX_FRAME_SIDE, VIDEO_SUFFIXES, open_video

MASK_SUFFIXES = ("", ".npz", ".npy", *sorted(VIDEO_SUFFIXES))


def read_masks(path: Path) -> Iterator[np.ndarray]:
    """Yield (height, width) boolean masks that are True on the subject."""
    if path.is_dir():
        yield from map(read_mask, list_images(path))
    elif path.suffix.lower() in (".npz", ".npy"):
        yield from _read_array_masks(path)
    else:
        try:
            yield from (frame.max(axis=2) > 127 for frame in open_video(path))
        except VideoError as error:  # a VideoError would count as a failure of the model
            raise InputError(str(error)) from None


def is_single_mask_sequence(path: Path) -> bool:
    """Return whether `path` holds the masks of one video, as opposed to a directory of masks for several videos."""
    return path.is_file() or (bool(list_images(path)) and not _list_files(path, MASK_SUFFIXES))


def _list_files(directory: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [file for file in directory.iterdir() if file.suffix.lower() in suffixes and not file.name.startswith(".")]


def _read_array_masks(path: Path) -> Iterator[np.ndarray]:
    arrays = read_arrays(path)
    if "masks" not in arrays and len(arrays) != 1:
        raise InputError(f"{path}: has no array named masks; found {', '.join(arrays)}")
    stored = arrays["masks"] if "masks" in arrays else next(iter(arrays.values()))
    masks = stored.squeeze()
    if masks.ndim != 3:
        raise InputError(f"{path}: masks have shape {stored.shape}; expected (frames, height, width) for one subject")
    if masks.size == 0 or max(masks.shape[1:]) > MAX_FRAME_SIDE:
        raise InputError(f"{path}: masks have shape {stored.shape}; each side must be 1 to {MAX_FRAME_SIDE} pixels")
    threshold = 0 if masks.min() < 0 else masks.max() / 2  # SAM 2 outputs logits
    return (mask > threshold for mask in masks)
