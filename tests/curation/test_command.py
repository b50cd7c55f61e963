import json
import shutil

import av
import cv2
import numpy as np
import pytest

from support import clips
from wmenv.camera_files.realestate10k import write_camera
from wmenv.curation import frame_reader
from wmenv.curation.sources import find_sources
from wmenv.errors import InputError
from wmenv.geometry import invert_poses
from wmenv.suites import load_suite
from wmenv.video import ENCODER_OPTIONS, encode_video, open_video

WALK = "W+→:80"


def snapshot_files(directory):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in directory.rglob("*") if file.is_file()}


def read_manifest(tmp_path):
    return json.loads((tmp_path / "suite/suite.json").read_text())


@pytest.mark.slow
def test_cases_builds_runnable_suite_that_source_clips_pass(run_cases, cli, photos, tmp_path):
    inputs, suite = tmp_path / "own", tmp_path / "suite"
    clips.save_video(inputs / "posed.mp4", clips.get_frames(WALK, "street:2")[::2], fps=10)
    write_camera(inputs / "posed.txt", invert_poses(clips.get_poses(WALK, "street:2")[::2]))
    clips.save_video(inputs / "bare.mp4", clips.get_frames(WALK)[::2], fps=8)
    (inputs / "broken.mp4").write_bytes((inputs / "bare.mp4").read_bytes()[:2000])
    before = snapshot_files(inputs)

    built = run_cases(inputs, photos, "--workers", 2)
    assert built.status == 0 and snapshot_files(inputs) == before
    assert "skipped own/broken.mp4" in built.err
    assert "posed: the RE10K poses were corrected: the matrices are inverted" in built.err
    assert [row[:2] for row in read_manifest(tmp_path)["about"]["dropped"][1:]] == [
        ["room", "near-duplicate"],
        ["street", "near-duplicate"],
    ]
    assert "own/broken.mp4" in (suite / "summary.md").read_text() and cv2.imread(str(suite / "contact-sheet.jpg")).any()
    assert str(tmp_path) not in (suite / "suite.json").read_text()
    videos = [open_video(clip) for clip in (suite / "clips").iterdir()]
    assert [(clip.fps, np.shape(list(clip))) for clip in videos] == [(16, (81, 240, 416, 3))] * 2

    scored = cli("score", inputs, "--suite", suite, "--task", "camera", "--json").results
    assert {result["case"]: result["score"] >= 80 for result in scored} == {"posed": True, "bare": True}
    run = cli("run", "--model", "photo", "--suite", suite, "--out", tmp_path / "run", "--sample", 1, "--json")
    assert [result["status"] for result in run.results] == ["scored"]


