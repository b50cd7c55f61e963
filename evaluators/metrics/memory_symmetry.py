"""Memory symmetry: image similarity between frames in which the camera has the same pose."""

import cv2
import numpy as np

from wmenv.errors import UnmetError
from wmenv.evaluators import thresholds
from wmenv.evaluators.camera_motion import Revisit, find_revisits
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.metrics.base import Measure, Metric, average_at_frames
from wmenv.evaluators.perception.camera import CameraEstimate
from wmenv.evaluators.perception.dense_flow import compute_flow, warp_image
from wmenv.evaluators.perception.frame_sampler import ThumbnailSampler

MAX_PAIRS = 40
PATCH_SIZE = (11, 11)
# In gray levels: the contrast below which a patch is flat, and the color difference that halves its similarity.
FLAT_CONTRAST, HALVING_COLOR_DIFFERENCE = 3.0, 35.0
# Flow is smoothed over less of the image width as the translation between two views, and so their parallax, grows.
PARALLAX_TRANSLATIONS, FLOW_SMOOTHINGS = (0.015, 0.05), (1 / 5, 1 / 40)


def select_revisit_pairs(evidence: Evidence) -> list[Revisit]:
    """Return at most MAX_PAIRS frame pairs to compare. Raises UnmeasurableError if there are none."""
    motion, thumbnails = evidence.made, evidence.views
    if evidence.command.program:
        evidence.find_commanded_revisits(thresholds.MAX_REVISIT_GAP_FRACTION)
    # An untracked frame keeps the previous pose, which would produce a false revisit.
    frame_indices = np.array([index for index in thumbnails if evidence.camera.tracked[index]])
    candidates = find_revisits(motion, frame_indices, thresholds.MAX_REVISIT_GAP_FRACTION)
    revisits = [revisit for revisit in candidates if revisit.gap <= thresholds.MAX_REVISIT_GAP]
    if not revisits:
        raise UnmetError("the camera never came back to an earlier pose")
    return revisits[:: -(len(revisits) // (MAX_PAIRS + 1) + 1)]


def compute_memory_symmetry(evidence: Evidence) -> Measure:
    motion, thumbnails, revisits = evidence.made, evidence.views, select_revisit_pairs(evidence)
    values = []
    for earlier, later, _, _ in revisits:
        rotation = motion.poses[earlier, :3, :3].T @ motion.poses[later, :3, :3]
        translation = motion.compute_distances(np.array([earlier]), np.array([later]))[0].item()
        smoothing = float(np.interp(translation, PARALLAX_TRANSLATIONS, FLOW_SMOOTHINGS))
        registered, overlap = _register_images(
            thumbnails[earlier], thumbnails[later], rotation, evidence.camera, smoothing
        )
        values.append(_compute_similarity(registered, thumbnails[later], overlap))
    _, later_indices, _, excursions = np.array(revisits).T
    measure = average_at_frames(evidence.seen.frames, later_indices.astype(int), np.array(values), excursions)
    return _count_untracked_frames(measure, evidence, revisits)


def _count_untracked_frames(measure: Measure, evidence: Evidence, revisits: list[Revisit]) -> Measure:
    """Give 0 to each frame that should show an earlier view but cannot be tracked, and so has no pair."""
    if evidence.command.program:
        expected = evidence.find_commanded_revisits(thresholds.MAX_REVISIT_GAP_FRACTION)
        _, frame_indices, _, weights = np.array(expected).T
        is_broken = (evidence.frame_validity.lost | evidence.frame_validity.faded)[frame_indices.astype(int)]
    else:
        frame_indices = np.arange(min(revisit.later_index for revisit in revisits), evidence.seen.frames)
        weights, is_broken = np.ones(len(frame_indices)), ~evidence.camera.tracked[frame_indices]
    if not is_broken.any() or measure.curve is None:
        return measure
    measure.curve[frame_indices[is_broken].astype(int)] = 0
    note = f"{is_broken.sum()} frames of the return cannot be tracked, from frame {frame_indices[is_broken][0]:.0f}"
    return measure._replace(value=measure.value * (1 - np.average(is_broken, weights=weights)), note=note)


def _register_images(
    earlier: np.ndarray,
    later: np.ndarray,
    rotation: np.ndarray,
    camera: CameraEstimate,
    smoothing: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Warp the (H, W, 3) RGB image `earlier` onto `later`; return it and the (H, W) overlap mask.

    `rotation` is (3, 3), from the later camera's axes to the earlier's. `smoothing` is in image widths.
    """
    height, width = later.shape[:2]
    camera_matrix = camera.build_camera_matrix(width, height)
    rgba = cv2.cvtColor(earlier, cv2.COLOR_RGB2RGBA)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    homography = camera_matrix @ rotation @ np.linalg.inv(camera_matrix)
    rotated = cv2.warpPerspective(rgba, homography, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    rotated[..., 3] = cv2.warpPerspective(rgba[..., 3], homography, (width, height), flags=flags)
    grays = cv2.cvtColor(later, cv2.COLOR_RGB2GRAY), cv2.cvtColor(rotated, cv2.COLOR_RGBA2GRAY)
    offsets = compute_flow(*grays, full_resolution=False)
    # Smoothed flow corrects pose error, but cannot rearrange a changed scene to match.
    warped = warp_image(rotated, cv2.blur(offsets, (max(1, int(width * smoothing)),) * 2))
    return warped[..., :3], warped[..., 3] == 255


def _compute_similarity(a: np.ndarray, b: np.ndarray, overlap: np.ndarray) -> float:
    """Return the patchwise structure and color similarity, weighted by texture because blank patches always match."""
    a, b = (cv2.GaussianBlur(image.astype(np.float32), (0, 0), 1) for image in (a, b))
    gray_a, gray_b = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) - 128 for image in (a, b))
    mean_a, mean_b = cv2.blur(gray_a, PATCH_SIZE), cv2.blur(gray_b, PATCH_SIZE)
    variance = np.maximum(0, cv2.blur(gray_a**2 + gray_b**2, PATCH_SIZE) - mean_a**2 - mean_b**2)
    covariance = cv2.blur(gray_a * gray_b, PATCH_SIZE) - mean_a * mean_b
    stabilizer = 2 * FLAT_CONTRAST**2
    structure = np.clip((2 * covariance + stabilizer) / (variance + stabilizer), 0, 1)
    color_error = cv2.transform(cv2.blur(a - b, PATCH_SIZE) ** 2, np.full((1, 3), 1 / 3))
    color_similarity = 0.5 ** (color_error / HALVING_COLOR_DIFFERENCE**2)
    weights = overlap * variance / (variance + 4 * stabilizer) + 1e-6
    return float((weights * structure**2 * color_similarity).sum() / weights.sum())


MEMORY_SYMMETRY = Metric(
    compute_memory_symmetry,
    (*MOTION_EXTRACTORS, ThumbnailSampler),
    label="Memory symmetry",
    category="memory",
    description="Similarity of the frames in which the camera has the same pose.",
)
