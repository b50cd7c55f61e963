"""Caches a segment's preview: its first frame, the frames for judges, and a thumbnail for deduplication."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import numpy as np

from wmenv.curation.config import CurationConfig
from wmenv.curation.cropping import CropRegion
from wmenv.curation.frame_reader import read_frames_at
from wmenv.curation.source_scan import SourceSegment, format_source_error
from wmenv.errors import InputError
from wmenv.evaluators.judges.frames import MAX_JUDGE_FRAME_PIXELS
from wmenv.evaluators.perception.frame_pyramid import downscale_image
from wmenv.io.images import encode_image, read_image
from wmenv.io.storage import FORMAT_VERSION, encode_record, read_record, write_directory_atomically

JUDGE_FRAME_COUNT, MIN_SIDE = 5, 64
FIRST_FRAME_FILENAME, THUMBNAIL_FILENAME, RECORD_FILENAME = "first.png", "thumbnail.png", "look.json"
THUMBNAIL_SIZE = 128, 72


class _PreviewRecord(msgspec.Struct):
    crop: CropRegion = msgspec.field(name="framing")
    format: int = FORMAT_VERSION


@dataclass(frozen=True, eq=False)
class SegmentPreview:
    segment: SourceSegment
    directory: Path
    crop: CropRegion

    @property
    def name(self) -> str:
        return self.segment.name

    @property
    def first_frame_path(self) -> Path:
        return self.directory / FIRST_FRAME_FILENAME

    def read_thumbnail(self) -> np.ndarray:
        return read_image(self.directory / THUMBNAIL_FILENAME)

    def read_judge_frames(self) -> list[np.ndarray]:
        return [read_image(path) for path in sorted(self.directory.glob("still-*.jpg"))]


def extract_preview(
    segment: SourceSegment, config: CurationConfig, cache_directory: Path
) -> tuple[Path, CropRegion] | str:
    """Return the preview's cache directory and crop region, or an error message if the source is unreadable."""
    directory = cache_directory / "pieces" / segment.cache_key
    if not directory.is_dir():
        try:
            files = _encode_preview_files(segment, config)
        except InputError as error:
            return format_source_error(error, segment.source)
        write_directory_atomically(directory, files, directory.parent)
    return directory, read_record(directory / RECORD_FILENAME, _PreviewRecord).crop


def _compute_crop(frame: np.ndarray, config: CurationConfig) -> CropRegion:
    height, width = frame.shape[:2]
    if min(height, width) < MIN_SIDE:
        raise InputError(f"{width}x{height} is too small: the minimum side is {MIN_SIDE} pixels")
    return CropRegion.from_frame(frame, config.width, config.height)


def _encode_preview_files(segment: SourceSegment, config: CurationConfig) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    frame_indices = sorted(set(segment.sample_frame_indices(JUDGE_FRAME_COUNT)))
    for index, frame in enumerate(read_frames_at(segment.source, frame_indices, segment.first_pts)):
        if index == 0:
            crop = _compute_crop(frame, config)
        cropped = crop.crop_frame(frame, config.width, config.height)
        if index == 0:
            files[RECORD_FILENAME] = encode_record(_PreviewRecord(crop))
            files[FIRST_FRAME_FILENAME] = encode_image(cropped, ".png")
            files[THUMBNAIL_FILENAME] = encode_image(
                cv2.resize(cropped, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA), ".png"
            )
        files[f"still-{index}.jpg"] = encode_image(downscale_image(cropped, MAX_JUDGE_FRAME_PIXELS), ".jpg")
    return files
