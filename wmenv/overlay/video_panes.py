"""The two panes that show the video: one with feature tracks, and one with the world metrics' error map."""

from collections.abc import Mapping

import cv2
import numpy as np

from wmenv.evaluators.perception.subject import SubjectTrack
from wmenv.overlay.drawing import ERROR, FOREGROUND, LOST, RECOVERED, draw_dots, draw_polylines, draw_text
from wmenv.overlay.track_index import TrackIndex

HISTORY_FRAMES = 6
MIN_MATCHES = 10
MAX_ERROR_OPACITY = 0.8
UNMEASURED_BRIGHTNESS, MEASURED_BRIGHTNESS = 0.35, 0.9
SMOOTHING_FRACTION = 0.01  # of the error map's longer side


def draw_tracks(pane: np.ndarray, tracks: TrackIndex, frame_index: int) -> None:
    histories, is_ending = tracks.get_track_histories(frame_index, HISTORY_FRAMES)
    for selection, color in ((~is_ending, RECOVERED), (is_ending, LOST)):
        draw_polylines(pane, histories[selection], color)
        draw_dots(pane, histories[selection, -1], 1.75, color)


def draw_subject_box(pane: np.ndarray, subject: SubjectTrack, frame_index: int) -> None:
    if subject.visible[frame_index]:
        height, width = pane.shape[:2]
        left, top, right, bottom = subject.observations.box[frame_index] * width + np.tile([width / 2, height / 2], 2)
        draw_polylines(pane, [[(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]], FOREGROUND, 2)
        draw_text(pane, "subject", left, top - 26)


def draw_error_map(
    pane: np.ndarray, error_maps: Mapping[int, np.ndarray], tracks: TrackIndex | None, frame_index: int
) -> None:
    """Convert `pane` to gray, darken it where nothing was measured, and tint it by the nearest keyframe's error."""
    error, measured = cv2.split(_align_error_map(error_maps, tracks, frame_index, (pane.shape[1], pane.shape[0])))
    brightness = UNMEASURED_BRIGHTNESS + (MEASURED_BRIGHTNESS - UNMEASURED_BRIGHTNESS) * measured
    opacity = MAX_ERROR_OPACITY * error
    gray = cv2.cvtColor(pane, cv2.COLOR_RGB2GRAY) * brightness * (1 - opacity)
    pane[:] = cv2.merge([cv2.convertScaleAbs(gray + opacity * channel) for channel in ERROR])


def _align_error_map(
    error_maps: Mapping[int, np.ndarray], tracks: TrackIndex | None, frame_index: int, size: tuple[int, int]
) -> np.ndarray:
    """Return the (H, W, 2) error and measured fraction of the nearest keyframe, warped onto the frame."""
    keyframe_index = min(error_maps, key=lambda index: abs(index - frame_index))
    error_map = error_maps[keyframe_index].astype(np.float32)
    layers = np.dstack([np.nan_to_num(error_map), np.isfinite(error_map)])
    layers = cv2.resize(cv2.GaussianBlur(layers, (0, 0), SMOOTHING_FRACTION * max(error_map.shape)), size)
    if keyframe_index == frame_index:
        return layers
    source, target = tracks.get_matches(keyframe_index, frame_index) if tracks else np.empty((2, 0, 2))
    transform = cv2.estimateAffinePartial2D(source, target, method=cv2.LMEDS)[0] if len(source) >= MIN_MATCHES else None
    # Without common tracks, as across a cut, the keyframe's map does not apply to this frame.
    return np.zeros_like(layers) if transform is None else cv2.warpAffine(layers, transform, size)
