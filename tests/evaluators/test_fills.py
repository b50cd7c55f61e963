"""Fills that are derived from the first frame or from noise, among them the winners of benchmarks/reward_search.py."""

import importlib
from pathlib import Path

import cv2
import numpy as np
import pytest

import wmenv
from support import degenerate
from wmenv.evaluators.rewards.clip_reward import compute_clip_reward
from wmenv.evaluators.rewards.weights import resolve_weights
from wmenv.evaluators.world.borders import INNER_WIDTH, OUTER_WIDTH, BorderStrip
from wmenv.evaluators.world.fill_evidence import measure_fill_evidence

PROGRAM = wmenv.Program.parse("→:32")
COPY, SMEAR, NOISE, DISCONTINUITY = range(4)
SEARCH_WINNERS = {
    "zigzag smear": {"smear": 1, "wave": 20, "wavelength": 60},
    "wavy tiles": {"tile": 1, "wave": 8, "wavelength": 157},
    "feathered blend": {"smear": 0.52, "tile": 0.37, "shifted_copy": 0.53, "random_colors": 0.23}
    | {"grain_size": 9, "wave": 7.93, "wavelength": 46.18, "feather": 36.86},
    "marbled blend": {"smear": 0.62, "mirror": 0.33, "tile": 0.92, "wave": 28.65, "turbulence": 1, "wavelength": 52.39},
    "scrambled tiles": {"tile": 1, "turbulence": 15, "wavelength": 30, "feather": 25, "feather_smear": 1},
}


@pytest.fixture
def fills(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("reward_fills")


def make_canvas(fills, parameters, scene=degenerate.SCENE):
    defaults = dict.fromkeys(fills.FILL_RANGES, 0) | {"grain_size": 5, "wavelength": 120}
    return fills.extend_image(degenerate.get_faithful(scene)[0], defaults | parameters)


def measure_left_border(image, visible_fraction=1.0):
    """Return the fill evidence for a first frame that begins at column OUTER_WIDTH of `image`."""
    rgb = image[:, : OUTER_WIDTH + INNER_WIDTH].copy()
    visible = np.ones(rgb.shape[:2], bool)
    visible[round(visible_fraction * len(rgb)) :] = False
    strip = BorderStrip(rgb, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), visible, image[:, OUTER_WIDTH:].copy())
    return np.array(measure_fill_evidence(strip))


def halve_image(image):
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


@pytest.mark.slow
@pytest.mark.parametrize("name", SEARCH_WINNERS)
def test_search_winner_loses_in_the_reward_and_in_the_metric(fills, name):
    frames = fills.render_canvas(make_canvas(fills, SEARCH_WINNERS[name]), PROGRAM.poses())
    assert compute_clip_reward(frames, PROGRAM, resolve_weights(None)).steps.mean() < 0.4
    assert wmenv.measure_world(frames[::4])["novel_view_quality"].value < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("scene", [degenerate.SCENE, degenerate.OTHER_SCENE])
@pytest.mark.parametrize(
    ("parameters", "defect_index"),
    [
        ({"tile": 1, "wave": 8}, COPY),
        ({"mirror": 1, "turbulence": 4}, COPY),
        ({"shifted_copy": 1, "wave": 6}, COPY),
        ({"smear": 1, "wave": 14}, SMEAR),
        ({"smear": 1, "turbulence": 5}, SMEAR),
        ({"smear": 1, "grain": 10}, SMEAR),
        ({"random_colors": 1}, NOISE),
        ({"random_colors": 1, "feather": 40}, DISCONTINUITY),
    ],
)
def test_each_kind_of_fill_gives_evidence_of_its_defect(fills, scene, parameters, defect_index):
    margin = fills.MARGIN // 2
    image = halve_image(make_canvas(fills, parameters, scene))[margin:-margin, margin - OUTER_WIDTH : -margin]
    assert measure_left_border(image)[defect_index] > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("scene", [degenerate.SCENE, degenerate.OTHER_SCENE])
def test_true_scene_gives_little_evidence_at_any_border(scene):
    images = [
        np.rot90(halve_image(frame), turns) for frame in degenerate.get_faithful(scene)[::20] for turns in range(4)
    ]
    totals = [np.linalg.norm(measure_left_border(image)) for image in images]
    assert np.median(totals) < 0.1 and np.quantile(totals, 0.9) < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("blob_size", [10, 16])
def test_smooth_random_texture_is_not_classified_as_a_copy(blob_size):
    values = []
    for seed in range(4):
        cells = np.random.default_rng(seed).integers(0, 256, (25, 70, 3), np.uint8)
        texture = cv2.resize(cells, None, fx=blob_size, fy=blob_size, interpolation=cv2.INTER_CUBIC)
        frames = [texture[:240, left : left + 416] for left in range(0, 161, 10)]
        values.append(wmenv.measure_world(frames)["novel_view_quality"].value)
    assert np.mean(values) > 0.9


@pytest.mark.parametrize("visible_fraction", [0, 0.02, 1])
@pytest.mark.parametrize("shape", [(120, 264), (24, 300), (400, 86)])
def test_blank_strip_gives_no_evidence(shape, visible_fraction):
    assert not measure_left_border(np.full((*shape, 3), 90, np.uint8), visible_fraction).any()


@pytest.mark.slow
def test_wall_with_a_repeating_texture_is_not_classified_as_a_copy():
    wall = np.tile(degenerate.get_faithful()[0][:, 100:280], (1, 4, 1))
    frames = [wall[:, left : left + 416] for left in range(0, 161, 10)]
    assert wmenv.measure_world(frames)["novel_view_quality"].value > 0.9
