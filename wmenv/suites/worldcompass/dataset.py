"""Reader for the WorldCompass layout: directories T2, T4 and T6, each with cases.jsonl, frames/ and videos/.

The dataset does not document its field names. DEFAULT_FIELD_NAMES is an assumption that fields.json can override.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from wmenv.cases import Case, Subject, TaskName
from wmenv.io.images import read_image_size
from wmenv.io.paths import PathSandbox, resolve_spelling
from wmenv.suites.jsonl import JsonlRecord, read_field_mapping, read_records
from wmenv.suites.worldcompass.fields import parse_checklist, parse_program, parse_terrain

CASES_FILENAME = "cases.jsonl"
TASKS_BY_DIRECTORY: dict[str, TaskName] = {"T2": "subject", "T4": "state", "T6": "terrain"}
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
DEFAULT_FIELD_NAMES = {
    "id": ("id", "case_id"),
    "instruction": ("instruction", "prompt"),
    "frame": ("frame",),
    "program": ("program", "control_program"),
    "subject_box": ("subject_box",),
    "subject_mask": ("subject_mask",),
    "terrain": ("terrain.kind", "terrain"),
    "direction": ("terrain.direction", "direction"),
    "checklist": ("checklist",),
    "segment_keys": ("keys", "action"),
    "segment_steps": ("steps", "frames"),
    "item_question": ("question", "text"),
    "item_id": ("id",),
    "item_kind": ("kind",),
    "item_must_pass": ("must_pass",),
    "item_expected": ("expected",),
}


class ExpectedVideo(NamedTuple):
    """The path at which the dataset layout expects one model's video for one case."""

    model: str
    case: Case
    video: Path


class _WorldCompassEntry(NamedTuple):
    task_directory: Path
    local_id: str
    """The case id within its task directory, which is the stem of the case's files."""
    case: Case


def find_task_directories(directory: Path) -> list[Path]:
    """Return the task directories in `directory`, or `directory` itself if it is one. Empty for other layouts."""
    directory = directory.resolve()
    candidates = (
        [directory] if directory.name in TASKS_BY_DIRECTORY else [directory / name for name in TASKS_BY_DIRECTORY]
    )
    return [candidate for candidate in candidates if (candidate / CASES_FILENAME).is_file()]


def read_cases(directory: Path) -> list[Case]:
    return [entry.case for entry in _read_entries(directory)]


def list_expected_videos(directory: Path) -> list[ExpectedVideo]:
    """List every case for every model that has a video directory in any task, so that missing videos are counted."""
    task_directories = find_task_directories(directory)
    models = {path.name for parent in task_directories for path in parent.glob("videos/[!.]*") if path.is_dir()}
    entries = _read_entries(directory) if models else []
    return [
        ExpectedVideo(model, case, task_directory / "videos" / model / f"{local_id}.mp4")
        for model in sorted(models)
        for task_directory, local_id, case in entries
    ]


def _read_entries(directory: Path) -> list[_WorldCompassEntry]:
    sandbox = PathSandbox(directory)
    entries = [
        entry
        for task_directory in find_task_directories(directory)
        for entry in _read_task_entries(task_directory, sandbox)
    ]
    if len({entry.local_id.casefold() for entry in entries}) == len(entries):
        return entries
    # Ids may repeat across tasks, so prefix all of them with the task directory name.
    return [
        _WorldCompassEntry(task_directory, local_id, replace(case, id=f"{task_directory.name}-{local_id}"))
        for task_directory, local_id, case in entries
    ]


def _read_task_entries(task_directory: Path, sandbox: PathSandbox) -> Iterator[_WorldCompassEntry]:
    used_ids = set()
    path = sandbox.check_path(task_directory / CASES_FILENAME)
    for record in read_records(path, read_field_mapping(task_directory.parent, DEFAULT_FIELD_NAMES)):
        case_id = str(record.get_field("id", str | int)).strip()
        if not re.fullmatch(r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]{0,79}", case_id):
            raise record.make_error(
                f"the id {case_id!r} is not a valid file name: use 1 to 80 characters, no / \\ : or leading dot"
            )
        if case_id.casefold() in used_ids:
            raise record.make_error(f"duplicate case id {case_id!r}")
        used_ids.add(case_id.casefold())
        yield _WorldCompassEntry(task_directory, case_id, _parse_case(record, task_directory, case_id, sandbox))


def _parse_case(record: JsonlRecord, task_directory: Path, case_id: str, sandbox: PathSandbox) -> Case:
    task, prompt, program = (
        TASKS_BY_DIRECTORY[task_directory.name],
        record.get_field("instruction", str),
        parse_program(record),
    )
    frame = record.resolve_file(
        task_directory,
        _find_image_name(record, "frame", task_directory, f"frames/{case_id}") or f"frames/{case_id}.jpg",
        sandbox,
    )
    if task == "state":
        subject = None
    elif mask := _find_image_name(record, "subject_mask", task_directory, f"masks/{case_id}"):
        subject = Subject(mask=str(record.resolve_file(task_directory, mask, sandbox)))
    else:
        subject = _parse_subject_box(record, frame)
    if task == "subject" and subject is None:
        raise record.make_missing_field_error(
            f"'subject_box', 'subject_mask' or file masks/{case_id}.png", "subject_box"
        )
    terrain = parse_terrain(record) if task == "terrain" else None
    checklist = () if task == "subject" else parse_checklist(record)
    try:
        return Case(
            id=case_id,
            image=str(frame),
            program=program,
            task=task,
            prompt=prompt,
            subject=subject,
            terrain=terrain,
            checklist=checklist,
        )
    except ValueError as error:
        raise record.make_error(str(error)) from None


def _parse_subject_box(record: JsonlRecord, frame: Path) -> Subject | None:
    """Convert the pixel box to offsets from the frame center, in units of the frame width."""
    box = record.get_field("subject_box", tuple[float, float, float, float], None)
    if box is None:
        return None
    (width, height), (left, top, right, bottom) = read_image_size(frame), box
    if not (0 <= left < right - 1 < width and 0 <= top < bottom - 1 < height):
        raise record.make_error(f"subject_box must be left, top, right, bottom in pixels of the {width}x{height} frame")
    center_x, center_y = width / 2, height / 2
    return Subject(
        box=(
            (left - center_x) / width,
            (top - center_y) / width,
            (right - center_x) / width,
            (bottom - center_y) / width,
        ),
        aspect=width / height,
    )


def _find_image_name(record: JsonlRecord, field: str, task_directory: Path, default_stem: str) -> str | None:
    """Return the value of `field`, or else the first existing file `default_stem` + suffix, or None."""
    names = (f"{default_stem}{suffix}" for suffix in IMAGE_SUFFIXES)
    return record.get_field(field, str, None) or next(
        (name for name in names if resolve_spelling(task_directory / name).is_file()), None
    )
