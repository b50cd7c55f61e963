import tracemalloc
from itertools import accumulate

import numpy as np
import pytest

import wmenv
from wmenv.errors import InputError, UnsupportedError
from wmenv.worlds.plan_fitting import fit_plan
from wmenv.wrappers import Record

RESET_OPTIONS = {"case": wmenv.Case(id="test", scene="room:1")}


class StaticModel:
    def __init__(self, **spec):
        self.spec = {"control": "keys", "width": 160, "height": 120, **spec}

    def reset(self, start):
        self.frames = start.image[None]

    def generate(self, control):
        return self.frames


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"width": 10**6}, "8192"),
        ({"chunks": [1, 10**9]}, "1,000,000,000 frames"),
        ({"whole_clip": True, "max_steps": 50_000}, "50,000 frames"),
        ({"fps": float("inf")}, "fps"),
    ],
)
def test_spec_over_limit_is_rejected(spec, message):
    with pytest.raises(InputError, match=message):
        wmenv.WorldEnv(StaticModel(**spec))


def test_env_accepts_huge_max_steps():
    assert wmenv.WorldEnv(StaticModel(max_steps=2**62)).max_steps == 2**62


def test_find_nearest_length_matches_exhaustive_search():
    rng = np.random.default_rng(0)
    for _ in range(300):
        chunks, steps = tuple(rng.integers(1, 14, rng.integers(1, 4)).tolist()), int(rng.integers(1, 90))
        max_steps = chunks[0] + int(rng.integers(60)) if rng.random() < 0.5 else None
        lengths = [length for length in accumulate([*chunks, *[chunks[-1]] * 99]) if length <= (max_steps or np.inf)]
        spec = wmenv.Spec(control="keys", width=8, height=8, chunks=chunks, max_steps=max_steps)
        assert spec.find_nearest_length(steps) == min(lengths[::-1], key=lambda length: abs(length - steps))


@pytest.mark.slow
def test_fit_plan_rejects_long_plan_misaligned_with_chunks():
    spec = wmenv.Spec(control="keys", width=8, height=8, chunks=(4,), one_action_a_chunk=True)
    with pytest.raises(UnsupportedError, match="one action for a whole chunk"):
        fit_plan(spec, wmenv.Program.parse("W:1 S:1 W:1 S:49000"))


@pytest.mark.slow
def test_record_truncates_at_max_video_length(monkeypatch):
    monkeypatch.setattr("wmenv.recorder.MAX_FRAMES", 4)
    env = Record(wmenv.WorldEnv(StaticModel()))
    env.reset(options=RESET_OPTIONS)
    assert [env.step(0)[3] for _ in range(3)] == [False, False, True]
    with pytest.raises(InputError, match="the plan has 4 steps"):
        env.reset(options=RESET_OPTIONS | {"plan": "W:4"})


@pytest.mark.slow
def test_record_does_not_retain_decoded_frames():
    env = Record(wmenv.WorldEnv(StaticModel()))
    frame, _ = env.reset(options=RESET_OPTIONS)
    tracemalloc.start()
    for step in range(800):
        env.step(step % 81)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * frame.nbytes
