"""Path resolution in every suite layout: insensitive to case and Unicode form, and confined to the suite."""

import json
import shutil
import unicodedata

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from support import clips
from wmenv.cases import Case, Subject
from wmenv.errors import InputError
from wmenv.io.storage import hash_bytes
from wmenv.suites import load_suite, manifest

PNG_BYTES = cv2.imencode(".png", np.zeros((48, 64, 3), np.uint8))[1].tobytes()
FRAME_NAME = "frames/Café 1.png"
CASE = Case(id="a", image=FRAME_NAME, program="W:8")


def write_iworld_suite(suite_directory, frame=FRAME_NAME):
    (suite_directory / "metadata.csv").write_text(
        f"first_frame_path,control_txt_path\n{frame},memory_1.txt", encoding="utf-8"
    )


def write_worldcompass_suite(suite_directory, frame=FRAME_NAME):
    record = {"id": "a", "instruction": "Go.", "program": "W:8", "checklist": ["So?"], "frame": frame}
    (suite_directory / "cases.jsonl").write_text(json.dumps(record))


def write_manifest_suite(suite_directory, frame=FRAME_NAME, **fields):
    """Write a manifest with a valid checksum, which anyone can compute."""
    record = manifest.SuiteManifest(
        digest="", files={frame: hash_bytes(PNG_BYTES)}, cases=[replace(CASE, image=frame, **fields)]
    )
    (suite_directory / manifest.SUITE_MANIFEST_FILENAME).write_bytes(
        manifest._format_manifest(replace(record, seal=manifest._compute_checksum(manifest._format_manifest(record))))
    )


each_layout = pytest.mark.parametrize(
    "write_suite", [write_iworld_suite, write_worldcompass_suite, write_manifest_suite]
)


@pytest.fixture
def suite_directory(tmp_path):
    (tmp_path / "T4" / "frames").mkdir(parents=True)
    for file in (tmp_path / "T4" / FRAME_NAME, tmp_path / "private.png"):
        file.write_bytes(PNG_BYTES)
    return tmp_path / "T4"


@each_layout
@pytest.mark.parametrize("stored_name", [unicodedata.normalize("NFD", FRAME_NAME), FRAME_NAME.upper()])
def test_file_lookup_ignores_case_and_unicode_normalization(suite_directory, write_suite, stored_name):
    write_suite(suite_directory, FRAME_NAME.replace("/", "\\"))
    shutil.rmtree(suite_directory / "frames")
    (suite_directory / stored_name).parent.mkdir()
    (suite_directory / stored_name).write_bytes(PNG_BYTES)
    assert [case.image for case in load_suite(suite_directory)] == [str(suite_directory / stored_name)]


@each_layout
@pytest.mark.parametrize(
    "path", ["../private.png", "frames\\..\\..\\private.png", ".. /a.png", "/a.png", "C:a.png", "a/C:b", "\\\\a\\b\\c"]
)
def test_path_outside_suite_is_rejected(suite_directory, write_suite, path):
    write_suite(suite_directory, path)
    with pytest.raises(InputError, match="outside the suite directory"):
        load_suite(suite_directory)


@each_layout
@pytest.mark.parametrize(("link", "path"), [("a.png", "a.png"), ("up", "up/private.png")])
def test_symlink_outside_suite_is_rejected(suite_directory, write_suite, link, path):
    write_suite(suite_directory, path)
    (suite_directory / link).symlink_to("../private.png" if link == path else "..")
    with pytest.raises(InputError, match="through a symbolic link"):
        load_suite(suite_directory)


@each_layout
def test_hub_cache_symlinks_are_followed(suite_directory, write_suite, tmp_path):
    write_suite(suite_directory)
    repository_cache, shared_blobs = tmp_path / "datasets--a--b", tmp_path / "blobs"
    for directory in (repository_cache / "blobs", repository_cache / "snapshots" / "c", shared_blobs):
        directory.mkdir(parents=True)
    suite_directory = suite_directory.rename(repository_cache / "snapshots" / "c" / "T4")
    for file in [file for file in suite_directory.rglob("*") if file.is_file()]:
        file.symlink_to(
            file.rename((shared_blobs if file.suffix == ".png" else repository_cache / "blobs") / file.name)
        )
    assert [case.image for case in load_suite(suite_directory)] == [str(suite_directory / FRAME_NAME)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"subject": Subject(mask="../private.png")}, "outside the suite directory"),
        *(({"id": name}, "case id .* file name") for name in ("", "..", "../a", "..\\a", "C:a", "/a", "a\0")),
    ],
)
def test_unsafe_mask_path_or_case_id_is_rejected(suite_directory, fields, cause):
    write_manifest_suite(suite_directory, **fields)
    with pytest.raises(InputError, match=cause):
        load_suite(suite_directory)


def test_symlinked_video_is_scored_only_when_passed_explicitly(cli, suite_directory, tmp_path):
    write_worldcompass_suite(suite_directory)
    clips.save_video(tmp_path / "private" / "a.mp4", np.zeros((9, 48, 64, 3), np.uint8))
    (suite_directory / "videos").mkdir()
    (suite_directory / "videos" / "model").symlink_to(tmp_path / "private")
    assert "through a symbolic link" in cli("score", "--suite", suite_directory, "--out", tmp_path / "run").err
    assert not (tmp_path / "run").exists()
    assert len(cli("score", suite_directory / "videos" / "model", "--suite", suite_directory, "--json").results) == 1


def test_suite_builder_does_not_write_through_symlink(cli, tmp_path):
    for directory in ("suite/.cache/measures", "private", "photos"):
        (tmp_path / directory).mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "photos" / "a.png"), clips.get_frames("W:24")[0])
    (tmp_path / "suite" / "frames").symlink_to(tmp_path / "private")
    assert "through a symbolic link" in cli("cases", tmp_path / "photos", "--out", tmp_path / "suite").err
    assert not list((tmp_path / "private").iterdir())