def test_threshold_change_reuses_cached_statistics(run_cases, tmp_path, monkeypatch):
    video = clips.save_video(tmp_path / "own/still.mp4", [clips.get_frames(WALK)[0]] * 6, fps=2)
    first = run_cases(video, "--frames", 5, "--fps", 2)
    assert "still: no camera case: the camera motion is too small" in first.err
    monkeypatch.delattr(av, "open")
    assert run_cases(video, "--frames", 5, "--fps", 2, "--density", 0.2).out == first.out
    assert "kept 0 of 6 frames (too short a stretch 6)" in run_cases(video, "--shortest", 4, "--dry-run").out


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_read_frames_at_seeks_exactly(suffix, tmp_path):
    encoded = encode_video(clips.get_frames(WALK)[:, :64, :96], 16, ENCODER_OPTIONS | {"g": "12"})
    (tmp_path / "encoded.bin").write_bytes(encoded)
    with av.open(tmp_path / "encoded.bin") as old, av.open(tmp_path / f"clip{suffix}", "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in (packet for packet in old.demux() if packet.size):
            packet.stream = stream
            new.mux(packet)
    (source,), all_frames = find_sources([tmp_path]), np.array(list(open_video(encoded)))
    timestamps = [frame.pts for frame in frame_reader.read_analysis_frames(source)]
    for indices in ([0, 3], [23, 24, 40], [36, 80]):
        assert np.array_equal(
            list(frame_reader.read_frames_at(source, indices, timestamps[indices[0]])), all_frames[indices]
        )


def test_find_sources_distinguishes_sequences_from_numbered_photos(tmp_path):
    for directory in ("walk", "album"):
        (tmp_path / directory).mkdir()
        for index, frame in enumerate(clips.get_frames(WALK)[:11]):
            image = frame[::-1, ::-1] if directory == "album" and index % 2 else frame
            cv2.imwrite(str(tmp_path / directory / f"IMG_{index}.jpg"), image)
    *album, walk = find_sources([tmp_path])
    assert [source.kind for source in album] == ["photo"] * 11
    assert [image.stem for image in walk.images] == [f"IMG_{index}" for index in range(11)]


def test_selection_drops_duplicates_and_maximizes_diversity(run_cases, photos, tmp_path):
    room = cv2.imread(str(photos / "room.png"))
    cv2.imwrite(str(photos / "room_copy.jpg"), cv2.resize(room[12:-12, 20:-20], (300, 173)) // 4 * 3)
    cv2.imwrite(str(photos / "room_mirrored.png"), room[:, ::-1])
    assert "near-duplicate 1" in run_cases(photos).out
    assert sorted(case.difficulty for case in load_suite(tmp_path / "suite") if case.task == "control") == [1, 2, 3, 4]
    (tmp_path / "suite/frames/notes.txt").write_text("mine")
    run_cases(photos, "--most", 3)
    kept = sorted(file.stem[:4] for file in (tmp_path / "suite/frames").iterdir())
    assert kept == ["hill", "note", "room", "stre"]


@pytest.mark.slow
def test_run_records_suite_digest_and_load_detects_edits(run_cases, cli, photos, tmp_path):
    output = run_cases(photos / "room.png").out
    moved = shutil.copytree(tmp_path / "suite", tmp_path / "moved", ignore=shutil.ignore_patterns(".*"))
    text = (moved / "suite.json").read_text()
    (moved / "suite.json").write_text(json.dumps(json.loads(text), indent=1), "utf-8-sig", newline="\r\n")
    assert cli("run", "--model", "photo", "--suite", moved, "--out", tmp_path / "run").status == 0
    (episode_manifest,) = (tmp_path / "run/photo/@run").glob("order-*.json")
    assert json.loads(episode_manifest.read_text())["suite_digest"] in output

    shutil.copy(photos / "hills.png", moved / "frames/room.png")
    with pytest.raises(InputError, match=r"room\.png was changed after"):
        load_suite(moved)
    (moved / "suite.json").write_text(text.replace("control-1", "control-2"))
    with pytest.raises(InputError, match="was edited after"):
        load_suite(moved)


MANUAL_CASES = """
[[case]]
start = "street.png"
task = "subject"
program = "W:80"
prompt = "A walker."
subject_box = [208, 120, 312, 224]

[[case]]
start = "hills"
task = "terrain"
program = "W:120"
prompt = "Up the slope."
terrain = "slope"
direction = "up"

[[case]]
start = "hills"
task = "state"
program = "→:40 ←:40"
prompt = "Night falls."
checklist = ["Is it darker at the end?"]
"""


def test_manual_cases_force_selection_of_their_starts(run_cases, photos, tmp_path):
    (tmp_path / "own.toml").write_text(MANUAL_CASES, "utf-8-sig", newline="\r\n")
    assert run_cases(photos, "--written", tmp_path / "own.toml", "--most", 1).status == 0
    cases = {case.id: case for case in load_suite(tmp_path / "suite")}
    assert cases["street-subject"].subject.box == (0, 0, 0.25, 0.25)
    assert [item.kind for item in cases["hills-state"].checklist] == ["identity", "legible", "state"]
    assert "go up with the slope" in cases["hills-terrain"].checklist[-1].question
    assert "room-control" not in cases


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("street.png", "stret", "did you mean 'street'"),
        ("208, 120, 312, 224", "0.1, 0.1, 0.5, 0.5", "in pixels"),
        ('direction = "up"', "", "needs a direction"),
        ("W:120", "Q:120", "unknown key"),
        ("checklist", "check_list", "unknown field"),
        ('"A walker."', "A walker.", "line 6"),
    ],
)
def test_invalid_manual_case_prints_one_line(old, new, expected, run_cases, photos, tmp_path):
    (tmp_path / "own.toml").write_text(MANUAL_CASES.replace(old, new), "utf-8")
    call = run_cases(photos, "--written", tmp_path / "own.toml")
    assert (call.status, call.err.count("\n")) == (2, 1) and expected in call.err


def test_cases_does_not_overwrite_user_directories(cli, photos, tmp_path):
    before = snapshot_files(tmp_path)
    assert f"contains the input {photos}" in cli("cases", photos, "--out", tmp_path).err
    assert "neither empty nor a suite" in cli("cases", tmp_path, "--out", photos).err
    assert snapshot_files(tmp_path) == before
    inside = [cli("cases", photos, "--out", photos / "suite").out for _ in range(2)]
    assert inside[0] == inside[1]


def test_unreadable_frame_only_splits_sequence(run_cases, tmp_path):
    (tmp_path / "walk").mkdir()
    for index, frame in enumerate(clips.get_frames(WALK)[:31]):
        cv2.imwrite(str(tmp_path / f"walk/{index}.jpg"), frame)
    (tmp_path / "walk/2.jpg").write_bytes(b"")
    output = run_cases(tmp_path / "walk", "--dry-run")
    assert "kept 28 of 31 frames" in output.out and "skipped walk/2.jpg: not an image" in output.err


def test_load_suite_reads_format_1(tmp_path):
    """Never change this text: suites that were frozen with it are in use."""
    (tmp_path / "a.png").write_bytes(b"frame")
    (tmp_path / "suite.json").write_text(
        '{"format": 1, "digest": "0", "seal": "c2b45cc810dc419e", "about": {}, "files": {"a.png": "9dff50df08c63581"},'
        '"cases": [{"id": "a", "image": "a.png", "program": {"holds": [[[0, 0, 0.025, 0, 0, 0], 80]]},'
        '"task": "control", "intrinsics": [0.5, 0.9, 0.5, 0.5], "labels": ["indoor"]}]}'
    )
    (case,) = load_suite(tmp_path)
    assert (str(case.program), case.labels, case.intrinsics.fy) == ("W:80", ("indoor",), 0.9)
