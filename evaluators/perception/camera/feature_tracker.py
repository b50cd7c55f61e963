"""Streaming feature tracking and keyframe selection."""

import cv2
import numpy as np

from wmenv.errors import InputError
from wmenv.evaluators.perception.camera.corner_detection import detect_corners
from wmenv.evaluators.perception.camera.descriptors import DESCRIPTOR_LEVEL
from wmenv.evaluators.perception.camera.patch_alignment import compute_whitenings
from wmenv.evaluators.perception.camera.patch_sampling import SAMPLE_COUNT, ImagePyramid
from wmenv.evaluators.perception.camera.sparse_flow import FeaturePoints, Templates, add_points, track_points
from wmenv.evaluators.perception.camera.tracks import FeatureTracks, TrackingResult

MIN_PIXELS = 256 * 144  # a smaller frame is upscaled, or few patches would fit and each would span several depths
MIN_POINTS = 10  # needed to constrain six degrees of freedom with redundancy
MIN_MATCH_FRACTION = 0.08  # approximate fraction of patches that match by chance across a cut
DUPLICATE_BLOCK_SIZE = 8
DUPLICATE_MAX_DIFFERENCE = 2.5  # gray levels; upper bound on the mean change of a block due to codec noise
KEYFRAME_DISPLACEMENT = 0.045  # times sqrt(width * height); gives enough parallax to solve for
# Within this many views of the last keyframe, a larger displacement is needed. This bounds the cost of fast motion.
KEYFRAME_INTERVAL, FAST_KEYFRAME_DISPLACEMENT = 5, 0.12
KEYFRAME_TRACKED_FRACTION = 0.75
# A keyframe is also added when the displacement falls again, or a short round trip would have no baseline.
REVERSAL_FRACTION, MIN_REVERSAL = 0.9, 0.5  # of the peak displacement; pixels
# Maximum track lengths in keyframes, which bound the solver's bandwidth. Staggered so that tracks do not all end at
# once.
MAX_TRACK_LENGTHS = np.arange(20, 36)


