"""Simulator clips of 33 frames, and faults of any strength, for the reward benchmarks."""

from functools import cache

import cv2
import numpy as np

import wmenv
from wmenv.geometry import compute_pose_deltas, integrate_pose_deltas

STEP_COUNT = 32


def get_poses(keys, speed=1.0):
    return integrate_pose_deltas(speed * compute_pose_deltas(wmenv.Program.parse(f"{keys}:{STEP_COUNT}").poses()))


@cache
def get_env():
    return wmenv.WorldEnv("sim")


def render_clip(scene, keys, speed=1.0):
    env, actions = get_env(), wmenv.Program.from_poses(get_poses(keys, speed)).actions()
    first_frame = env.reset(seed=0, options={"case": wmenv.Case(id="clip", scene=scene)})[0]
    return np.array([first_frame, *(env.step(action)[0] for action in actions)])


def make_wave_map(shape, amplitude, wavelength, phase):
    """Return an (H, W, 2) position map that displaces pixels by up to `amplitude` along each axis."""
    x, y = np.meshgrid(np.arange(shape[1], dtype=np.float32), np.arange(shape[0], dtype=np.float32))
    frequency = 2 * np.pi / wavelength
    offsets = np.sin(y[:, :1] * frequency + phase), np.sin(x[:1] * frequency - phase)
    return np.dstack([x + amplitude * offsets[0], y + amplitude * offsets[1]]).astype(np.float32)


def blur_frame(frame, index, sigma):
    return cv2.GaussianBlur(frame, (0, 0), sigma)


def sharpen_frame(frame, index, amount):
    return cv2.addWeighted(frame, 1 + amount, cv2.GaussianBlur(frame, (0, 0), 1), -amount, 0)


def add_noise(frame, index, sigma):
    noise = np.random.default_rng(index).standard_normal(frame.shape, np.float32)
    return cv2.add(frame, sigma * noise, dtype=cv2.CV_8U)


def gray_out_region(frame, index, fraction):
    frame = frame.copy()
    frame[:, round(frame.shape[1] * (1 - fraction)) :] = 128
    return frame


def fade_to_gray(frame, index, fraction):
    return cv2.convertScaleAbs(frame, alpha=1 - fraction, beta=128 * fraction)


def morph_frame(frame, index, amplitude):
    positions = make_wave_map(frame.shape, amplitude * min(1, index / 10), frame.shape[1] / 3, 0.1 * index)
    return cv2.remap(frame, positions, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def flicker_frame(frame, index, amount):
    """Darken the odd frames, which the camera estimate may skip."""
    return cv2.convertScaleAbs(frame, alpha=1 - amount * (index % 2))


def shake_frame(frame, index, pixels):
    """Shift the odd frames."""
    matrix = np.array([[1, 0, 0], [0, 1, pixels * (index % 2)]], float)
    return cv2.warpAffine(frame, matrix, frame.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def apply_fault(clip, fault, strength):
    """Apply `fault(frame, index, strength)` to each frame after the first."""
    return np.array([clip[0], *(fault(frame, index, strength) for index, frame in enumerate(clip[1:], 1))])
