"""Export of a suite as plain files, for a model that wmenv cannot run."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from wmenv import encodings
from wmenv.camera_files.realestate10k import write_camera
from wmenv.cases import Case
from wmenv.env import WorldEnv
from wmenv.errors import InputError, UnsupportedError
from wmenv.geometry import BENCHMARK_INTRINSICS, Intrinsics
from wmenv.io.images import encode_image, read_image
from wmenv.io.text import write_table
from wmenv.programs import Program
from wmenv.runs.episode_store import MAX_NAME_LENGTH, RESERVED_NAME_PATTERN, escape_directory_name

SIM_FRAME_SIZE = 832, 480
FORBIDDEN_FILENAME_CHARACTERS = re.compile(r'[<>:"/\\|?*\x00-\x1f]')


def to_video_stem(case_id: str) -> str:
    """Return `case_id` if it is a valid file name on every platform, and its escaped form otherwise."""
    is_portable = (
        not (RESERVED_NAME_PATTERN.match(case_id) or FORBIDDEN_FILENAME_CHARACTERS.search(case_id))
        and len(case_id.encode()) <= MAX_NAME_LENGTH
    )
    return case_id if is_portable else escape_directory_name(case_id)


class ExportedCaseRow(NamedTuple):
    """A row of cases.csv and cases.jsonl, with paths relative to the export root.

    `program`, `text` and `keys` are empty if the case's actions cannot be expressed in that encoding.
    """

    video: str
    task: str
    first_frame: str
    frames: int
    prompt: str
    program: str
    camera: str
    text: str = ""
    keys: str = ""


class _ExportedFrame(NamedTuple):
    file: str
    size: tuple[int, int]


def export_suite(cases: Sequence[Case], output_directory: Path) -> list[ExportedCaseRow]:
    """Write `cases` to `output_directory`. Invalid cases have no program and cannot be scored, so they are omitted."""
    for case in cases:
        if case.actions and not case.program:
            raise InputError(
                f"case {case.id!r} has only native actions; only keys and camera trajectories are exported"
            )
    for name in ("frames", "cameras", "keys", "videos"):
        (output_directory / name).mkdir(parents=True, exist_ok=True)
    exported_frames: dict[str, _ExportedFrame] = {}
    rows = [_write_case(case, case.program, output_directory, exported_frames) for case in cases if case.program]
    write_table(output_directory / "cases.csv", ExportedCaseRow._fields, rows)
    (output_directory / "cases.jsonl").write_bytes(msgspec.json.Encoder().encode_lines([row._asdict() for row in rows]))
    return rows


def _write_case(
    case: Case, program: Program, output_directory: Path, exported_frames: dict[str, _ExportedFrame]
) -> ExportedCaseRow:
    name, frame_source = escape_directory_name(case.id), case.image or case.scene or ""
    if frame_source not in exported_frames:  # many cases share a first frame
        exported_frames[frame_source] = _write_first_frame(case, output_directory, name)
    frame_file, size = exported_frames[frame_source]
    intrinsics = case.intrinsics or Intrinsics.from_focal_length(BENCHMARK_INTRINSICS.fx, *size)
    write_camera(output_directory / (camera_file := f"cameras/{name}.txt"), program.poses(), intrinsics)
    program_text = "" if program.is_free_trajectory else str(program)
    row = ExportedCaseRow(
        f"videos/{to_video_stem(case.id)}.mp4",
        case.ranking_column,
        frame_file,
        len(program) + 1,
        case.prompt,
        program_text,
        camera_file,
    )
    try:
        key_rows = np.hstack(encodings.as_keys(program.actions())).astype(int).tolist()
    except UnsupportedError:
        return row
    write_table(
        output_directory / (keys_file := f"keys/{name}.csv"), ["W", "S", "A", "D", "pitch", "yaw"], key_rows, bom=False
    )
    return row._replace(text=encodings.as_text(program.actions()), keys=keys_file)


def _write_first_frame(case: Case, output_directory: Path, name: str) -> _ExportedFrame:
    if case.image_path:
        height, width, _ = read_image(case.image_path).shape  # decode first, so that only image files are exported
        shutil.copyfile(case.image_path, output_directory / (file := f"frames/{name}{Path(case.image_path).suffix}"))
        return _ExportedFrame(file, (width, height))
    if case.image:
        frame = read_image(case.image)
    else:
        frame, _ = WorldEnv("sim", width=SIM_FRAME_SIZE[0], height=SIM_FRAME_SIZE[1]).reset(options={"case": case})
    (output_directory / (file := f"frames/{name}.png")).write_bytes(encode_image(frame, ".png"))
    return _ExportedFrame(file, (frame.shape[1], frame.shape[0]))
