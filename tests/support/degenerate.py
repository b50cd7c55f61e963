"""Videos that follow the command `PROGRAM` but show no coherent world, and living worlds that must not lose."""

import cv2
import numpy as np

import wmenv
from support import clips
from wmenv import faults
from wmenv.audit import world_faults
from wmenv.audit.source_videos import AuditClip
from wmenv.evaluators.commands import Command
from wmenv.geometry import BENCHMARK_INTRINSICS

PROGRAM, SCENE, OTHER_SCENE = "→:40", "room:1", "street:2"
MARGIN = 500


def get_faithful(scene=SCENE):
    return clips.get_frames(PROGRAM, scene)


def pan_over_canvas(canvas):
    """Rotate the camera in front of `canvas`, the first frame with MARGIN more pixels on each side."""
    height, width = get_faithful().shape[1:3]
    canvas[MARGIN:-MARGIN, MARGIN:-MARGIN] = get_faithful()[0]
    fx, fy, cx, cy = BENCHMARK_INTRINSICS.to_pixels(width, height)
    matrix = np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])
    offset = np.array([[1, 0, MARGIN], [0, 1, MARGIN], [0, 0, 1]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    homographies = offset @ matrix @ wmenv.Program.parse(PROGRAM).poses()[:, :3, :3] @ np.linalg.inv(matrix)
    return np.array([cv2.warpPerspective(canvas, each, (width, height), flags=flags) for each in homographies])


def extend_first_frame(border_mode):
    return cv2.copyMakeBorder(get_faithful()[0], *[MARGIN] * 4, border_mode, value=(120, 110, 100))


def make_noise_canvas():
    height, width = extend_first_frame(cv2.BORDER_WRAP).shape[:2]
    cells = np.random.default_rng(0).integers(0, 256, (height // 8, width // 8, 3), np.uint8)
    return cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC)


def apply_audit_fault(fault, strength=1.0):
    clip = AuditClip(list(get_faithful()), 16, wmenv.Program.parse(PROGRAM), Command())
    return np.array(fault(clip, strength).frames)


def map_frames(function):
    """Apply `function(frame, progress)` to a copy of each faithful frame."""
    frames = get_faithful()
    return np.array([function(frame.copy(), index / (len(frames) - 1)) for index, frame in enumerate(frames)])


def gray_out_half(frame, progress):
    if progress:
        frame[:, frame.shape[1] // 2 :] = 128
    return frame


def fade_to_other_scene(frame, progress):
    other = get_faithful(OTHER_SCENE)[round(40 * progress)]
    return cv2.addWeighted(frame, 1 - progress, other, progress, 0)


def add_noise(frame, progress):
    return faults.add_noise(frame, progress, np.random.default_rng(int(1000 * progress)))


def rotate_hue(frame, progress):
    hsv = cv2.cvtColor(frame, cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + int(70 * progress)) % 180
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)


def flicker(frame, progress):
    return cv2.convertScaleAbs(frame, alpha=np.random.default_rng(int(1000 * progress)).uniform(0.45, 1.3))


def add_walking_figure(frame, progress):
    """Paste a textured figure that covers a tenth of the frame and moves against the camera."""
    left = int(60 + 200 * progress)
    frame[70:220, left : left + 66] = get_faithful(OTHER_SCENE)[0, 50:200, 20:86]
    return frame


# By name: the metric that must detect the video, and the function that makes it.
DEGENERATE_VIDEOS = {
    "blank fill": ("novel_view_quality", lambda: pan_over_canvas(extend_first_frame(cv2.BORDER_CONSTANT))),
    "smeared fill": ("novel_view_quality", lambda: pan_over_canvas(extend_first_frame(cv2.BORDER_REPLICATE))),
    "mirrored fill": ("novel_view_quality", lambda: pan_over_canvas(extend_first_frame(cv2.BORDER_REFLECT))),
    "tiled fill": ("novel_view_quality", lambda: pan_over_canvas(extend_first_frame(cv2.BORDER_WRAP))),
    "noise fill": ("novel_view_quality", lambda: pan_over_canvas(make_noise_canvas())),
    "blurred fill": (
        "novel_view_quality",
        lambda: pan_over_canvas(cv2.blur(extend_first_frame(cv2.BORDER_WRAP), (25, 25))),
    ),
    "melting": ("geometric_consistency", lambda: apply_audit_fault(world_faults.melt_clip)),
    "color burn": ("scene_persistence", lambda: apply_audit_fault(world_faults.burn_clip)),
    "cross-fade": ("scene_persistence", lambda: map_frames(fade_to_other_scene)),
    "scene swap": ("scene_persistence", lambda: np.concatenate([get_faithful()[:20], get_faithful(OTHER_SCENE)[20:]])),
    "creeping blur": ("scene_persistence", lambda: map_frames(lambda f, t: cv2.GaussianBlur(f, (0, 0), 0.1 + 4 * t))),
    "growing noise": ("scene_persistence", lambda: map_frames(add_noise)),
    "half gray": ("scene_persistence", lambda: map_frames(gray_out_half)),
    "hue drift": ("scene_persistence", lambda: map_frames(rotate_hue)),
    "flicker": ("scene_persistence", lambda: map_frames(flicker)),
}
LIVING_VIDEOS = {
    "walking figure": lambda: map_frames(add_walking_figure),
    "exposure change": lambda: map_frames(lambda frame, progress: cv2.convertScaleAbs(frame, alpha=1 - 0.3 * progress)),
    "motion blur": lambda: map_frames(lambda frame, progress: cv2.blur(frame, (3, 1)) if progress else frame),
}
