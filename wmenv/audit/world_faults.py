"""Faults that keep the camera motion and break the world, for the audit of the world metrics."""

from dataclasses import replace

import cv2
import numpy as np

from wmenv.api.camera_estimation import recover_camera
from wmenv.audit.source_videos import AuditClip
from wmenv.evaluators.perception.dense_flow import get_identity_map
from wmenv.evaluators.world.correspondence import apply_homography
from wmenv.evaluators.world.images import is_in_view

MAX_MELT_SPEED = 0.25  # frame widths per clip


def melt_clip(clip: AuditClip, strength: float) -> AuditClip:
    """Displace the pixels by a smooth field whose direction turns over time."""
    height, width = clip.frames[0].shape[:2]
    coarse = np.random.default_rng(0).normal(size=(2, 5, 8, 2)).astype(np.float32)
    first, second = (cv2.resize(field, (width, height), interpolation=cv2.INTER_CUBIC) for field in coarse)
    phases = np.linspace(0, 4 * np.pi, len(clip.frames), dtype=np.float32)
    amplitude = MAX_MELT_SPEED * width * (0.25 + 0.75 * strength) / float(phases[-1])
    offsets = (amplitude * (first * np.sin(phase) + second * (1 - np.cos(phase))) for phase in phases)
    frames = [
        cv2.remap(frame, get_identity_map(height, width) + offset, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        for frame, offset in zip(clip.frames, offsets, strict=True)
    ]
    return replace(clip, frames=frames)


def cross_fade_clip(clip: AuditClip, strength: float) -> AuditClip:
    """Fade into the clip's own negative with permuted channels: another look, with the same motion."""
    weights = np.linspace(0, 0.1 + 0.4 * strength, len(clip.frames))
    frames = [
        cv2.addWeighted(frame, 1 - weight, 255 - np.roll(frame, 1, axis=2), weight, 0)
        for frame, weight in zip(clip.frames, weights.tolist(), strict=True)
    ]
    return replace(clip, frames=frames)


def burn_clip(clip: AuditClip, strength: float) -> AuditClip:
    """Raise contrast and saturation steadily, as the errors of an autoregressive model do."""
    frames = []
    for frame, amount in zip(clip.frames, np.linspace(0, strength, len(clip.frames)), strict=True):
        saturation = (1 + 2 * amount) * np.eye(3) - amount / 3
        frames.append(cv2.transform(frame, np.column_stack([saturation, np.full(3, -128 * amount)])))
    return replace(clip, frames=frames)


def flatten_revealed_regions(clip: AuditClip, strength: float) -> AuditClip:
    """Reduce the contrast of whatever lies outside the first frame, for a scene at its median depth."""
    (height, width), camera = clip.frames[0].shape[:2], recover_camera(clip.frames)
    fx, fy, cx, cy = camera.intrinsics.to_pixels(width, height)
    matrix, contrast = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), 0.34 - 0.24 * strength
    frames = []
    for frame, pose in zip(clip.frames, np.linalg.inv(camera.poses), strict=True):
        from_first = matrix @ (pose[:3, :3] + np.outer(pose[:3, 3], [0, 0, 1])) @ np.linalg.inv(matrix)
        in_first_frame = is_in_view(
            apply_homography(np.linalg.inv(from_first), get_identity_map(height, width)), frame.shape
        )
        flattened = cv2.addWeighted(frame, contrast, cv2.blur(frame, (width // 8,) * 2), 1 - contrast, 0)
        frames.append(np.where(in_first_frame[..., None], frame, flattened))
    return replace(clip, frames=frames)
