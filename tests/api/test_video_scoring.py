import gc

import numpy as np
import pytest

import wmenv
from wmenv.evaluators.evidence import Evidence


@pytest.mark.slow
def test_unmeasurable_metric_does_not_retain_frames():
    frames = np.random.default_rng(0).integers(0, 255, (4, 48, 64, 3), np.uint8)
    gc.collect()
    gc.disable()
    try:
        before = sum(type(instance) is Evidence for instance in gc.get_objects())
        result = wmenv.score(frames, camera=wmenv.Program.parse("W:3").poses(), protocol="iworld")
        assert sum(type(instance) is Evidence for instance in gc.get_objects()) == before
    finally:
        gc.enable()
    assert "no accuracy" in result.notes["trajectory_accuracy"]
