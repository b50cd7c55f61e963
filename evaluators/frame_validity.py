"""Classifies frames as faded, lost or ignored. Faded and lost frames count against the model."""

from dataclasses import dataclass

import numpy as np

from wmenv import geometry
from wmenv.evaluators import thresholds
from wmenv.evaluators.perception.camera import CameraEstimate
from wmenv.evaluators.perception.histograms import FrameHistograms
from wmenv.evaluators.perception.image_statistics import CELL_GRID, ImageStatistics

OCCLUDER_DEPTH_RATIO = 0.5  # scene depth next to an occlusion, relative to the first frame
OCCLUSION_CONTRAST_RATIO = 0.25  # highest cell contrast at both ends of an occlusion, relative to the first frame
OCCLUSION_CONTEXT_FRAMES = 16
MAX_OCCLUDED_FRACTION = 1 / 3


@dataclass(frozen=True)
class FrameValidity:
    """Mutually exclusive (N,) boolean masks."""

    faded: np.ndarray
    """Black or textureless, and not because of a commanded rotation or a passing object."""
    lost: np.ndarray
    """Textured, but not trackable from the previous frame: noise, a cut or a dissolving scene."""
    ignored: np.ndarray
    """Textureless after a commanded rotation, as with sky or floor, or hidden by a passing object.

    Neither measured nor penalized.
    """

    def describe_faults(self) -> list[str]:
        frame_count, second_half = len(self.lost), self.lost[len(self.lost) // 2 :]
        faults = []
        if self.faded.sum() > thresholds.MAX_FADED_FRACTION * frame_count:
            faults.append(
                f"{self.faded.sum()} of {frame_count} frames are black or flat, from frame {self.faded.argmax()}"
            )
        if second_half.mean() > thresholds.MAX_LOST_FRACTION:
            faults.append(
                f"{second_half.sum()} of the last {len(second_half)} frames cannot be tracked from the previous frame"
            )
        return faults

    def find_collapse_frame(self) -> int | None:
        """Return the index from which most frames are invalid, or the first invalid index if the clip recovers."""
        invalid = self.faded | self.lost
        if not self.describe_faults():
            return None
        # Find the suffix that maximizes the count of invalid frames minus the count of valid frames.
        surplus = np.cumsum(np.where(invalid, 1, -1)[::-1])[::-1]
        return int(surplus.argmax() if surplus.max() > 0 else invalid.argmax())


def classify_frames(
    statistics: ImageStatistics, histograms: FrameHistograms, camera: CameraEstimate, commanded_poses: np.ndarray
) -> FrameValidity:
    """Classify each frame. `commanded_poses` is (N, 4, 4) camera-to-world."""
    textured = np.array(statistics.cell_contrasts) > thresholds.MIN_CELL_CONTRAST
    textured_fraction = textured.mean(axis=(1, 2))
    black_fraction = np.array(histograms.gray_histograms)[:, : thresholds.BLACK_LEVEL].sum(axis=1)
    # A night scene may start nearly black; it then counts as black only after losing half of its non-black pixels.
    black = black_fraction > max(thresholds.BLACK_FRACTION, (1 + black_fraction[0]) / 2)
    flat = textured_fraction < thresholds.FLAT_TEXTURE_RATIO * textured_fraction[0]
    low_texture = ~black & (
        flat | (~camera.tracked & (textured_fraction < thresholds.LOW_TEXTURE_RATIO * textured_fraction[0]))
    )
    angles = geometry.compute_rotation_angle(commanded_poses[0], commanded_poses)
    ignored = np.zeros_like(low_texture)
    for start, end in find_runs(low_texture):
        if not _has_texture_vanished(statistics, camera, start):
            # Texture is expected again once the commanded rotation has returned more than halfway.
            ignored[start:end] = angles[start:end] >= max(thresholds.MIN_IGNORED_ROTATION, angles[start] / 2)
    faded = black | (low_texture & ~ignored)
    occluded = _find_occlusions(statistics, camera, faded)
    return FrameValidity(
        faded=faded & ~occluded,
        lost=~camera.tracked & ~low_texture & ~black,
        ignored=ignored | (occluded & ~camera.tracked),
    )


def _find_occlusions(statistics: ImageStatistics, camera: CameraEstimate, faded: np.ndarray) -> np.ndarray:
    """Return the (N,) mask of the `faded` frames in which the camera passes a dark or plain object at close range.

    The scene is visible on both sides of such a run, and parallax shows the object to be near. Unlike a fade, it
    leaves the contrast of the uncovered cells unchanged.
    """
    occluded, is_clear = np.zeros_like(faded), camera.tracked & ~faded
    near_depth = OCCLUDER_DEPTH_RATIO * camera.scene_depths[0]
    min_contrast = OCCLUSION_CONTRAST_RATIO * statistics.cell_contrasts[0].max()
    for start, end in find_runs(faded):
        if start > 0 and is_clear[end:].sum() >= OCCLUSION_CONTEXT_FRAMES:
            context = slice(max(0, start - OCCLUSION_CONTEXT_FRAMES), end + OCCLUSION_CONTEXT_FRAMES)
            is_near = (is_clear[context] & (camera.scene_depths[context] < near_depth)).any()
            is_wipe = min(statistics.cell_contrasts[index].max() for index in (start, end - 1)) > min_contrast
            occluded[start:end] = is_near and is_wipe
    return occluded & (occluded.mean() <= MAX_OCCLUDED_FRACTION)


def find_runs(flags: np.ndarray) -> np.ndarray:
    """Return the (run_count, 2) half-open index ranges of consecutive true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _has_texture_vanished(statistics: ImageStatistics, camera: CameraEstimate, frame_index: int) -> bool:
    """Return whether strong texture from an earlier frame should be in view at `frame_index`, but is missing."""
    columns, rows = CELL_GRID
    x, y = np.meshgrid((np.arange(columns) + 0.5) / columns - 0.5, ((np.arange(rows) + 0.5) / rows - 0.5))
    rays = np.dstack([x, y * statistics.height_to_width, np.full_like(x, camera.focal)])
    remaining_texture = (statistics.cell_contrasts[frame_index] > thresholds.MIN_CELL_CONTRAST).mean()
    for earlier_index in range(max(0, frame_index - 200), frame_index):
        rotated_rays = rays @ (camera.poses[frame_index, :3, :3].T @ camera.poses[earlier_index, :3, :3]).T
        # Use a margin, because the end of the rotation had too little texture to be estimated.
        inside = (
            np.abs(rotated_rays[..., :2]) * camera.focal < 0.4 * rotated_rays[..., 2:] * [1, statistics.height_to_width]
        ).all(axis=-1)
        if (
            inside & (statistics.cell_contrasts[earlier_index] > 2 * thresholds.MIN_CELL_CONTRAST)
        ).mean() > remaining_texture + 0.1:
            return True
    return False
