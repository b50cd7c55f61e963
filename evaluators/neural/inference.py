"""Cached loading of networks, and batched inference on a stream of frames."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.neural.runtime import (
    isolate_inference,
    isolate_loading,
    load_once,
    require_extra,
    select_device,
    summarize_error,
)
from wmenv.evaluators.neural.weights import WeightsFile, get_weights_directory

if TYPE_CHECKING:
    from torch import Tensor

# A batch is flushed at either limit, so memory use does not depend on video length.
MAX_BATCH_FRAMES = {"cpu": 8, "cuda": 16}
MAX_BATCH_PIXELS = {"cpu": 1_000_000, "cuda": 8_000_000}

ForwardFunction = Callable[..., "Tensor"]
"""Maps (N, 3, height, width) RGB batches in [0, 1] to N scores."""
ScoreFunction = Callable[..., np.ndarray]
"""Maps (N, height, width, 3) uint8 RGB batches to N scores."""


@dataclass(frozen=True)
class NetworkSpec:
    library: str
    """The package that implements it."""
    weights: WeightsFile
    build_forward: Callable[[Path, str], ForwardFunction]
    """Takes the weights path and the device."""

    def load_score_function(self) -> ScoreFunction:
        """Load the network once. Raises UnmeasurableError with a hint if the extra or the weights are missing."""
        return load_once(_load_network, self, get_weights_directory())


def _load_network(network: NetworkSpec, weights_directory: Path | None) -> ScoreFunction:
    require_extra("neural", "torch", network.library)
    weights_path = network.weights.resolve_path(weights_directory)
    try:
        with isolate_loading():
            device = select_device()
            return partial(_run_batch, network.build_forward(weights_path, device), device)
    except Exception as error:  # a corrupt file or an incompatible library can raise almost any exception
        raise UnmeasurableError(
            f"{network.library} could not load {weights_path} ({summarize_error(error)}): "
            "replace the file, or reinstall the neural extra"
        ) from error


def _run_batch(forward: ForwardFunction, device: str, *batches: np.ndarray) -> np.ndarray:
    import torch

    with isolate_inference(device):
        images = (torch.from_numpy(batch).to(device).permute(0, 3, 1, 2).contiguous().float() for batch in batches)
        return forward(*(image / 255 for image in images)).flatten().cpu().numpy()


class BatchScorer:
    def __init__(self, network: NetworkSpec) -> None:
        self._library, self._score_batch = network.library, network.load_score_function()
        self._device = select_device()
        self._pending: list[tuple[np.ndarray, ...]] = []
        self._scores: list[float] = []

    def add_inputs(self, *images: np.ndarray) -> None:
        """Queue the inputs of one score: one (height, width, 3) frame, or a pair."""
        self._pending.append(images)
        height, width = images[0].shape[:2]
        if len(self._pending) >= min(
            MAX_BATCH_FRAMES[self._device], MAX_BATCH_PIXELS[self._device] // (height * width)
        ):
            self._flush_batch()

    def get_scores(self) -> np.ndarray:
        """Return one score for each `add_inputs` call so far."""
        self._flush_batch()
        if not np.isfinite(self._scores).all():
            raise UnmeasurableError(f"{self._library} returned non-finite scores; some frames may be black or flat")
        return np.array(self._scores)

    def _flush_batch(self) -> None:
        if self._pending:
            self._scores += self._score_batch(*map(np.stack, zip(*self._pending, strict=True))).tolist()
            self._pending.clear()
