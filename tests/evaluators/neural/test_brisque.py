import numpy as np
import pytest

import wmenv
from wmenv.evaluators.neural.brisque import BRISQUE


def score_iworld(frames, metrics="noise,sharpness_retention"):
    return wmenv.score(frames, protocol="iworld", metrics=metrics)


@pytest.fixture
def seeded_weights(torch, save_brisque_weights):
    generator = torch.Generator().manual_seed(0)
    support_vectors = torch.rand(40, 36, generator=generator) - 1
    save_brisque_weights(-25 * torch.rand(40, generator=generator), support_vectors)


def test_noise_matches_piq_with_release_pooling(torch, make_pan, seeded_weights):
    import piq

    frames = make_pan(12)  # more than one batch
    frames[6:] = (frames[6:] + np.random.default_rng(0).normal(0, 6, frames[6:].shape)).clip(0, 255)
    result = score_iworld(frames)
    # Called directly, piq finds the same file in torch.hub's directory.
    frame_scores = [
        piq.brisque(torch.from_numpy(frame).permute(2, 0, 1)[None] / 255).item() / 100 for frame in frames[1:]
    ]
    assert np.ptp(np.clip(frame_scores, 0, 1)) > 0.05
    expected = np.average(np.clip(frame_scores, 0, 1), weights=np.exp(0.2 * np.arange(1, 12)))
    assert result.metrics["noise"] == pytest.approx(expected, abs=1e-4)
    assert result.fidelity == {"noise": "exact", "sharpness_retention": "exact"}


def test_sharpness_applies_noise_rule_only_if_noise_is_requested(torch, make_pan, save_brisque_weights):
    save_brisque_weights(torch.zeros(1), torch.zeros(1, 36))  # every frame then scores over 100
    still = make_pan(1).repeat(4, axis=0)
    assert score_iworld(still).metrics["noise"] == 1
    assert score_iworld(still).metrics["sharpness_retention"] == pytest.approx(0, abs=1e-6)
    without_noise = score_iworld(still, "sharpness_retention")
    assert without_noise.metrics["sharpness_retention"] == pytest.approx(1, abs=1e-6)
    assert without_noise.fidelity == {"sharpness_retention": "substitute: without the noise rule"}


def test_noise_is_null_with_black_frame(make_pan, seeded_weights):
    frames = make_pan(4)
    frames[2] = 0
    result = score_iworld(frames)
    assert result.metrics["noise"] is None
    assert "black or flat" in result.notes["noise"]
    assert result.metrics["sharpness_retention"] is not None
    assert result.fidelity["sharpness_retention"].startswith("substitute")


def test_gpu_scores_match_cpu_scores(torch, make_pan, seeded_weights, weights_directory):
    """Use smooth, bright frames, whose local variance is prone to catastrophic cancellation."""
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    frames = torch.from_numpy(make_pan(8, 576, 320) // 4 + 180).permute(0, 3, 1, 2).contiguous() / 255
    weights = weights_directory / BRISQUE.weights.name
    on_cpu, on_gpu = (BRISQUE.build_forward(weights, device)(frames.to(device)).tolist() for device in ("cpu", "cuda"))
    assert on_gpu == pytest.approx(on_cpu, abs=1)
