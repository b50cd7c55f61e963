"""Run feature extractors in a single pass over a video's frames."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar, cast

from wmenv.errors import UnmeasurableError, VideoError
from wmenv.evaluators.perception.frame_pyramid import FramePyramid, detect_letterbox_crop
from wmenv.video import Video
from wmenv.video.frames import check_frame_count

MIN_FRAME_SIDE = 16
# An extractor takes a batch of frames at a time, which keeps its code in the CPU's caches and saves about 10 %.
MAX_BATCH_FRAMES, MAX_BATCH_BYTES = 32, 8 * 2**20


class FeatureExtractor(Protocol):
    """Receives each frame in order and accumulates features. May abort by raising UnmeasurableError."""

    def add(self, pyramid: FramePyramid) -> None: ...


ExtractorT = TypeVar("ExtractorT", bound=FeatureExtractor)


@dataclass(frozen=True)
class VideoFeatures:
    """The extractors after the pass, indexed by type. Indexing one that aborted raises its UnmeasurableError."""

    frames: int
    fps: float | None
    extractors: dict[type[FeatureExtractor], FeatureExtractor | UnmeasurableError]
    video: Video
    """For a metric that needs a further pass."""

    def __getitem__(self, extractor_type: type[ExtractorT]) -> ExtractorT:
        extractor = self.extractors[extractor_type]
        if isinstance(extractor, UnmeasurableError):
            raise extractor
        return cast(ExtractorT, extractor)


def extract_features(
    video: Video,
    extractor_types: Iterable[type[FeatureExtractor]],
    factories: Mapping[type[FeatureExtractor], Callable[[], FeatureExtractor]] | None = None,
) -> VideoFeatures:
    """Pass each frame of `video` to one instance of each of `extractor_types`.

    `factories` construct the extractors that take arguments. Raises VideoError if the frame size or count is out of
    range.
    """
    extractors = {
        extractor_type: _create_extractor((factories or {}).get(extractor_type, extractor_type))
        for extractor_type in dict.fromkeys(extractor_types)
    }
    frame_count = 0
    for batch in _iter_pyramid_batches(video):
        extractors = {
            extractor_type: _update_extractor(extractor, batch) for extractor_type, extractor in extractors.items()
        }
        frame_count += len(batch)
    if frame_count < 2:
        raise VideoError(f"a video needs at least 2 frames, got {frame_count}")
    return VideoFeatures(frame_count, video.fps, extractors, video)


def _iter_pyramid_batches(video: Video) -> Iterator[list[FramePyramid]]:
    crop, batch = None, []
    for frame_count, frame in enumerate(video, 1):
        if min(frame.shape[:2]) < MIN_FRAME_SIDE:
            raise VideoError(
                f"frames of {frame.shape[1]}x{frame.shape[0]} are too small: the minimum side is {MIN_FRAME_SIDE} px"
            )
        check_frame_count(max(frame_count, video.expected_frame_count))
        crop = crop or detect_letterbox_crop(frame)
        batch.append(FramePyramid(frame, crop))
        if len(batch) >= min(MAX_BATCH_FRAMES, MAX_BATCH_BYTES // frame.nbytes):
            yield batch
            batch = []
    yield batch


def _create_extractor(factory: Callable[[], FeatureExtractor]) -> FeatureExtractor | UnmeasurableError:
    try:
        return factory()
    except UnmeasurableError as error:
        return error


def _update_extractor(
    extractor: FeatureExtractor | UnmeasurableError, batch: Sequence[FramePyramid]
) -> FeatureExtractor | UnmeasurableError:
    try:
        if not isinstance(extractor, UnmeasurableError):
            for pyramid in batch:
                extractor.add(pyramid)
    except UnmeasurableError as error:
        return error
    return extractor
