"""Registry of subject mask trackers."""

from collections.abc import Callable
from pathlib import Path

from wmenv.cases import Subject
from wmenv.evaluators.neural.sam2 import Sam2Tracker
from wmenv.evaluators.perception.subject import ColorMotionTracker, ExternalMaskTracker, MaskTracker, SubjectTracker
from wmenv.evaluators.perception.track_extractor import TrackExtractor

DEFAULT_TRACKER = "silhouettes"
TRACKERS: dict[str, Callable[[], MaskTracker]] = {DEFAULT_TRACKER: ColorMotionTracker, "sam2": Sam2Tracker}


def make_track_extractor(subject: Subject | None, tracker: str, masks: Path | None) -> TrackExtractor:
    if subject is None:
        return TrackExtractor()
    return TrackExtractor(SubjectTracker(subject, ExternalMaskTracker(masks) if masks else TRACKERS[tracker]()))
