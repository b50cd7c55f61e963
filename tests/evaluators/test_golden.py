"""Rescoring the stored clips, one for each task, reproduces the metrics that a release stored beside them."""

import json
import shutil
from pathlib import Path

import pytest

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
EPISODE_DIRECTORIES = sorted(path.parent for path in STORED_DIRECTORY.glob("*/sim/*/episode.json"))
TOLERANCE = 1e-3
# The stored results are those of the estimator wmenv-tracks/1. Metrics that read the camera may differ by this much.
CAMERA_TOLERANCE = 0.03
PIXEL_METRICS = ("brightness_consistency", "color_temperature", "sharpness_retention", "motion_smoothness")


def read_stored_result(episode_directory):
    (path,) = episode_directory.glob("results/*.json")
    return json.loads(path.read_text(encoding="utf-8"))["result"]


def test_golden_clips_cover_every_commanded_task():
    tasks = {read_stored_result(directory)["task"] for directory in EPISODE_DIRECTORIES}
    assert tasks == {"control", "memory", "camera", "subject", "state", "terrain"}


@pytest.mark.slow
@pytest.mark.parametrize("directory", EPISODE_DIRECTORIES, ids=lambda path: f"{path.parents[1].name}-{path.name}")
def test_rescoring_reproduces_stored_metrics(cli, tmp_path, directory):
    expected = read_stored_result(directory)
    shutil.copytree(directory, tmp_path / "sim" / directory.name, ignore=shutil.ignore_patterns("results"))
    (actual,) = cli("score", tmp_path, "--json").results
    for name, value in expected["metrics"].items():
        tolerance = TOLERANCE if name in PIXEL_METRICS else CAMERA_TOLERANCE
        assert actual["metrics"][name] == pytest.approx(value, abs=tolerance), name
    assert actual["task_score"] == pytest.approx(expected["score"], abs=100 * CAMERA_TOLERANCE)
    assert (actual["status"], actual["gates"]) == (
        expected["status"],
        expected["gates"] | {"start_image_matches": True},
    )
    assert actual["metrics"]["world_quality"] > 0.85


@pytest.mark.slow
def test_quality_task_reproduces_stored_pixel_metrics(cli, tmp_path):
    directory = STORED_DIRECTORY / "golden" / "sim" / "camera-000"
    expected = read_stored_result(directory)["metrics"]
    (actual,) = cli("score", shutil.copy(directory / "video.mp4", tmp_path), "--json").results
    assert (actual["task"], actual["score"]) == ("quality", None)
    for name in PIXEL_METRICS:
        assert actual["metrics"][name] == pytest.approx(expected[name], abs=TOLERANCE)
