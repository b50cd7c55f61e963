"""Finds a table's position and quaternion columns by their names, such as qw, pos_x or "q_RS_w []"."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from wmenv.errors import InputError
from wmenv.io.text import DELIMITERS, read_text

MAX_HEADER_LINES = 10
POSE_COLUMN_COUNT = 7
UNIT_PATTERN = re.compile(r"\[[^\[\],]*\]|\([^(),]*\)")
POSITION_PREFIX_PATTERN = re.compile(r"^$|^[tp](?![a-z])|pos(?!e)|trans|loc")
TIME_NAMES = ("t", "time", "timestamp")


class PoseColumns(NamedTuple):
    position: list[int]
    quaternion: list[int]
    """In the order xyzw."""
    time: int | None


def find_pose_columns(path: Path, column_count: int) -> PoseColumns | None:
    """Return None unless one of the first lines names the four components of a quaternion."""
    for line in read_text(path).split("\n", MAX_HEADER_LINES)[:MAX_HEADER_LINES]:
        for names in sorted(_split_header(line), key=lambda names: len(names) != column_count):
            groups = _group_by_prefix(names)
            quaternion = next((group for group in groups.values() if len(group) == 4), None)
            if quaternion is None:
                continue
            if position := _select_position(groups):
                indices = [*(position[axis] for axis in "xyz"), *(quaternion[axis] for axis in "xyzw")]
                if columns := _align_to_table(names, indices, column_count):
                    return columns
            elif len(names) == column_count and quaternion["w"] != column_count - 1:
                raise InputError(
                    f"{path}: the header does not identify the position; name the columns tx, ty, tz, qx, qy, qz and qw"
                )
    return None


def _split_header(line: str) -> list[list[str]]:
    """Return the lowercase column names without units, for each possible delimiter."""
    line = UNIT_PATTERN.sub("", line.lower())
    delimited = [
        [name.strip("#%\"' ") for name in text.split(delimiter)]
        for delimiter in DELIMITERS
        for text in (line, line.rstrip(f"{delimiter} "))
    ]
    return [*delimited, re.findall(r"[a-z][\w.]*", line)]


def _group_by_prefix(names: list[str]) -> dict[str, dict[str, int]]:
    """Return the column index by prefix and axis, for each prefix that occurs with x, y and z."""
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for index, name in enumerate(names):
        if name.endswith(tuple("xyzw")):
            groups[name[:-1]].setdefault(name[-1], index)
    return {prefix: group for prefix, group in groups.items() if group.keys() >= set("xyz")}


def _select_position(groups: dict[str, dict[str, int]]) -> dict[str, int] | None:
    vectors = {prefix: group for prefix, group in groups.items() if len(group) == 3}
    return next(
        (group for prefix, group in vectors.items() if len(vectors) == 1 or POSITION_PREFIX_PATTERN.search(prefix)),
        None,
    )


def _align_to_table(names: list[str], indices: list[int], column_count: int) -> PoseColumns | None:
    """Convert the `indices` of the position and the quaternion in `names` to those in the table."""
    if len(names) == column_count:
        time_index = next((index for index, name in enumerate(names) if name in TIME_NAMES), None)
        return PoseColumns(indices[:3], indices[3:], time_index)
    # A comment has other words too. Seven adjacent names still give the order of the last seven columns.
    if column_count - POSE_COLUMN_COUNT not in (0, 1) or max(indices) - min(indices) >= POSE_COLUMN_COUNT:
        return None
    shifted = [index - max(indices) + column_count - 1 for index in indices]
    return PoseColumns(shifted[:3], shifted[3:], 0 if column_count > POSE_COLUMN_COUNT else None)
