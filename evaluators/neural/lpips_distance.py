"""LPIPS distance (VGG-16) between a frame and its interpolation from its neighbors, or its reference frame."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wmenv.evaluators.neural.inference import BatchScorer, ForwardFunction, NetworkSpec
from wmenv.evaluators.neural.weights import make_hub_weights, read_tensors
from wmenv.evaluators.perception.dense_flow import interpolate_midpoint
from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.evaluators.perception.interpolation_error import InterpolationExtractor
from wmenv.evaluators.perception.reference_comparison import ReferenceComparison
from wmenv.video import Video

# VGG downsamples by 2 four times.
MIN_SIDE = 16


def _build_forward(weights_path: Path, device: str) -> ForwardFunction:
    import lpips
    from safetensors import safe_open

    # lpips ships its own linear layers. `pnet_rand` stops it from downloading the VGG backbone.
    model = lpips.LPIPS(net="vgg", pnet_rand=True, pretrained=False)
    model.load_state_dict(read_tensors(Path(lpips.__file__).parent / "weights/v0.1/vgg.pth", "cpu"), strict=False)
    with safe_open(weights_path, "pt") as vgg:
        # lpips's "slice2.5.bias" is VGG's "features.5.bias".
        layers = {name: vgg.get_tensor(f"features.{name.partition('.')[2]}") for name in model.net.state_dict()}
    model.net.load_state_dict(layers)
    return partial(model.to(device), normalize=True)  # without `normalize` it expects [-1, 1]


# timm's copy of the torchvision weights that LPIPS was calibrated on.
LPIPS = NetworkSpec(
    "lpips", make_hub_weights("timm/vgg16.tv_in1k", "model.safetensors", "vgg16.safetensors"), _build_forward
)


class LpipsExtractor(InterpolationExtractor):
    def __init__(self) -> None:
        super().__init__()
        self._scorer = BatchScorer(LPIPS)

    def compare_interpolation(
        self, before: FramePyramid, middle: FramePyramid, after: FramePyramid, flow: np.ndarray
    ) -> None:
        self._scorer.add_inputs(
            _pad_image(middle.small_rgb), _pad_image(interpolate_midpoint(before.small_rgb, after.small_rgb, flow))
        )

    def get_distances(self) -> np.ndarray:
        """Return one distance per odd frame: 0 for identical images, and about 0.7 for unrelated ones."""
        return self._scorer.get_scores()


class LpipsComparison(ReferenceComparison):
    def __init__(self, video: Video, reference: Any) -> None:
        super().__init__(video, reference)
        self._scorer = BatchScorer(LPIPS)

    def compare_frames(self, frame: np.ndarray, reference: np.ndarray) -> None:
        self._scorer.add_inputs(frame, reference)

    def get_distances(self) -> np.ndarray:
        return self._scorer.get_scores()


def _pad_image(image: np.ndarray) -> np.ndarray:
    bottom, right = (max(0, MIN_SIDE - side) for side in image.shape[:2])
    return np.pad(image, ((0, bottom), (0, right), (0, 0)), mode="edge")
