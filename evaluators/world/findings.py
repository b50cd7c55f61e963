"""The outcome of a world measurement on one keyframe."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class FrameFinding:
    frame_index: int
    value: float
    """In [0, 1]."""
    weight: float
    """How much evidence the frame has, in [0, 1]. A blank frame has none."""
    error_map: np.ndarray = field(repr=False)
    """(H, W) float32 error in [0, 1] at about 208x120 pixels, between any black bars; NaN where not measured."""
    defect: str
    """The main cause of any loss, as a clause in which "{region}" stands for the part of the frame."""


def make_error_map(error: np.ndarray, is_measured: np.ndarray) -> np.ndarray:
    return np.where(is_measured, error, np.float32(np.nan)).astype(np.float32, copy=False)


def select_main_defect(factors: dict[str, float]) -> str:
    """Return the description of the lowest of `factors`."""
    return min(factors, key=factors.__getitem__)
