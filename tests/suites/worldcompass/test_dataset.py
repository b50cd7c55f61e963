"""The WorldCompass reader, on synthetic datasets in its layout."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from support import clips
from support.chat_server import make_answer_reply
from wmenv.cases import Subject, Terrain
from wmenv.errors import InputError
from wmenv.suites import load_suite, resolve_case

POSTER_MODEL = f"{Path(__file__).parents[3]}/demos/own_camera_model.py:Poster"
LOOK_AWAY_PROGRAM = "→:10 ←:10"
CHECKLIST = [
    {"id": "identity", "question": "Même bougie ?"},
    {"id": "legible", "question": "Clear?"},
    {"id": "burnt", "question": "Shorter?"},
]
SUBJECT_RECORD = {"id": "walk", "instruction": "Walk on.", "program": "W:20", "subject_box": [104, 16, 312, 224]}
STATE_RECORD = {"id": "watch", "instruction": "Look away.", "program": LOOK_AWAY_PROGRAM, "checklist": CHECKLIST}
TERRAIN_RECORD = {
    "id": "climb",
    "instruction": "Climb.",
    "program": "W:20",
    "terrain": "stairs_up",
    "checklist": ["Rises?"],
}


def write_dataset(directory, field_mapping=None, **records_by_task):
    first = clips.get_frames(LOOK_AWAY_PROGRAM)[0]
    for task_name, records in records_by_task.items():
        (directory / task_name / "frames").mkdir(parents=True, exist_ok=True)
        lines = [json.dumps(record, ensure_ascii=False) + "\n" for record in records]
        (directory / task_name / "cases.jsonl").write_text("".join(lines), encoding="utf-8")
        for name in ("walk", "watch", "climb", "spin", "7"):
            cv2.imwrite(str(directory / task_name / "frames" / f"{name}.jpg"), first[..., ::-1])
    if field_mapping:
        (directory / "fields.json").write_text(json.dumps(field_mapping), encoding="utf-8-sig")
    return directory


def test_reader_parses_each_task(tmp_path):
    walk, watch, climb = load_suite(
        write_dataset(tmp_path, T2=[SUBJECT_RECORD], T4=[STATE_RECORD], T6=[TERRAIN_RECORD])
    )
    assert (walk.task, walk.prompt, str(walk.program)) == ("subject", "Walk on.", "W:20")
    assert walk.subject == Subject(box=(-0.25, -0.25, 0.25, 0.25), aspect=416 / 240)
    assert (watch.task, [item.kind for item in watch.checklist]) == ("state", ["identity", "legible", "other"])
    assert (climb.task, climb.terrain) == ("terrain", Terrain(kind="stairs", direction="up"))
    assert [item.kind for item in climb.checklist] == ["other", "identity", "legible"]
    assert load_suite(tmp_path / "T4") == [watch] == [resolve_case(f"{tmp_path}/watch", 0)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reader_accepts_windows_encodings_and_separators(tmp_path, encoding):
    expected = load_suite(write_dataset(tmp_path, T4=[STATE_RECORD]))
    line = json.dumps(STATE_RECORD | {"frame": "frames\\watch.jpg"}, ensure_ascii=False)
    (tmp_path / "T4" / "cases.jsonl").write_bytes(f"\r\n{line}\r\n \r\n".encode(encoding))
    assert load_suite(tmp_path) == expected


def test_field_mapping_translates_names_and_terms(tmp_path):
    custom_record = {
        "uid": 7,
        "input": {"text": "Cross."},
        "control": [{"do": "forward", "frames": "12"}, {"do": ["forward", "yaw right"], "frames": 8}, ["none", 2], "W"],
        "terrain": {"kind": "gully"},
        "checklist": [{"q": "Floats?", "expected": "No"}, {"q": "Same?", "must_pass": True}],
    }
    fields = {"id": "uid", "instruction": "input.text", "program": "control", "segment_keys": "do"}
    words = {"forward": "W", "yaw right": "→", "gully": "ditch"}
    (case,) = load_suite(
        write_dataset(tmp_path, {"fields": fields | {"item_question": "q"}, "words": words}, T6=[custom_record])
    )
    assert (case.id, case.prompt, case.terrain) == ("7", "Cross.", Terrain(kind="ditch"))
    assert str(case.program) == "W:12 W+→:8 none:2 W:1"
    floats, same = case.checklist
    assert '"Floats?" is no?' in floats.question and same.kind == "must-pass"


def test_ids_shared_across_tasks_are_prefixed(tmp_path):
    cases = load_suite(
        write_dataset(tmp_path, T2=[SUBJECT_RECORD | {"id": 7}], T4=[STATE_RECORD | {"id": 7}, STATE_RECORD]),
        cases_per_group=1,
    )
    assert [case.id for case in cases] == ["T2-7", "T4-7"]


@pytest.mark.parametrize(
    ("task_name", "record", "cause"),
    [
        ("T4", {"id": "watch", "text": "x", "a": {"b": 1}}, "missing 'instruction' or 'prompt'; .* 'text', 'a', 'a.b'"),
        ("T4", STATE_RECORD | {"id": "../walk"}, "not a valid file name"),
        ("T4", STATE_RECORD | {"id": "C:watch"}, "not a valid file name"),
        ("T4", STATE_RECORD | {"id": "absent"}, "no such file: .*absent.jpg"),
        ("T4", STATE_RECORD | {"frame": "../T4/frames/watch.jpg"}, "outside the suite"),
        ("T4", STATE_RECORD | {"frame": "..\\T4\\frames\\watch.jpg"}, "outside the suite"),
        ("T4", STATE_RECORD | {"frame": __file__}, "outside the suite"),
        ("T4", STATE_RECORD | {"program": "jump:4"}, "unknown key 'jump'.*; map custom key names in fields.json"),
        ("T4", STATE_RECORD | {"program": [{"keys": "W", "steps": 1.5}]}, "segment 1: 'steps' is not a valid"),
        ("T4", STATE_RECORD | {"checklist": []}, "is empty"),
        ("T4", STATE_RECORD | {"checklist": CHECKLIST * 2}, "duplicate checklist item ids"),
        ("T4", STATE_RECORD | {"checklist": [{"question": "Which?", "expected": "red"}]}, "yes or no"),
        ("T2", SUBJECT_RECORD | {"subject_box": None}, "masks/walk.png"),
        ("T2", SUBJECT_RECORD | {"subject_box": [0.2, 0.2, 0.6, 0.9]}, "in pixels of the 416x240"),
        ("T6", TERRAIN_RECORD | {"terrain": "lava"}, "map the terrain 'lava'"),
        ("T6", TERRAIN_RECORD | {"terrain": "stairs", "direction": "rising"}, "up or down"),
    ],
)
def test_invalid_record_error_names_its_line(tmp_path, task_name, record, cause):
    with pytest.raises(InputError, match=rf"\A.*cases.jsonl, line 1[:,] .*{cause}.*\Z"):
        load_suite(write_dataset(tmp_path, **{task_name: [record]}))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("T4/cases.jsonl", b"", "no cases"),
        ("T4/cases.jsonl", b'\n{"id": "wat', "line 2"),
        ("T4/cases.jsonl", '{"id": "é"}'.encode("cp1252"), "save it as UTF-8"),
        ("fields.json", b'{"fields": {"instructions": "text"}}', "did you mean 'instruction'"),
        ("fields.json", b'{"id": "uid"}', "unknown field `id`"),
    ],
)
def test_invalid_file_gives_one_line_error(cli, tmp_path, file, content, cause):
    (write_dataset(tmp_path, T4=[STATE_RECORD]) / file).write_bytes(content)
    call = cli("run", "--model", "sim", "--suite", tmp_path, "--out", tmp_path / "run")
    assert (call.status, call.err.count("\n")) == (2, 1) and cause in call.err


@pytest.mark.slow
def test_live_run_counts_unsupported_cases(cli, serve, tmp_path):
    directory, server = (
        write_dataset(tmp_path / "data", T2=[SUBJECT_RECORD], T4=[STATE_RECORD]),
        serve(make_answer_reply("yes", "yes", "no")),
    )
    run = (
        "run",
        "--model",
        POSTER_MODEL,
        "--suite",
        directory,
        "--out",
        tmp_path / "run",
        "--judge",
        server.spec,
        "--draws",
        3,
    )
    call = cli(*run, "--json")
    assert [(result["status"], result["score"]) for result in call.results] == [("unsupported", 0), ("scored", 66.67)]
    assert call.status == 0 and "33.3" in cli(*run).out and len(server.requests) == 2


@pytest.mark.slow
def test_dataset_videos_are_scored_including_missing_ones(cli, serve, tmp_path):
    spin = STATE_RECORD | {"id": "spin", "program": "→:200 ←:200"}
    directory, server = (
        write_dataset(tmp_path / "data", T4=[STATE_RECORD, spin], T6=[TERRAIN_RECORD]),
        serve(make_answer_reply("yes", "yes", "no")),
    )
    clip = np.ascontiguousarray(clips.get_frames(LOOK_AWAY_PROGRAM)[:, ::2, ::2])
    for name in ("watch", "spin", "stray"):
        clips.save_video(directory / "T4" / "videos" / "brief" / f"{name}.mp4", clip)
    options = "--suite", directory, "--judge", server.spec, "--answers", tmp_path / "answers", "--json"
    full_call = cli("score", *options)
    assert [(result["model"], result["case"], result["status"], result["score"]) for result in full_call.results] == [
        ("brief", "watch", "scored", 66.67),
        ("brief", "spin", "unsupported", 0),
        ("brief", "climb", "failed", 0),
    ]
    assert "stray.mp4 is not named after a case" in full_call.err
    assert cli("score", directory / "T4" / "videos" / "brief", *options).results == full_call.results[:2]
    assert len(server.requests) == 1
