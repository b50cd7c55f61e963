"""`compare` on the prediction task, and on a metric for which lower is better."""

import numpy as np
import pytest

import wmenv
from support.clips import save_video
from support.factories import write_fake_run
from wmenv.errors import InputError
from wmenv.evaluators.metrics.base import Metric
from wmenv.evaluators.perception.reference_comparison import PixelComparison

NOISY_MODEL = """
import numpy as np

class Noisy:
    spec = {"control": "keys", "width": 64, "height": 48}

    def __init__(self, noise):
        self.noise = noise

    def reset(self, start):
        self.image, self.rng = start.image, np.random.default_rng(start.seed)

    def generate(self, control):
        return (self.image + self.rng.normal(0, self.noise, (1, 48, 64, 1))).clip(0, 255).astype(np.uint8)
"""


@pytest.fixture
def model_reference(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY_MODEL)
    return f"{tmp_path / 'noisy.py'}:Noisy"


@pytest.fixture
def cases(tmp_path):
    """Static scenes, so that the model with less noise is the better one."""
    images = [np.full((48, 64, 3), 80 + 10 * index, np.uint8) for index in range(4)]
    return [
        wmenv.Case(
            id=f"case-{index}",
            image=image,
            program="W:4",
            task="prediction",
            reference_video=save_video(tmp_path / f"{index}.mp4", np.stack([image] * 5)),
        )
        for index, image in enumerate(images)
    ]


def compute_noise(evidence):
    return 60 * (1 - evidence.seen[PixelComparison].ssim[-1])


@pytest.mark.slow
@pytest.mark.parametrize("is_custom_task", [False, True])
def test_larger_error_is_a_regression(model_reference, cases, is_custom_task):
    metric = Metric(compute_noise, (PixelComparison,), value_range=(0, 120), higher_is_better=False)
    options = {"metrics": [metric], "grade_by": wmenv.Task("low-noise", [metric], uses_gates=False)}
    accurate, noisy = (
        wmenv.evaluate(
            model_reference,
            cases,
            settings={"noise": noise, "launcher": "none"},
            **(options if is_custom_task else {"metrics": "psnr,ssim"}),
        )
        for noise in (2, 30)
    )
    worse, better = wmenv.compare(accurate, noisy), wmenv.compare(noisy, accurate)
    assert better.passed and better.pairings[0].changes[0].difference.value > 10 and not better.pairings[0].falls
    assert not worse.passed and worse.pairings[0].changes[0].regressed and len(worse.pairings[0].falls) == 4


def test_error_names_the_protocol_if_no_episode_has_a_score(tmp_path):
    run = write_fake_run(tmp_path, "a", [{"status": "scored", "score": None}] * 3)
    with pytest.raises(InputError, match=r"no episode has a score under wmenv/\d"):
        wmenv.compare(run, run)
