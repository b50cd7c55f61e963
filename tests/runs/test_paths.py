"""For any case id or run content, wmenv writes only inside its output directories and loses no user data."""

import errno
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from support.processes import snapshot_directory
from wmenv import Case
from wmenv.exchange import video_import
from wmenv.exchange.suite_export import export_suite
from wmenv.exchange.video_matching import match_videos
from wmenv.io import storage
from wmenv.runs import episode_store

RELEASED_RUN = Path(__file__).parents[1] / "stored" / "format-1"
CASE_IDS = [
    "",
    ".",
    "..",
    "../up",
    "/root",
    "a\\b",
    "C:x",
    "@run",
    "con",
    "NUL.txt",
    "a\0b",
    "é" * 300,
    "é" * 301,
    "-a b",
]
CONTROL_OPTIONS = ("--suite", "demo", "--task", "control", "--cases", 1, "--metrics", "color_temperature")


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(RELEASED_RUN, tmp_path / "run")


@pytest.fixture
def frames(tmp_path):
    (directory := tmp_path / "closed" / "control-000").mkdir(parents=True)
    for index in range(10):
        cv2.imwrite(str(directory / f"{index}.png"), np.full((48, 64, 3), 20 * index, np.uint8))
    return directory


def test_escape_directory_name_is_unique_and_portable():
    names = dict(zip(CASE_IDS, map(episode_store.escape_directory_name, CASE_IDS), strict=True))
    assert len({name.casefold() for name in names.values()}) == len(CASE_IDS)
    assert all(0 < len(name) <= 200 and name[0] != "." and not set(name) & set("/\\:@\0") for name in names.values())
    assert (names["con"], names["NUL.txt"], episode_store.escape_directory_name("control")) == (
        "%63on",
        "%4EUL.txt",
        "control",
    )


def test_exported_suite_round_trips_any_case_id(frames, tmp_path):
    cases, export_directory = (
        [Case(id=name, image=str(frames / "0.png"), program="W:4") for name in CASE_IDS],
        tmp_path / "kit",
    )
    before = snapshot_directory(tmp_path)
    videos = [export_directory / row.video for row in export_suite(cases, export_directory)]
    for video in videos:
        video.touch()
    assert {path for path in snapshot_directory(tmp_path) if export_directory not in path.parents} == before.keys()
    submissions = match_videos([export_directory / "videos"], cases, cases, None).submissions
    assert [(submission.case.id, submission.video, submission.failure) for submission in submissions] == list(
        zip(CASE_IDS, videos, [None] * 99, strict=False)
    )


def test_import_does_not_overwrite_user_directory(cli, frames, tmp_path):
    before = snapshot_directory(tmp_path)
    response = cli("score", frames.parent, *CONTROL_OPTIONS, "--out", tmp_path)
    assert (response.status, snapshot_directory(tmp_path)) == (2, before)
    assert f"{frames} contains files that are not an episode" in response.err


def test_reimport_recognizes_frames_without_encoding(cli, frames, tmp_path, monkeypatch):
    command = ("score", frames.parent, *CONTROL_OPTIONS, "--out", tmp_path / "run", "--json")
    original = (frames / "5.png").read_bytes()
    (frames / "5.png").write_bytes(b"truncated")
    assert cli(*command).results[0]["status"] == "failed"
    (frames / "5.png").write_bytes(original)
    assert cli(*command).status == 0
    monkeypatch.delattr(video_import, "encode_video")
    assert cli(*command).status == 0
    (frames / "9.png").unlink()
    episode_directory = str(tmp_path / "run" / "closed" / "control-000")
    response = cli(*command)
    assert response.status == 2 and str(frames) in response.err and episode_directory in response.err


@pytest.mark.parametrize(("link", "command"), [("sim/control-000/answers", "score"), ("report/tables", "report")])
def test_commands_do_not_write_through_symlinks(cli, run, tmp_path, link, command):
    (outside := tmp_path / "outside").mkdir()
    (run / "report" / episode_store.MEDIA_DIRECTORY).mkdir(parents=True)
    if command == "score":
        shutil.rmtree(run / "sim" / "control-000" / "results")
    (run / link).symlink_to(outside)
    assert "is a symbolic link" in cli(command, run).err and not any(outside.iterdir())


@pytest.mark.parametrize("is_video", [True, False])
def test_symlink_target_is_exported_only_if_video(cli, run, tmp_path, is_video):
    video = run / "sim" / "control-000" / "video.mp4"
    (tmp_path / "target").write_bytes(content := video.read_bytes() if is_video else b"private")
    video.unlink()
    video.symlink_to("../../../target")
    cli("score", run, "--metrics", "color_temperature")
    cli("report", run, "--details", 0, "--out", tmp_path / "out" / "report")
    cli("export", run, "--metrics", "color_temperature", "--out", tmp_path / "out" / "export")
    assert [path.read_bytes() for path in (tmp_path / "out").rglob("*.mp4")] == [content] * 2 * is_video


def test_export_of_relative_path_stays_in_output_directory(cli, run, tmp_path, monkeypatch):
    monkeypatch.chdir(run / "sim" / "control-000")
    assert cli("export", "../control-000", "--metrics", "color_temperature", "--out", tmp_path / "out").status == 0
    assert list((tmp_path / "out").glob("sim/Diff/*/*.mp4"))


def test_export_can_be_retried_after_disk_full(cli, tmp_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    command = ("export", *CONTROL_OPTIONS[:-2], "--out", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "_write_synced", raise_disk_full)
        assert "the disk is full" in cli(*command).err and not any(tmp_path.iterdir())
    assert cli(*command).status == 0


def test_path_options_expand_tilde_and_reject_empty(cli, run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cli("report", "~/run", "--details", 0, "--out=~/-é report").status == 0
    assert (tmp_path / "-é report" / "index.html").is_file()
    assert "the path is empty" in cli("score", "").err


def test_non_utf8_filename_exits_2(cli, frames, tmp_path):
    directory = frames.parent.rename(tmp_path / os.fsdecode(b"caf\xe9"))
    response = cli("score", directory, *CONTROL_OPTIONS, "--out", tmp_path / "run")
    assert response.status == 2 and "is not valid utf-8" in response.err


@pytest.mark.parametrize("corruption", [b'"caf\xe9"', b"[" * 100_000], ids=["not UTF-8", "nested"])
def test_corrupt_record_error_names_file(cli, run, corruption):
    record = run / "sim" / "control-000" / "episode.json"
    record.write_bytes(record.read_bytes().replace(b'"hills:815000"', corruption))
    assert all("episode.json is damaged" in cli(command, run).err for command in ("score", "report"))
