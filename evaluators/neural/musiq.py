"""Per-frame image quality from pyiqa's MUSIQ, with the SPAQ weights."""

from pathlib import Path

import cv2
import numpy as np

from wmenv.evaluators.neural.inference import BatchScorer, ForwardFunction, NetworkSpec
from wmenv.evaluators.neural.weights import make_hub_weights, read_tensors
from wmenv.evaluators.perception.frame_pyramid import FramePyramid

# VBench's input size. It also bounds MUSIQ's attention cost, which is quadratic in the pixel count.
MAX_SIDE = 512
# MUSIQ downscales further, which would reduce a shorter side to 0 pixels.
MIN_SIDE = 2


def _build_forward(weights_path: Path, device: str) -> ForwardFunction:
    from pyiqa.archs.arch_util import clean_state_dict
    from pyiqa.archs.musiq_arch import MUSIQ

    # Do not pass the path to pyiqa: it would unpickle the file, which can execute arbitrary code.
    model = MUSIQ(pretrained=False)
    model.load_state_dict(clean_state_dict(read_tensors(weights_path, "cpu")))
    # Only in eval mode does MUSIQ accept full images in [0, 1] and extract the patches itself.
    return model.eval().to(device)


MUSIQ = NetworkSpec(
    "pyiqa", make_hub_weights("chaofengc/IQA-PyTorch-Weights", "musiq_spaq_ckpt-358bb6af.pth"), _build_forward
)


class MusiqExtractor:
    def __init__(self) -> None:
        self._scorer = BatchScorer(MUSIQ)

    def add(self, pyramid: FramePyramid) -> None:
        self._scorer.add_inputs(_downscale_frame(pyramid.native))

    def get_scores(self) -> np.ndarray:
        """Return (N,) MUSIQ scores divided by 100."""
        return self._scorer.get_scores() / 100


def _downscale_frame(frame: np.ndarray) -> np.ndarray:
    """Downscale to MAX_SIDE as VBench does: bilinear, without antialiasing."""
    height, width = frame.shape[:2]
    long_side = max(height, width)
    if long_side <= MAX_SIDE:
        return frame
    size = [max(MIN_SIDE, side * MAX_SIDE // long_side) for side in (width, height)]
    return cv2.resize(frame, size, interpolation=cv2.INTER_LINEAR)
