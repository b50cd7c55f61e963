"""Estimates the camera's yaw relative to the first frame, from the frames alone."""

import cv2
import numpy as np

from wmenv.evaluators.perception.frame_pyramid import WORKING_PIXELS, downscale_image

MIN_TRACKS, MIN_MATCHES = 12, 40
INLIER_THRESHOLD_DEGREES = 0.5
# At larger angles the overlap is so small that a repeated structure, such as a window, can produce a false match.
MAX_RELOCALIZATION_DEGREES = 25


class YawEstimator:
    """Integrates frame-to-frame yaw, and removes the drift whenever a frame matches the first frame."""

    def __init__(self, first_frame: np.ndarray, focal: float) -> None:
        """Start at `first_frame`, (H, W, 3) uint8 RGB. `focal` is the focal length in frame widths."""
        self.yaw_degrees = 0.0
        """Positive to the right."""
        self._focal, self._latest_gray = focal, _to_working_gray(first_frame)
        self._gains = {-1.0: 1.0, 0.0: 0.0, 1.0: 1.0}
        self._orb = cv2.ORB.create(500, nlevels=2, edgeThreshold=15, patchSize=15)
        self._first_features = self._detect_features(self._latest_gray)

    def update_yaw(self, frame: np.ndarray, pan: float) -> None:
        """Integrate the yaw to `frame`. If tracking fails, use the commanded `pan` (degrees) times a running gain."""
        gray, direction = _to_working_gray(frame), float(np.sign(pan))
        yaw, self._latest_gray = self._estimate_yaw_delta(self._latest_gray, gray), gray
        if yaw is None:
            yaw = pan * self._gains[direction]
        elif pan:
            self._gains[direction] += 0.1 * (yaw / pan - self._gains[direction])
        self.yaw_degrees += yaw

    def match_first_frame(self) -> None:
        """Replace the integrated yaw with a direct estimate, if the latest frame's ORB features match the first's."""
        first_points, first_descriptors = self._first_features
        points, descriptors = self._detect_features(self._latest_gray)
        if min(len(first_points), len(points)) < MIN_MATCHES:
            return
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first_descriptors, descriptors)
        first_indices, indices = np.array([(match.queryIdx, match.trainIdx) for match in matches]).T
        yaw = self._find_consensus_yaw(first_points[first_indices], points[indices], MIN_MATCHES)
        if yaw is not None and abs(yaw) <= MAX_RELOCALIZATION_DEGREES:
            self.yaw_degrees = yaw

    def _estimate_yaw_delta(self, before: np.ndarray, after: np.ndarray) -> float | None:
        corners = cv2.goodFeaturesToTrack(before, 80, 0.02, 8)
        if corners is None:
            return None
        tracked_corners, status, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy(), winSize=(15, 15))
        is_tracked = status.ravel() == 1
        return self._find_consensus_yaw(
            corners[is_tracked, 0], tracked_corners[is_tracked, 0], max(MIN_TRACKS, len(corners) // 3)
        )

    def _find_consensus_yaw(self, before: np.ndarray, after: np.ndarray, min_inliers: int) -> float | None:
        """Return the median yaw (degrees) of the largest consistent set of (N, 2) matches, if it has `min_inliers`."""
        if len(before) < min_inliers:
            return None
        yaw_deltas, elevation_deltas = (self._compute_ray_angles(before) - self._compute_ray_angles(after)).T
        is_consistent = (np.abs(yaw_deltas - yaw_deltas[:, None]) < INLIER_THRESHOLD_DEGREES) & (
            np.abs(elevation_deltas - elevation_deltas[:, None]) < INLIER_THRESHOLD_DEGREES
        )
        inliers = is_consistent[is_consistent.sum(axis=1).argmax()]
        return float(np.median(yaw_deltas[inliers])) if inliers.sum() >= min_inliers else None

    def _compute_ray_angles(self, points: np.ndarray) -> np.ndarray:
        height, width = self._latest_gray.shape
        x, y = ((points - [(width - 1) / 2, (height - 1) / 2]) / (self._focal * width)).T
        return np.degrees(np.column_stack([np.arctan(x), np.arctan2(y, np.hypot(x, 1))]))

    def _detect_features(self, gray: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points, descriptors = self._orb.detectAndCompute(gray, np.full_like(gray, 255))
        return np.array([point.pt for point in points]), descriptors


def _to_working_gray(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(downscale_image(frame, WORKING_PIXELS), cv2.COLOR_RGB2GRAY)
