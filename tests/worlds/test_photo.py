import numpy as np
import pytest

import wmenv
from wmenv import Case, WorldEnv

SIZE = {"width": 208, "height": 120}


def render_first_and_last(case, plan):
    env = WorldEnv("photo", **SIZE)
    first, info = env.reset(options={"case": case, "plan": plan})
    while "planned" in info:
        last, *_, info = env.step(info["planned"])
    return first.astype(int), last


@pytest.mark.parametrize("plan", ["none:2", "W:20 S:20", "→:20 ←:20"])
def test_photo_reproduces_image_at_initial_pose(make_case, plan):
    first, last = render_first_and_last(make_case(), plan)
    assert np.abs(first - last).max() <= 1


def test_photo_fills_view_behind_camera_with_mean_color(make_case):
    first, last = render_first_and_last(make_case(), "→:240")
    assert np.abs(last - first.mean(axis=(0, 1))).max() <= 1


@pytest.mark.slow
def test_photo_stops_camera_at_far_wall(make_case):
    assert np.array_equal(
        render_first_and_last(make_case(), "W:320")[1], render_first_and_last(make_case(), "W:340")[1]
    )


def test_photo_follows_the_camera_but_loses_for_what_it_reveals(make_case):
    cases = [make_case(program, name=program) for program in ("W:80", "A+↑:30", "D:20 A:20")]
    results = wmenv.evaluate("photo", cases, settings=SIZE).results
    assert min(result.task_score for result in results) > 90
    assert results[1].score < 40


@pytest.mark.slow
def test_photo_scores_above_90_on_real_images(real_data):
    cases = [Case(id=path.stem, image=str(path), program="W:80") for path in (real_data / "photos").iterdir()]
    assert min(result.score for result in wmenv.evaluate("photo", cases).results) > 90
