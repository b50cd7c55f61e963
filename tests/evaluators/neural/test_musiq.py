import numpy as np
import pytest

import wmenv


# A downscaled frame is requantized to 8 bits, whereas the reference stays in floating point.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "input_shape", "tolerance"), [((64, 48), (48, 64), 1e-5), ((1280, 144), (57, 512), 1e-3)]
)
def test_image_quality_matches_pyiqa(torch, make_pan, musiq_weights, size, input_shape, tolerance):
    import pyiqa
    from torchvision.transforms.functional import resize

    frames = make_pan(2, *size)
    frames[1] //= 2
    images = resize(torch.from_numpy(frames).permute(0, 3, 1, 2) / 255, input_shape, antialias=False)
    musiq = pyiqa.create_metric("musiq-spaq", device="cpu", pretrained_model_path=str(musiq_weights))
    expected = musiq(images).mean().item() / 100

    result = wmenv.score(frames, protocol="iworld", metrics="image_quality")
    assert result.metrics["image_quality"] == pytest.approx(expected, abs=tolerance)
    assert result.fidelity["image_quality"].startswith("substitute")
    # Verify that the weights are sensitive to the input range; otherwise the match above is vacuous.
    assert abs(musiq.net(images * 2 - 1).mean().item() / 100 - expected) > 5 * tolerance


@pytest.mark.slow
def test_scoring_preserves_torch_global_state(torch, make_pan, musiq_weights, capfd):
    def get_torch_state():
        return torch.get_rng_state().tolist(), torch.get_num_threads(), torch.is_grad_enabled()

    before = get_torch_state()
    with torch.autocast("cpu"):
        under_autocast = wmenv.score(make_pan(2), metrics="image_quality").metrics["image_quality"]
    assert get_torch_state() == before
    assert capfd.readouterr() == ("", "")
    assert np.isfinite(under_autocast)
    assert under_autocast == wmenv.score(make_pan(2), metrics="image_quality").metrics["image_quality"]


class TouchOnUnpickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.slow
def test_loading_weights_does_not_execute_pickled_code(torch, make_pan, musiq_weights, tmp_path):
    torch.save(TouchOnUnpickle(tmp_path / "executed"), musiq_weights)
    assert wmenv.score(make_pan(2), metrics="image_quality").metrics["image_quality"] is None
    assert not (tmp_path / "executed").exists()
