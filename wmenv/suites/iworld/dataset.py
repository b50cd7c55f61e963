"""Reader for the iWorld-Bench release: two metadata tables, first frames, and one camera file per row."""

import os
from collections import Counter
from functools import cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any

from wmenv.cases import Case
from wmenv.errors import InputError
from wmenv.io.paths import PathSandbox, parse_relative_path, resolve_spelling
from wmenv.io.text import is_number, read_table
from wmenv.suites.iworld import cameras

# The task of a row with no task column, by table name.
DEFAULT_TASK_BY_TABLE = {"metadata.csv": "diff", "camera_following_metadata.csv": "camerafollowing"}
TASK_NAMES = ("diff", "mem", "camerafollowing")
METADATA_DIRECTORIES = ("dataset/all_pack", "all_pack", ".")
FRAME_COLUMNS = ("first_frame_path", "image_path", "filename")
CONTROL_COLUMNS = ("control_txt_path", "camera_path")
SOURCE_CAMERA_COLUMNS = ("source_camera_txt_path", "source_camera_path", "camera_path")
# The release's environment variable for its checkout, which has the camera files that the Hub dataset omits.
CHECKOUT_VARIABLE = "IWORLD_BENCH_ROOT"
DEFAULT_PROMPT = "A realistic scene, seen in the first person."

MetadataRow = dict[str, str]


def find_metadata_directory(directory: Path) -> Path | None:
    """Return the directory that contains the metadata tables, or None if `directory` has a different layout."""
    candidates = (directory.absolute() / name for name in METADATA_DIRECTORIES)
    return next(
        (
            candidate
            for candidate in candidates
            if any((candidate / table).is_file() for table in DEFAULT_TASK_BY_TABLE)
        ),
        None,
    )


def read_cases(directory: Path) -> list[Case]:
    """Read the cases. Each case id is the video name that the official evaluator expects."""
    parser = _IWorldRowParser(directory.absolute(), find_metadata_directory(directory) or directory)
    cases = []
    for table, default_task in DEFAULT_TASK_BY_TABLE.items():
        path = parser.sandbox.check_path(parser.metadata_directory / table)
        for line_number, row in read_table(path, FRAME_COLUMNS) if path.is_file() else []:
            try:
                cases.append(parser.parse_case(row, default_task))
            except InputError as error:
                raise InputError(f"{path}, line {line_number}: {error}") from None
    return cases


class _IWorldRowParser:
    def __init__(self, directory: Path, metadata_directory: Path) -> None:
        self.metadata_directory, self._id_counts = metadata_directory, Counter[str]()
        self._roots = [
            directory,
            metadata_directory,
            *(Path(root) for root in [os.environ.get(CHECKOUT_VARIABLE)] if root),
        ]
        if metadata_directory.parts[-2:] == ("dataset", "all_pack"):
            self._roots.append(metadata_directory.parents[1])
        self.sandbox, self._camera_sandbox = PathSandbox(directory), PathSandbox(*self._roots)
        # Thousands of rows share 89 control files, and each first frame has several rows.
        self._get_control_fields = cache(self._read_control_fields)
        self._resolve_image = cache(partial(self.sandbox.resolve_file, metadata_directory))

    def parse_case(self, row: MetadataRow, default_task: str) -> Case:
        frame = _require_cell(row, FRAME_COLUMNS)
        task = "".join(filter(str.isalpha, _get_cell(row, "task", "task_type") or default_task)).lower()
        if task not in TASK_NAMES:
            raise InputError(f"the task is {task!r}; expected Diff, Mem or CameraFollowing")
        if task == "camerafollowing":
            name = _require_cell(row, SOURCE_CAMERA_COLUMNS)
            fields = cameras.read_camera_following_fields(
                self._find_camera_file(name, "source_camera_txt"), _get_camera_stem(name)
            )
            case_id = self._make_unique_id(_get_camera_stem(name), "")
        else:
            name = _get_cell(row, *CONTROL_COLUMNS) or _format_control_name(row, task)
            fields = self._get_control_fields(name)
            case_id = self._make_unique_id(
                _get_cell(row, "sample_id") or parse_relative_path(frame).stem, f"_{_get_camera_stem(name)}"
            )
        prompt, labels = _get_cell(row, "prompt") or DEFAULT_PROMPT, tuple(filter(None, [_get_cell(row, "dataset")]))
        return Case(id=case_id, image=str(self._resolve_image(frame)), prompt=prompt, labels=labels, **fields)

    def _read_control_fields(self, name: str) -> dict[str, Any]:
        return cameras.read_control_fields(self._find_camera_file(name, "inference_txt"), _get_camera_stem(name))

    def _find_camera_file(self, name: str, kind: str) -> Path | None:
        """Search by the base name of `name` only, so that a table cannot reference a file outside the search roots."""
        subdirectories = (f"camera_trajectories/{kind}", kind, ".")
        files = (
            resolve_spelling(root / subdirectory / f"{_get_camera_stem(name)}.txt")
            for root in self._roots
            for subdirectory in subdirectories
        )
        return next((self._camera_sandbox.check_path(file) for file in files if file.is_file()), None)

    def _make_unique_id(self, sample_id: str, suffix: str) -> str:
        """Join `sample_id` and `suffix`, inserting "-2", "-3", ... for repeats, since sample ids may not be unique."""
        sample_id = sample_id.replace("/", "-").replace("\\", "-")
        self._id_counts[key := (sample_id + suffix).casefold()] += 1
        return (
            sample_id + suffix
            if self._id_counts[key] == 1
            else self._make_unique_id(f"{sample_id}-{self._id_counts[key]}", suffix)
        )


def _format_control_name(row: MetadataRow, task: str) -> str:
    if task == "mem":
        return f"memory_{_parse_integer_cell(row, 'memory_id')}"
    return "camera_{}_{}_{}".format(
        *(_parse_integer_cell(row, column) for column in ("level", "translation", "rotation"))
    )


def _parse_integer_cell(row: MetadataRow, column: str) -> str:
    """Return a non-negative integer cell as text. Accept "1.0", "1,00" and "1.00E+00" from pandas or spreadsheets."""
    text = _require_cell(row, (CONTROL_COLUMNS[0], column))
    if not is_number(number := text.replace(",", ".")) or float(number) < 0 or not float(number).is_integer():
        raise InputError(f"{column} is {text!r}; expected a non-negative integer")
    return str(int(float(number)))


def _get_camera_stem(name: str) -> str:
    base_name = PureWindowsPath(name).name
    return base_name[:-4] if base_name.lower().endswith(".txt") else base_name


def _get_cell(row: MetadataRow, *columns: str) -> str:
    """Return the first non-empty cell among `columns`, or ""."""
    return next(filter(None, map(row.get, columns)), "")


def _require_cell(row: MetadataRow, columns: tuple[str, ...]) -> str:
    if text := _get_cell(row, *columns):
        return text
    raise InputError(f"{' or '.join(columns)} is required; the row has {', '.join(name for name in row if row[name])}")
