"""These tests use the published VGG-16 weights, a 550 MB download on first use."""

import gymnasium as gym
import numpy as np
import pytest

import wmenv
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.neural.lpips_distance import LPIPS
from wmenv.evaluators.neural.weights import get_weights_directory
from wmenv.faults import shake

METRIC = "motion_smoothness_lpips"


@pytest.fixture(autouse=True)
def real_weights(torch):
    pytest.importorskip("lpips")
    try:
        return LPIPS.weights.resolve_path(get_weights_directory())
    except UnmeasurableError as error:
        pytest.skip(str(error))


def compute_smoothness(frames):
    result = wmenv.score(np.stack(frames), metrics=METRIC)
    assert METRIC not in result.notes
    return result.metrics[METRIC]


@pytest.mark.filterwarnings("ignore:Environment variable TORCH_FORCE")
def test_distances_match_lpips_library(torch, make_pan, real_weights, monkeypatch):
    import lpips
    import torchvision
    from safetensors.torch import load_file

    def load_vgg16(pretrained):
        with torch.device("meta"):
            model = torchvision.models.vgg.vgg16()
        model.load_state_dict(load_file(real_weights), strict=False, assign=True)
        return model

    frames = make_pan(8)
    actual = LPIPS.load_score_function()(frames[[0, 0, 0]], frames[[0, 1, 7]])
    monkeypatch.setattr(torchvision.models, "vgg16", load_vgg16)  # the same weights, without torchvision's download
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # otherwise PyTorch 2.16 rejects lpips's bundled file
    images = torch.from_numpy(frames).permute(0, 3, 1, 2) / 127.5 - 1
    expected = lpips.LPIPS(net="vgg")(images[[0, 0, 0]], images[[0, 1, 7]])
    assert actual == pytest.approx(expected.flatten().tolist(), abs=1e-5)
    assert 0 == actual[0] < actual[1] < actual[2]
    result = wmenv.score(frames[[0, 0, 0]], reference=frames[[0, 1, 7]], metrics="lpips")
    assert result.metrics["lpips"] == pytest.approx(expected[1:].mean().item(), abs=1e-5)


def test_shake_lowers_lpips_smoothness():
    env = gym.make("wmenv/Sim-v0", width=128, height=96)
    frames = [env.reset(seed=0)[0], *(env.step(9 * 1 + 3)[0] for _ in range(6))]
    rng = np.random.default_rng(0)
    assert compute_smoothness(frames) > compute_smoothness([shake(frame, 1, rng) for frame in frames]) + 0.02


def test_lpips_smoothness_accepts_minimum_frame_height(make_pan):
    assert 0.5 < compute_smoothness(make_pan(3, 2400, 16)) <= 1


def test_lpips_smoothness_requires_3_frames(make_pan):
    assert wmenv.score(make_pan(2), metrics=METRIC).notes[METRIC] == "needs at least 3 frames"
