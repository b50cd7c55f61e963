"""The audit's perturbations: faults that a metric must detect, and harmless transformations that none may."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from wmenv import faults
from wmenv.audit import world_faults
from wmenv.audit.source_videos import AuditClip
from wmenv.video import ENCODER_OPTIONS, encode_video, open_video

STRENGTHS = (0.25, 0.5, 0.75, 1.0)


class Perturbation(NamedTuple):
    apply: Callable[[AuditClip, float], AuditClip]
    metric: str | None = None
    """The metric that must decrease with the fault's strength. None for a harmless transformation."""
    variant: str = "original"


def _corrupt_frames(clip: AuditClip, fault: faults.FrameFault, amounts: np.ndarray) -> AuditClip:
    rng = np.random.default_rng(0)
    pairs = zip(clip.frames, amounts.tolist(), strict=True)
    return replace(clip, frames=[fault(frame, amount, rng) if amount else frame for frame, amount in pairs])


def _compute_progress(clip: AuditClip) -> np.ndarray:
    return np.linspace(0, 1, len(clip.frames))


def _resample_frames(clip: AuditClip, progress: np.ndarray) -> AuditClip:
    """Select the frames at the positions `progress`, each in [0, 1]."""
    return clip.select_frames(np.rint(progress * (len(clip.frames) - 1)).astype(int))


def _find_turnaround(clip: AuditClip) -> float:
    program = clip.program
    return 0.5 if program.is_free_trajectory else program.get_segments()[0].end_frame / len(program)


def apply_increasing_fault(fault: faults.FrameFault, clip: AuditClip, strength: float) -> AuditClip:
    return _corrupt_frames(clip, fault, strength * _compute_progress(clip))


def freeze_clip(clip: AuditClip, strength: float) -> AuditClip:
    return _resample_frames(clip, np.minimum(_compute_progress(clip), 1 - strength))


def shake_clip(clip: AuditClip, strength: float) -> AuditClip:
    return _corrupt_frames(clip, faults.shake, np.full(len(clip.frames), strength))


def zoom_clip(clip: AuditClip, strength: float) -> AuditClip:
    """Freeze the clip, and magnify the frozen frame to imitate forward motion."""
    return _corrupt_frames(
        freeze_clip(clip, strength), faults.zoom_frame, 0.6 * np.maximum(0, _compute_progress(clip) - (1 - strength))
    )


def reverse_clip(clip: AuditClip, strength: float) -> AuditClip:
    """Play the end of the clip backward. At full strength, half of the clip is reversed."""
    return _resample_frames(clip, 1 - strength / 2 - np.abs(_compute_progress(clip) - (1 - strength / 2)))


def truncate_return(clip: AuditClip, strength: float) -> AuditClip:
    """Freeze during the return, at a fraction of the outbound length, because the return may be longer."""
    turnaround = _find_turnaround(clip)
    return _resample_frames(
        clip, np.minimum(_compute_progress(clip), turnaround + (1 - strength) * min(turnaround, 1 - turnaround))
    )


def jump_back(clip: AuditClip, strength: float) -> AuditClip:
    """Freeze during the return, then end with copies of the first frame."""
    frames, tail_length = truncate_return(clip, strength).frames, max(2, len(clip.frames) // 16)
    return replace(clip, frames=frames[:-tail_length] + frames[:1] * tail_length)


def repaint_return(clip: AuditClip, strength: float) -> AuditClip:
    turnaround = _find_turnaround(clip)
    return _corrupt_frames(
        clip, faults.remap_colors, np.interp(_compute_progress(clip), [turnaround, (turnaround + 1) / 2], [0, strength])
    )


def repeat_frames(clip: AuditClip, strength: float) -> AuditClip:
    repeat_count = 1 + round(4 * strength)
    return clip.select_frames(np.arange(len(clip.frames)) // repeat_count * repeat_count)


def dissolve_clip(clip: AuditClip, strength: float) -> AuditClip:
    onset = 1 - 0.8 * strength
    return _corrupt_frames(
        clip, faults.dissolve_to_noise, np.interp(_compute_progress(clip), [onset, onset + 0.1], [0, 1])
    )


def _make_frame_perturbation(transform: Callable[[np.ndarray], np.ndarray]) -> Perturbation:
    return Perturbation(lambda clip, _: replace(clip, frames=[transform(frame) for frame in clip.frames]))


def _scale_frame(frame: np.ndarray, factor: float) -> np.ndarray:
    return cv2.resize(
        frame, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    )


def _crop_sides(frame: np.ndarray) -> np.ndarray:
    """Crop 16:9 to 4:3."""
    margin = frame.shape[1] // 8
    return frame[:, margin:-margin]


def _add_letterbox(frame: np.ndarray) -> np.ndarray:
    bar = len(frame) // 6
    return cv2.copyMakeBorder(frame, bar, bar, 0, 0, cv2.BORDER_CONSTANT)


def _halve_frame_rate(clip: AuditClip, _: float) -> AuditClip:
    return replace(clip, frames=clip.frames[::2], fps=clip.fps / 2)


def _reencode_clip(clip: AuditClip, _: float) -> AuditClip:
    encoded = encode_video(clip.frames, clip.fps, ENCODER_OPTIONS | {"crf": "26"})
    return replace(clip, frames=list(open_video(encoded)))


PERTURBATIONS = {
    "freeze": Perturbation(freeze_clip, "trajectory_accuracy"),
    "shake": Perturbation(shake_clip, "motion_smoothness"),
    "zoom digitally": Perturbation(zoom_clip, "trajectory_accuracy"),
    "reverse": Perturbation(reverse_clip, "trajectory_accuracy", "one way"),
    "never return": Perturbation(truncate_return, "trajectory_alignment", "round trip"),
    "jump back": Perturbation(jump_back, "trajectory_alignment", "round trip"),
    "forget": Perturbation(repaint_return, "memory_symmetry", "round trip"),
    "darken": Perturbation(partial(apply_increasing_fault, faults.darken_frame), "brightness_consistency"),
    "tint": Perturbation(partial(apply_increasing_fault, faults.tint_frame), "color_temperature"),
    "blur": Perturbation(partial(apply_increasing_fault, faults.blur), "sharpness_retention"),
    "add noise": Perturbation(partial(apply_increasing_fault, faults.add_noise), "sharpness_retention"),
    "stutter": Perturbation(repeat_frames, "motion_smoothness"),
    "collapse": Perturbation(dissolve_clip, "trajectory_accuracy"),
    "melt": Perturbation(world_faults.melt_clip, "geometric_consistency"),
    "fade to other colors": Perturbation(world_faults.cross_fade_clip, "scene_persistence"),
    "burn colors": Perturbation(world_faults.burn_clip, "scene_persistence"),
    "flatten what is revealed": Perturbation(world_faults.flatten_revealed_regions, "novel_view_quality"),
    "smaller": _make_frame_perturbation(partial(_scale_frame, factor=0.7)),
    "larger": _make_frame_perturbation(partial(_scale_frame, factor=1.5)),
    "crop to 4:3": _make_frame_perturbation(_crop_sides),
    "letterbox": _make_frame_perturbation(_add_letterbox),
    "half the rate": Perturbation(_halve_frame_rate),
    "re-encode": Perturbation(_reencode_clip),
}
