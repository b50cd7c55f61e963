"""The default mask tracker: per-pixel classification by color histograms, motion and a spatial prior."""

import cv2
import numpy as np

from wmenv.cases import Subject
from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.evaluators.perception.subject.frame_motion import FrameMotion
from wmenv.evaluators.perception.subject.initial_mask import build_initial_mask
from wmenv.evaluators.perception.subject.roi import (
    ROI_CENTER,
    ROI_SIZE,
    SquareRoi,
    SubjectCrop,
    compute_bounding_box,
    warp_crop,
)
from wmenv.evaluators.perception.subject.subject_tracker import MaskTracker

BINS_PER_CHANNEL = 16
MIN_CHANNEL_RANGES = (64, 40, 40)  # Y, Cr and Cb levels; finer bins would resolve only codec noise
MAX_COLOR_LOG_ODDS = 3.0
_HISTOGRAM_BLUR = 0.7 * np.eye(BINS_PER_CHANNEL) + 0.15 * (
    np.eye(BINS_PER_CHANNEL, k=1) + np.eye(BINS_PER_CHANNEL, k=-1)
)

HISTOGRAM_UPDATE_RATE = 0.08  # weight of one frame in the running histograms
SHAPE_UPDATE_RATE = 0.05  # weight of one frame in the running mean mask
INITIAL_HISTOGRAM_WEIGHT = 0.4  # weight in the foreground model; keeps a drifting mask from reinforcing itself
# Log odds
MAX_MOTION_LOG_ODDS, MOTION_WEIGHT = 2.0, 1.5
PREVIOUS_MASK_WEIGHT, MEAN_MASK_WEIGHT = 1.5, 1.5
# Both apply to a former background pixel; the penalty only as far as it still moves with the background.
CHANGED_PIXEL_LOG_ODDS, BACKGROUND_PENALTY = 0.5, 2.5
# The log-odds penalty rises to this value as the ratio of the mask area to the expected area crosses
# AREA_PENALTY_RANGE.
MAX_AREA_PENALTY = 3.0
AREA_PENALTY_RANGE = 1.5, 3.0
# Redetection
TEMPLATE_BORDER = 6  # pixels
REDETECTION_THRESHOLD = 0.45  # fraction of the template response in the first frame
CONFIRMATION_FRAMES = 12  # a redetection may be a false match, so the appearance is not updated until then


class ColorQuantizer:
    """Maps colors to YCrCb bins that span the first frame's range, so that dark scenes also use all bins."""

    def __init__(self, image: np.ndarray, region: np.ndarray) -> None:
        colors = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
        samples = np.vstack([colors[::2, ::2].reshape(-1, 3), colors[region > 0.5]])
        low, high = np.quantile(samples, [0.01, 0.99], axis=0)
        levels = (np.arange(256)[:, None] - (low + high) / 2) / np.maximum(1.3 * (high - low), MIN_CHANNEL_RANGES) + 0.5
        self._lookup_table = (
            np.clip(levels * BINS_PER_CHANNEL, 0, BINS_PER_CHANNEL - 1).astype(int)
            * [BINS_PER_CHANNEL**2, BINS_PER_CHANNEL, 1]
        ).astype(np.int16)[None]

    def quantize_image(self, image: np.ndarray) -> np.ndarray:
        channel_indices = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb), self._lookup_table)
        return (channel_indices[..., 0] + channel_indices[..., 1] + channel_indices[..., 2]).astype(np.intp)