class FeatureTracker:
    """Tracks corners frame by frame. It stores the latest image, and a downscaled image of each keyframe."""

    def __init__(self) -> None:
        self._pyramid = ImagePyramid((), ())
        self._points = FeaturePoints(np.empty(0, int), np.empty((0, 6)), np.empty((0, 2)), np.empty(0))
        self._templates = Templates(np.empty((0, 3, SAMPLE_COUNT), np.float32), np.empty((0, 6, 6), np.float32))
        # For each template: its track id, the keyframe at which the track ends, and its position in the last keyframe.
        self._ids, self._expiries, self._keyframe_positions = np.empty(0, int), np.empty(0, int), np.empty((0, 2))
        self._motion = np.eye(3)
        self._next_id, self._peak_displacement = 0, 0.0
        self._view_of_frame: list[int] = []
        self._keyframe_images: dict[int, np.ndarray] = {}
        self._linked: list[bool] = []
        self._observations: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def add_frame(self, gray: np.ndarray, ignore_mask: np.ndarray | None = None) -> None:
        """Add a (height, width) uint8 frame of up to about 100,000 pixels. `ignore_mask` is True on excluded pixels."""
        if (scale := (MIN_PIXELS / gray.size) ** 0.5) > 1:
            gray = cv2.resize(gray, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
            if ignore_mask is not None:
                ignore_mask = cv2.resize(ignore_mask.astype(np.uint8), gray.shape[::-1]) > 0
        if not (self._observations and _is_duplicate(gray, self._pyramid.grays[0])):
            self._add_view(ImagePyramid.from_gray(gray), ignore_mask)
        self._view_of_frame.append(len(self._observations) - 1)

    def get_result(self) -> TrackingResult:
        if not self._observations:
            raise InputError("camera estimation needs at least 1 frame, got 0")
        height, width = self._pyramid.grays[0].shape
        counts = np.array([len(ids) for ids, *_ in self._observations])
        ids, points, whitenings = (np.concatenate(column) for column in zip(*self._observations, strict=True))
        tracks = FeatureTracks.from_observations(
            ids, np.repeat(np.arange(len(counts)), counts), points - [(width - 1) / 2, (height - 1) / 2], whitenings
        )
        images = self._keyframe_images | {len(counts) - 1: self._pyramid.grays[DESCRIPTOR_LEVEL]}
        return TrackingResult(
            width,
            height,
            np.array(self._view_of_frame),
            counts >= MIN_POINTS,
            np.array(self._linked),
            np.array(list(images)),
            list(images.values()),
            tracks,
        )

    def _add_view(self, pyramid: ImagePyramid, ignore_mask: np.ndarray | None) -> None:
        self._points = self._track_into_view(pyramid, ignore_mask)
        self._linked.append(len(self._points.warps) > 0)
        if self._observations and not self._linked[-1]:
            self._keyframe_images[len(self._observations) - 1] = self._pyramid.grays[DESCRIPTOR_LEVEL]
        self._pyramid = pyramid
        if self._requires_keyframe():
            self._add_keyframe(ignore_mask)
        indices, warps, _, correlations = self._points
        whitenings = compute_whitenings(self._templates.inverse_hessians, indices, warps, correlations)
        self._observations.append((self._ids[indices], self._points.positions.copy(), whitenings))

    def _track_into_view(self, pyramid: ImagePyramid, ignore_mask: np.ndarray | None) -> FeaturePoints:
        """Return the points tracked into `pyramid`; none if so few match that they may be false matches."""
        points, min_count = self._points, max(MIN_POINTS, MIN_MATCH_FRACTION * len(self._points.warps))
        if len(points.warps) >= MIN_POINTS:
            points, self._motion = track_points(points, self._templates, self._pyramid, pyramid, self._motion)
        if ignore_mask is not None:
            columns, rows = np.rint(points.positions).astype(int).T
            points = points.select_rows(np.flatnonzero(~ignore_mask[rows, columns]))
        if len(points.warps) < min_count:
            points, self._motion = points.select_rows(np.empty(0, int)), np.eye(3)
        return points

    def _requires_keyframe(self) -> bool:
        count = len(self._points.warps)
        if count <= max(2 * MIN_POINTS, KEYFRAME_TRACKED_FRACTION * len(self._ids)):
            return True
        displacements = self._points.positions - self._keyframe_positions.take(self._points.template_indices, axis=0)
        distances, rank = np.hypot(*displacements.T), 2 * count // 3
        distances.partition(rank)
        self._peak_displacement = max(self._peak_displacement, distances[rank])
        has_reversed = distances[rank] < REVERSAL_FRACTION * self._peak_displacement - MIN_REVERSAL
        interval = len(self._observations) - next(reversed(self._keyframe_images))
        limit = KEYFRAME_DISPLACEMENT if interval >= KEYFRAME_INTERVAL else FAST_KEYFRAME_DISPLACEMENT
        return bool(has_reversed or distances[rank] > limit * self._pyramid.grays[0].size ** 0.5)

    def _add_keyframe(self, ignore_mask: np.ndarray | None) -> None:
        """End the tracks that have their maximum length, and start new ones in empty grid cells."""
        keyframe, packed = len(self._keyframe_images), self._pyramid.packed[0]
        active = self._points.select_rows(np.flatnonzero(self._expiries[self._points.template_indices] > keyframe))
        corners = detect_corners(packed, active.positions, ignore_mask)
        new_ids = self._next_id + np.arange(len(corners))
        new_expiries = keyframe + MAX_TRACK_LENGTHS[new_ids % len(MAX_TRACK_LENGTHS)]
        self._ids = np.concatenate([self._ids[active.template_indices], new_ids])
        self._expiries = np.concatenate([self._expiries[active.template_indices], new_expiries])
        self._points, self._templates = add_points(active, self._templates, packed, corners)
        self._keyframe_positions = self._points.positions.copy()
        self._next_id, self._peak_displacement = self._next_id + len(corners), 0.0
        self._keyframe_images[len(self._observations)] = self._pyramid.grays[DESCRIPTOR_LEVEL]


def _is_duplicate(gray: np.ndarray, last_view: np.ndarray) -> bool:
    """Compare with the last view instead of the last frame, so that slow motion accumulates until it is detected."""
    if cv2.norm(gray, last_view, cv2.NORM_L1) > DUPLICATE_MAX_DIFFERENCE * gray.size:
        return False
    difference = cv2.blur(cv2.absdiff(gray, last_view), (DUPLICATE_BLOCK_SIZE, DUPLICATE_BLOCK_SIZE))
    return bool(difference.max() <= DUPLICATE_MAX_DIFFERENCE)
