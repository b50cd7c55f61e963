"""Per-frame noise scores from piq's BRISQUE, as in iWorld-Bench's release."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wmenv.evaluators.neural.inference import BatchScorer, ForwardFunction, NetworkSpec
from wmenv.evaluators.neural.weights import make_url_weights, read_tensors
from wmenv.evaluators.perception.frame_pyramid import FramePyramid

if TYPE_CHECKING:
    from torch import Tensor


def _build_forward(weights_path: Path, device: str) -> ForwardFunction:
    from unittest.mock import patch  # imports asyncio, which would slow every command's startup

    import torch

    piq_brisque = import_module("piq.brisque")  # the attribute `piq.brisque` is the function, not the module
    coefficients, support_vectors = read_tensors(weights_path, device)

    def forward(images: "Tensor") -> "Tensor":
        # GPU float32 convolutions have a 10-bit mantissa, which corrupts the local variance by up to 14 score points.
        images = images.double() if images.is_cuda else images
        try:
            # piq has no weights argument: each call loads them with `load_url` and transposes them in place.
            with patch.object(piq_brisque, "load_url", return_value=(coefficients, support_vectors.clone())):
                return piq_brisque.brisque(images, data_range=1.0, reduction="none")
        except AssertionError:  # piq asserts that the frame has contrast
            return torch.full([len(images)], torch.nan)

    return forward


BRISQUE = NetworkSpec(
    "piq",
    make_url_weights("https://github.com/photosynthesis-team/piq/releases/download/v0.4.0/brisque_svm_weights.pt"),
    _build_forward,
)


class BrisqueExtractor:
    def __init__(self) -> None:
        self._scorer, self._has_started = BatchScorer(BRISQUE), False

    def add(self, pyramid: FramePyramid) -> None:
        if self._has_started:
            self._scorer.add_inputs(pyramid.native)
        self._has_started = True

    def get_scores(self) -> np.ndarray:
        """Return (N,) BRISQUE scores divided by 100. As in the release, the first frame gets 0 without being scored."""
        return np.r_[0, self._scorer.get_scores() / 100].clip(0, 1)
