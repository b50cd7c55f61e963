import cv2
import numpy as np
import pytest

from wmenv.evaluators.neural.brisque import BRISQUE
from wmenv.evaluators.neural.musiq import MUSIQ
from wmenv.evaluators.neural.weights import WEIGHTS_ENV_VAR


@pytest.fixture
def make_pan():
    """Return a function that renders a constant-speed pan over smooth colored blobs."""

    def make_frames(count, width=64, height=48):
        blobs = np.random.default_rng(0).integers(0, 256, (height // 6, (width + count) // 6, 3), np.uint8)
        scene = cv2.resize(blobs, (width + count, height), interpolation=cv2.INTER_CUBIC)
        return np.stack([scene[:, left : left + width] for left in range(count)])

    return make_frames


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def weights_directory(tmp_path, monkeypatch):
    """An empty WMENV_WEIGHTS directory, which is also torch.hub's checkpoint directory."""
    directory = tmp_path / "hub" / "checkpoints"
    directory.mkdir(parents=True)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv(WEIGHTS_ENV_VAR, str(directory))
    return directory


@pytest.fixture
def musiq_weights(torch, weights_directory):
    """Seeded random weights in the published file's format."""
    architecture = pytest.importorskip("pyiqa.archs.musiq_arch")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = architecture.MUSIQ(pretrained=False)
    with torch.no_grad():  # center the scores on 50, with a realistic spread
        network.head.weight *= 20
        network.head.bias.fill_(50)
    torch.save(network.state_dict(), weights_directory / MUSIQ.weights.name)
    return weights_directory / MUSIQ.weights.name


@pytest.fixture
def save_brisque_weights(torch, weights_directory):
    """Return a function that saves coefficients and support vectors in the published file's format."""
    pytest.importorskip("piq")

    def save_weights(coefficients, support_vectors):
        torch.save((coefficients, support_vectors), weights_directory / BRISQUE.weights.name)

    return save_weights
