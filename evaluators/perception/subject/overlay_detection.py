"""Distinguish a screen overlay, such as a key icon, from a subject that the camera follows.

Both keep their position in the image, but a walking subject does not keep its edges at the same pixels. A vehicle under
a chase camera does, so a large region in the middle of the image is never an overlay.
"""

import cv2
import numpy as np

EDGE_QUANTILE = 0.75  # of the gradient magnitudes in the mask; a loose mask also has weak edges of the scene
MIN_OVERLAY_SIMILARITY = 0.7  # median over the frames; allows for a translucent icon
MIN_CHASED_HEIGHT, MAX_CHASED_OFFSET = 0.1, 0.15  # image widths; the offset is horizontal, from the center


class OverlayDetector:
    """Compares each frame's gradients with those of the first frame, at the strong edges inside the first mask."""

    def __init__(self, gray: np.ndarray, binary_mask: np.ndarray) -> None:
        left, top, width, height = cv2.boundingRect(binary_mask)
        self._box = np.s_[max(0, top - 1) : top + height + 1, max(0, left - 1) : left + width + 1]
        image_width = gray.shape[1]
        offset = abs((left + width / 2) / image_width - 0.5)
        self._may_be_chased = height > MIN_CHASED_HEIGHT * image_width and offset < MAX_CHASED_OFFSET
        gradients = self._compute_gradients(gray)
        magnitudes = np.linalg.norm(gradients, axis=1) * binary_mask[self._box].ravel()
        self._edges = np.argsort(-magnitudes)[: 1 + int((1 - EDGE_QUANTILE) * np.count_nonzero(binary_mask))]
        self._reference = gradients[self._edges].ravel()
        self._similarities: list[float] = []

    def add_frame(self, gray: np.ndarray) -> None:
        gradients = self._compute_gradients(gray)[self._edges].ravel()
        norms = np.linalg.norm(gradients) * np.linalg.norm(self._reference)
        self._similarities.append(float(gradients @ self._reference / (norms + 1e-6)))

    def is_overlay(self) -> bool:
        return not self._may_be_chased and bool(np.median(self._similarities) > MIN_OVERLAY_SIMILARITY)

    def _compute_gradients(self, gray: np.ndarray) -> np.ndarray:
        return np.dstack(cv2.spatialGradient(gray[self._box])).reshape(-1, 2).astype(np.float32)
