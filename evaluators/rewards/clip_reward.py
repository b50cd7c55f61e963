"""The reward of one clip. Every frame is checked for appearance, and a sample of frames for camera and world."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.camera_motion import CameraMotion
from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.perception.extraction import extract_features
from wmenv.evaluators.perception.frame_pyramid import FramePyramid, detect_letterbox_crop
from wmenv.evaluators.rewards import appearance
from wmenv.evaluators.rewards.control import compute_control_components
from wmenv.evaluators.rewards.weights import combine_components
from wmenv.evaluators.rewards.world import WORLD_COMPONENTS, compute_world_components
from wmenv.programs import Program
from wmenv.video import open_video

# The limits between two frames that are tracked: in steps, in pixels of the flow, and in the sum of the residuals.
MAX_STRIDE, MAX_TRAVEL, MAX_RESIDUAL = 4, 10.0, 1.5
MIN_TRACKED_STEPS = 4
KEYFRAME_STRIDE = 2  # tracked frames per candidate for a keyframe of the world metrics
MAX_STEADY_CHANGE = 0.2  # of the commanded motion, from one step to the next


class ClipReward(NamedTuple):
    """The rewards of a clip of N + 1 frames, with NaN for what could not be measured."""

    steps: np.ndarray
    """(N,) reward of each frame after the first."""
    components: Mapping[str, np.ndarray]
    """The (N,) values of the components that were measured."""
    note: str = ""
    """The reason why `steps` is all NaN."""


def compute_clip_reward(
    frames: np.ndarray, program: Program, weights: Mapping[str, float], start_image: np.ndarray | None = None
) -> ClipReward:
    """`frames` is (N + 1, H, W, 3) uint8, `program` has N steps, and `weights` is from `resolve_weights`."""
    crop = detect_letterbox_crop(frames[0])
    pyramids = [FramePyramid(frame, crop) for frame in frames]
    descriptions = [appearance.describe_frame(pyramid) for pyramid in pyramids]
    changes = appearance.measure_frame_changes(descriptions)
    try:
        components = _compute_camera_components(pyramids, program, _select_tracked_frames(changes, program), weights)
    except UnmeasurableError as error:
        return ClipReward(np.full(len(program), np.nan), {}, str(error))
    start = None
    if start_image is not None:
        start = appearance.describe_frame(FramePyramid(_fit_image(start_image, frames[0]), crop))
        components["start_image"] = np.full(len(program), appearance.score_start_image(descriptions[0], start))
    components |= appearance.compute_appearance_components(descriptions, changes, start, _find_steady_steps(program))
    steps = combine_components(components, weights)
    return ClipReward(steps, components, "" if np.isfinite(steps).any() else "no frame after the first has texture")


def _find_steady_steps(program: Program) -> np.ndarray:
    """Return (N,) whether each step commands about the motion of the previous one."""
    steps = CameraMotion.from_program(program).steps
    changes = np.linalg.norm(np.diff(steps, axis=0, prepend=steps[:1]), axis=1)
    return changes <= MAX_STEADY_CHANGE * np.linalg.norm(steps, axis=1) + 1e-9


def _select_tracked_frames(changes: appearance.FrameChanges, program: Program) -> np.ndarray:
    """Return frame indices that are denser where the image changes faster, and include the ends of the segments."""
    max_stride = min(MAX_STRIDE, len(program) // MIN_TRACKED_STEPS)
    costs = np.maximum(np.maximum(changes.speeds / MAX_TRAVEL, changes.residuals / MAX_RESIDUAL), 1 / max_stride)
    segment_starts = {start for _, start, _ in program.get_segments()}
    frame_indices, total = [], 0.0
    for frame_index, cost in enumerate(costs):
        if frame_index in segment_starts or total + cost > 1 + 1e-6:
            frame_indices.append(frame_index)
            total = 0.0
        total += cost
    return np.array([*frame_indices, len(costs)])


def _compute_camera_components(
    pyramids: Sequence[FramePyramid], program: Program, frame_indices: np.ndarray, weights: Mapping[str, float]
) -> dict[str, np.ndarray]:
    video = open_video([pyramids[index].native for index in frame_indices])
    command = Command(program=Program.from_poses(program.poses()[frame_indices]))
    evidence = Evidence(extract_features(video, MOTION_EXTRACTORS), command)
    segments = [(start, end) for _, start, end in program.get_segments()]
    components = compute_control_components(evidence, frame_indices, segments)
    if any(weights[name] for name in WORLD_COMPONENTS):
        last = len(frame_indices) - 1
        candidates = np.linspace(0, last, -(-last // KEYFRAME_STRIDE) + 1).round().astype(int).tolist()
        evidence.views = {index: pyramids[frame_indices[index]].small_rgb for index in candidates}
        components |= compute_world_components(evidence, frame_indices)
    return components


def _fit_image(image: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Resize `image` to `frame`, by stretching or by a central crop, whichever is closer to `frame`."""
    size = np.array(frame.shape[:2])
    extent = np.maximum(1, np.rint(size * (image.shape[:2] / size).min())).astype(int)
    top, left = (image.shape[:2] - extent) // 2
    sources = image, image[top : top + extent[0], left : left + extent[1]]
    resized = [cv2.resize(source, frame.shape[1::-1], interpolation=cv2.INTER_AREA) for source in sources]
    return min(resized, key=lambda candidate: cv2.norm(candidate, frame))
