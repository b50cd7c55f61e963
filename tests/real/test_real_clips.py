"""These tests read third-party clips and iWorld-Bench's files from WMENV_REAL_DATA, and are skipped if it is unset."""

import csv
import json

import numpy as np
import pytest

import wmenv
from support import clips
from wmenv import encodings, geometry
from wmenv.actions import action_from_ids
from wmenv.camera_files.realestate10k import read_camera
from wmenv.suites.iworld.filenames import parse_filename_command


@pytest.fixture(scope="module")
def iworld(real_data):
    return real_data.parent / "iworld"


@pytest.mark.slow
def test_camera_encoding_matches_iworld_command_files(iworld):
    camera_paths = sorted((iworld / "inference_txt").glob("*.txt"))
    assert len(camera_paths) == 97
    for camera_path in camera_paths:
        assert parse_filename_command(camera_path.stem).poses == pytest.approx(read_camera(camera_path), abs=1e-6), (
            camera_path.name
        )


def test_key_and_text_encodings_match_iworld_action_table(iworld):
    rows = list(csv.DictReader((iworld / "action_with_text_description.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == 81
    for row in rows:
        action = action_from_ids(int(row["translation_id"]), int(row["rotation_id"]))
        keys, mouse = encodings.as_keys([action])
        assert keys[0].tolist() == json.loads(row["translation_code_w_s_a_d"])
        assert mouse[0].tolist() == json.loads(row["rotation_code_dy_dx"])
        assert encodings.as_text([action]) == row["text_description"]


@pytest.mark.slow
def test_iworld_pixel_metrics_match_release(real_data, iworld):
    for path, expected in json.loads((iworld / "expected.json").read_text())["clips"].items():
        expected["sharpness_retention"] = expected.pop("sharpness_without_noise_rule")
        actual = wmenv.score(real_data / path, protocol="iworld", metrics=expected).metrics
        assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=1e-4), path


def test_iworld_trajectory_metrics_match_release(iworld, tmp_path):
    for name, expected in json.loads((iworld / "expected.json").read_text())["poses"].items():
        video = clips.save_video(tmp_path / f"{name}.mp4", np.zeros((3, 32, 32, 3), np.uint8))
        path = iworld / "source_camera_txt" / f"{name}.txt"
        actual = wmenv.score(
            video, camera=path if path.exists() else None, protocol="iworld", poses=iworld / "poses" / f"{name}.npz"
        ).metrics
        assert {metric: actual[metric] for metric in expected} == pytest.approx(expected, abs=1e-4), name


@pytest.mark.slow
def test_estimated_rotation_matches_ground_truth(real_data):
    errors = [
        geometry.compute_rotation_angle(
            wmenv.recover_camera(camera_path.with_suffix(".mp4")).poses,
            geometry.rebase_to_first_pose(read_camera(camera_path)),
        ).mean()
        for camera_path in sorted((real_data / "posed").glob("*.txt"))
    ]
    assert np.degrees(np.median(errors)) <= 0.6
    assert np.degrees(max(errors)) <= 3


@pytest.mark.slow
def test_forward_clip_passes_forward_and_fails_backward_command(real_data):
    clip = real_data / "generated" / "matrixgame1_city_forward.mp4"
    assert wmenv.score(clip, "W").score >= 60
    assert wmenv.score(clip, "S").score == 0