def compute_color_histogram(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    counts = np.bincount(bins.ravel(), weights.ravel(), BINS_PER_CHANNEL**3).reshape(
        BINS_PER_CHANNEL, BINS_PER_CHANNEL, BINS_PER_CHANNEL
    )
    blurred = _HISTOGRAM_BLUR @ (_HISTOGRAM_BLUR @ counts @ _HISTOGRAM_BLUR).reshape(BINS_PER_CHANNEL, -1)
    return (blurred.ravel() / (blurred.sum() + 1e-6)).astype(np.float32)


def compute_color_log_odds(foreground: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return each bin's clipped log likelihood ratio of the `foreground` to the `background` histogram."""
    return np.log((foreground + 1e-4) / (background + 1e-4)).clip(-MAX_COLOR_LOG_ODDS, MAX_COLOR_LOG_ODDS)


class ColorMotionTracker(MaskTracker):
    name = "wmenv-silhouettes/1"

    def __init__(self) -> None:
        self._tracked_frame_count, self._mean_area, self._area_scale = CONFIRMATION_FRAMES, 0.0, 1.0

    def initialize_mask(self, pyramid: FramePyramid, subject: Subject) -> np.ndarray:
        region = build_initial_mask(subject, pyramid)
        crop = SubjectCrop.from_frame(SquareRoi.from_box(compute_bounding_box(region)), pyramid.rgb, region)
        roi, initial_mask, valid = crop.roi, crop.mask, crop.valid
        self._quantizer = ColorQuantizer(crop.image, initial_mask)
        bins = self._quantizer.quantize_image(crop.image)
        mask = _segment_box(bins, initial_mask, valid) if subject.box else initial_mask
        self._initial_histogram = self._foreground_histogram = compute_color_histogram(bins, mask)
        self._background_histogram = compute_color_histogram(bins, _compute_background_weights(mask, valid))
        self._template_mask = roi.paste_mask(mask, region.shape) if mask.sum() > 0.1 * initial_mask.sum() else region
        left, top = compute_bounding_box(self._template_mask)[:2].astype(int) // 2
        responses = self._match_template(pyramid)
        self._initial_response = max(1.0, responses[min(top, len(responses) - 1), min(left, responses.shape[1] - 1)])
        self._mean_mask = self._template_mask
        self._initial_area = float(max(mask.sum(), 0.4 * initial_mask.sum())) * roi.side**2
        return self._template_mask

    def propagate_mask(self, pyramid: FramePyramid, frame_motion: FrameMotion | None) -> np.ndarray:
        if frame_motion is None:
            self._tracked_frame_count = 0
            self._mean_mask = self._redetect_subject(pyramid)
            return self._mean_mask
        roi, valid = frame_motion.before.roi, frame_motion.before.valid
        bins = self._quantizer.quantize_image(frame_motion.after)
        warped_mask = warp_crop(frame_motion.before.mask, frame_motion.subject_motion)
        mean_mask = warp_crop(roi.crop_mask(self._mean_mask), _make_isotropic(frame_motion.subject_motion))
        prior_mask = np.maximum(warped_mask, np.minimum(1, 2 * mean_mask))
        motion_log_odds, background_agreement = _compute_motion_log_odds(frame_motion, warped_mask)
        foreground = (
            INITIAL_HISTOGRAM_WEIGHT * self._initial_histogram
            + (1 - INITIAL_HISTOGRAM_WEIGHT) * self._foreground_histogram
        )
        background = (
            self._background_histogram
            + compute_color_histogram(bins, _compute_background_weights(prior_mask, valid) * background_agreement**2)
        ) / 2
        likelihood = cv2.GaussianBlur(
            compute_color_log_odds(foreground, background)[bins] + motion_log_odds, (5, 5), 1.0
        )
        distance_prior = np.minimum(0, np.log(4 * cv2.blur(prior_mask, (11, 11)) + 0.05))
        self._area_scale *= frame_motion.subject_motion[1, 1] ** 2
        # Not below the initial area, because the scale estimate drifts
        expected_area = self._initial_area * max(1.0, self._area_scale)
        area_penalty = np.interp(
            warped_mask.sum() * roi.side**2 / expected_area, AREA_PENALTY_RANGE, [0, MAX_AREA_PENALTY]
        ).item()
        spatial_prior = (
            PREVIOUS_MASK_WEIGHT * (warped_mask - 0.5)
            + MEAN_MASK_WEIGHT * (mean_mask - 0.25)
            + distance_prior
            - area_penalty * (1 - mean_mask)
        )
        mask = _remove_detached_components(_to_probability(likelihood + spatial_prior) * valid, prior_mask)
        frame_mask = roi.paste_mask(mask, pyramid.gray.shape)
        self._mean_mask = roi.paste_mask(mean_mask + SHAPE_UPDATE_RATE * (mask - mean_mask), pyramid.gray.shape)
        self._background_histogram = self._background_histogram + 2 * HISTOGRAM_UPDATE_RATE * (
            background - self._background_histogram
        )
        self._update_appearance(bins, mask, frame_mask, float(mask.sum()) * roi.side**2)
        return frame_mask

    def _update_appearance(self, bins: np.ndarray, mask: np.ndarray, frame_mask: np.ndarray, area: float) -> None:
        self._tracked_frame_count += 1
        self._mean_area += HISTOGRAM_UPDATE_RATE * (area - self._mean_area)
        # A rapidly shrinking mask indicates occlusion.
        if self._tracked_frame_count > CONFIRMATION_FRAMES and area > 0.9 * self._mean_area and frame_mask.max() > 0.5:
            self._foreground_histogram = self._foreground_histogram + HISTOGRAM_UPDATE_RATE * (
                compute_color_histogram(bins, mask) - self._foreground_histogram
            )
            self._template_mask = frame_mask

    def _redetect_subject(self, pyramid: FramePyramid) -> np.ndarray:
        """Return the last unoccluded mask shifted to the best nearby color match; all zeros if there is none."""
        box, responses = compute_bounding_box(self._template_mask), self._match_template(pyramid)
        rows, columns = np.ogrid[: responses.shape[0], : responses.shape[1]]
        squared_distances = ((2 * columns - box[0]) ** 2 + (2 * rows - box[1]) ** 2) / SquareRoi.from_box(box).side ** 2
        _, max_response, _, (x, y) = cv2.minMaxLoc(responses / (1 + squared_distances))
        shift = np.array([[1, 0, 2 * x - box[0]], [0, 1, 2 * y - box[1]]])
        return cv2.warpAffine(self._template_mask, shift, self._template_mask.shape[::-1]) * (
            max_response > REDETECTION_THRESHOLD * self._initial_response
        )

    def _match_template(self, pyramid: FramePyramid) -> np.ndarray:
        """Return the half-size response map: mean color log odds inside the template mask minus that around it.

        The map is indexed by the position of the template's top left corner.
        """
        bins = self._quantizer.quantize_image(cv2.pyrDown(pyramid.rgb))
        log_odds = compute_color_log_odds(
            (self._initial_histogram + self._foreground_histogram) / 2,
            compute_color_histogram(bins, np.ones(bins.shape)),
        )[bins]
        left, top, right, bottom = compute_bounding_box(self._template_mask).astype(int)
        shape = cv2.pyrDown(np.pad(self._template_mask[top:bottom, left:right], TEMPLATE_BORDER))
        template = shape / shape.sum() - (1 - shape) / (1 - shape).sum()
        return cv2.matchTemplate(np.pad(log_odds, TEMPLATE_BORDER // 2, "edge"), template, cv2.TM_CCORR)


def _compute_motion_log_odds(frame_motion: FrameMotion, warped_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's foreground log odds from motion, and its agreement in [0, 1] with the background motion."""
    subject_error = frame_motion.compute_photometric_error(frame_motion.subject_motion)
    background_error = frame_motion.compute_photometric_error(frame_motion.background_motion)
    was_background = 1 - warp_crop(frame_motion.before.mask, frame_motion.background_motion)
    noise = 2 * np.median(background_error[::4, ::4][frame_motion.before.valid[::4, ::4] > 0])
    background_agreement = 1 / (1 + (background_error / noise) ** 2)
    # Disoccluded background does not follow the background motion either, so its log odds are capped lower.
    log_odds = np.clip(
        np.log(background_error / subject_error),
        -MAX_MOTION_LOG_ODDS,
        MAX_MOTION_LOG_ODDS * np.maximum(was_background, warped_mask / 2 + 0.1),
    )
    change_log_odds = was_background * (CHANGED_PIXEL_LOG_ODDS - BACKGROUND_PENALTY * background_agreement)
    return MOTION_WEIGHT * log_odds + change_log_odds, background_agreement


def _make_isotropic(motion: np.ndarray) -> np.ndarray:
    """Apply the vertical scale to both axes about the ROI center, because a rotating subject contracts horizontally."""
    scale = motion[1, 1]
    shift_x, shift_y = motion[:2] @ ROI_CENTER - scale * ROI_CENTER[:2]
    return np.array([[scale, 0, shift_x], [0, scale, shift_y]])


def _segment_box(bins: np.ndarray, box: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Segment the pixels of `box` whose colors are more frequent at its center than outside it."""
    left, top, right, bottom = compute_bounding_box(box)
    y, x = np.mgrid[:ROI_SIZE, :ROI_SIZE].astype(np.float32) + 0.5
    squared_radius = ((2 * x - left - right) / max(right - left, 1)) ** 2 + (
        (2 * y - top - bottom) / max(bottom - top, 1)
    ) ** 2
    center_prior = (0.7 - squared_radius).astype(np.float32)
    mask = box * _to_probability(0.7 * center_prior)
    # The corners of a box are rarely foreground, so they sample the background that a loose box includes.
    background_weights = _compute_background_weights(box, valid) + 3 * box * (squared_radius > 1)
    for _ in range(5):
        log_odds = compute_color_log_odds(
            compute_color_histogram(bins, mask * _to_probability(center_prior)),
            compute_color_histogram(bins, background_weights * (1 - mask)),
        )[bins]
        mask = box * _to_probability(cv2.GaussianBlur(log_odds, (0, 0), 1.2) + center_prior)
    return mask


def _compute_background_weights(mask: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return background sampling weights, which are highest near `mask`."""
    return valid * (1 - cv2.dilate(mask, np.ones((5, 5), np.uint8))) * (0.15 + 4 * cv2.blur(mask, (25, 25)))


def _to_probability(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds)


def _remove_detached_components(mask: np.ndarray, prior_mask: np.ndarray) -> np.ndarray:
    """Remove the connected components of `mask` that have little overlap with `prior_mask`."""
    count, labels = cv2.connectedComponents(cv2.dilate((mask > 0.5).view(np.uint8), np.ones((3, 3), np.uint8)))
    overlaps = np.bincount(labels.ravel(), (mask * prior_mask).ravel(), count)
    overlaps[0] = 0
    return mask * (overlaps > 0.2 * overlaps.max())[labels]
