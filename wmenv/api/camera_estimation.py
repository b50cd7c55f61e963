"""`wmenv.recover_camera`: camera trajectory and intrinsics estimated from one video."""

from typing import Any, NamedTuple

import numpy as np

from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.perception.extraction import extract_features
from wmenv.evaluators.perception.track_extractor import TrackExtractor
from wmenv.geometry import Intrinsics
from wmenv.video import ValueRange, open_video


class RecoveredCamera(NamedTuple):
    poses: np.ndarray
    """(N, 4, 4) camera-to-world poses. The first is the identity; translations are in median scene depths."""
    intrinsics: Intrinsics
    tracked: np.ndarray
    """(N,) bool. False where the relative pose could not be estimated and the previous pose is repeated."""


def recover_camera(video: Any, *, value_range: ValueRange | None = None) -> RecoveredCamera:
    """Estimate the camera from a video file or frames. Raises UnmeasurableError if the first frame has no texture."""
    features = extract_features(open_video(video, value_range=value_range), [TrackExtractor])
    camera = Evidence(features, Command()).camera
    return RecoveredCamera(camera.poses, features[TrackExtractor].get_intrinsics(camera), camera.tracked)
