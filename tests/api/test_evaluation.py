import pytest

import wmenv
from support.full_disk import expect_failed_write
from wmenv.errors import InputError
from wmenv.worlds.loader import make_model

CASES = [
    wmenv.Case(id=f"case-{index}", scene=f"room:{index}", program=keys) for index, keys in enumerate(["→:12", "W:12"])
]
SETTINGS = {"width": 160, "height": 96}


@pytest.mark.slow
def test_stored_and_parallel_evaluations_match_the_default_one(tmp_path):
    expected = wmenv.evaluate("sim", CASES, settings=SETTINGS)
    assert wmenv.evaluate("sim", CASES, settings=SETTINGS, workers=2).results == expected.results
    assert wmenv.evaluate("sim", CASES, settings=SETTINGS, out=tmp_path).summary() == expected.summary()
    assert len(list(tmp_path.glob("sim/*/*.mp4"))) == len(CASES)
    assert wmenv.compare(tmp_path, expected).passed


def test_directory_of_another_checkpoint_is_neither_reused_nor_overwritten(tmp_path):
    model = make_model("sim", SETTINGS)
    wmenv.evaluate(model, CASES[:1], out=tmp_path)
    (video,) = tmp_path.glob("*/*/*.mp4")
    content = video.read_bytes()
    with pytest.raises(InputError, match="already has videos"):
        wmenv.evaluate(model, CASES[:1], out=tmp_path)
    assert video.read_bytes() == content


def test_named_model_resumes_after_a_failed_write(tmp_path):
    options = {"settings": {"width": 32, "height": 24}, "metrics": "brightness_consistency", "seeds": 2}
    expected = wmenv.evaluate("sim", CASES, **options).results
    wmenv.evaluate("sim", CASES[1:], out=tmp_path, **options)
    stored_videos = {path: path.stat().st_mtime_ns for path in tmp_path.glob("sim/*/*.mp4")}
    with expect_failed_write(1000):
        wmenv.evaluate("sim", CASES, out=tmp_path, **options)
    resumed = wmenv.evaluate("sim", CASES, out=tmp_path, batch_size=2, **options).results
    assert [(r.case, r.seed, r.metrics) for r in resumed] == [(r.case, r.seed, r.metrics) for r in expected]
    assert len(stored_videos) == 2 and stored_videos == {path: path.stat().st_mtime_ns for path in stored_videos}
    with pytest.raises(InputError, match="was generated with width=32"):
        wmenv.evaluate("sim", CASES, out=tmp_path, settings={"width": 48, "height": 24})


def test_zero_seeds_are_rejected():
    with pytest.raises(InputError, match="seeds must be a positive integer, got 0"):
        wmenv.evaluate("sim", CASES, seeds=0)


def test_workers_reject_a_local_metric_before_generating():
    def constant(evidence):
        return 1.0

    with pytest.raises(InputError, match="picklable"):
        wmenv.evaluate("sim", CASES, metrics=[constant], workers=2)
    with pytest.raises(InputError, match="workers must be a positive integer"):
        wmenv.evaluate("sim", CASES, workers=0)
