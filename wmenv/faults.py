"""Frame corruptions, shared by the faulty simulators and the audit.

Each takes an (H, W, 3) uint8 RGB frame, an `amount` from 0 (unchanged) to 1 (severe) and a random generator, and
returns a frame. Sizes are fractions of the frame width, so a corruption looks the same at every resolution.
"""

from collections.abc import Callable

import cv2
import numpy as np

FrameFault = Callable[[np.ndarray, float, np.random.Generator], np.ndarray]


def darken_frame(frame: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    return cv2.convertScaleAbs(frame, alpha=1 - 0.75 * amount)


def tint_frame(frame: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    """Add a magenta color cast at approximately constant brightness."""
    return cv2.transform(frame, np.diag(1 + amount * np.array([0.45, -0.35, 0.6])))


def blur(frame: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    sigma = 0.007 * amount * frame.shape[1]
    return cv2.GaussianBlur(frame, (0, 0), sigma) if sigma > 0 else frame


def add_noise(frame: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    return cv2.add(frame, 40 * amount * _sample_noise(frame, rng), dtype=cv2.CV_8U)


def dissolve_to_noise(frame: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    """Blend the frame with noise. At `amount` 1, only noise remains."""
    if amount == 0:
        return frame
    return cv2.addWeighted(frame, 1 - amount, 128 + 60 * _sample_noise(frame, rng), amount, 0, dtype=cv2.CV_8U)


def remap_colors(frame: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    """Remap intensities per channel, which changes the color and pattern of each surface consistently across frames."""
    levels = np.arange(256.0)[:, None]
    remapped = 128 + 110 * np.sin(levels / 19 + np.array([0, 2, 4]))
    return cv2.LUT(frame, np.rint(levels + 0.6 * amount * (remapped - levels)).astype(np.uint8)[None])


def shake(frame: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    right, down = rng.normal(0, 0.008 * amount * frame.shape[1], 2)
    return _warp_frame(frame, np.array([[1, 0, right], [0, 1, down]]))


def zoom_frame(frame: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    """Scale the frame about its center, which resembles forward translation but has no parallax."""
    height, width = frame.shape[:2]
    return _warp_frame(frame, cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 0, 1 + amount))


def _sample_noise(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sample standard normal noise in blocks of 1/400 of the frame width, and at least one pixel."""
    height, width = frame.shape[:2]
    block_size = max(1, round(width / 400))
    noise = rng.standard_normal((-(-height // block_size), -(-width // block_size), 3), dtype=np.float32)
    return cv2.resize(noise, (width, height), interpolation=cv2.INTER_NEAREST)


def _warp_frame(frame: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return cv2.warpAffine(frame, matrix, frame.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
