"""Reads the inputs of AlayaLab/WorldMark as a suite, and parses the paths of videos generated for it."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wmenv.cases import Case, infer_task
from wmenv.errors import InputError
from wmenv.geometry import Intrinsics
from wmenv.io.arrays import read_arrays
from wmenv.io.images import read_image_size
from wmenv.io.paths import PathSandbox
from wmenv.io.text import read_text
from wmenv.programs import Program

INPUTS_DIRECTORY, PROTOCOL_FILENAME = "arena_inputs", "action_protocol.txt"
DOMAINS, VIEWS = ("real", "style"), ("first", "third")
STEPS_PER_KEY = 320  # 20 s at 16 frames per second
# The key sequences of action ids 1 to 15, for videos that are scored without the checkout.
KEY_SEQUENCES = "W S A D R WS LR AD WR SL WSW LRL WRW ADA WRS".split()  # noqa: SIM905
VIDEO_STEM_PATTERN = re.compile("[0-9]{3}_([0-9]{3})")

_PROTOCOL_LINE_PATTERN = re.compile(r"^\s*([0-9]{1,3}):\s*([WSADLR]+)\b", re.MULTILINE)
_DOMAIN, _VIEW = f"(?P<domain>{'|'.join(DOMAINS)})", f"(?P<view>{'|'.join(VIEWS)})"
_DIRECTORY_PATTERNS = (
    re.compile(f"/{_DOMAIN}/{_VIEW}/(?P<model>[^/]+)$"),
    re.compile(f"/(?P<model>[^/]+)_{_VIEW}_{_DOMAIN}$"),
)


class VideoLocation(NamedTuple):
    model: str
    split: str
    """The domain and the view, such as "real_first". It prefixes the ids of the split's cases."""


def find_inputs_directory(directory: Path) -> Path | None:
    """Return the inputs directory, if `directory` is that or a checkout that contains it."""
    return next(
        (path for path in (directory / INPUTS_DIRECTORY, directory) if (path / PROTOCOL_FILENAME).is_file()), None
    )


def read_cases(inputs_directory: Path) -> list[Case]:
    """Return the cases of each split that is present. An id is the split and the video stem: "real_first_016_014"."""
    sandbox = PathSandbox(inputs_directory)
    protocol = read_text(sandbox.resolve_file(inputs_directory, PROTOCOL_FILENAME))
    programs = {int(number): _build_program(keys) for number, keys in _PROTOCOL_LINE_PATTERN.findall(protocol)}
    return [
        case
        for domain, view in product(DOMAINS, VIEWS)
        if (inputs_directory / f"{view}_view" / domain).is_dir()
        for case in _iter_split_cases(inputs_directory / f"{view}_view", domain, view, programs, sandbox)
    ]


def parse_video_location(video: Path) -> VideoLocation | None:
    """Parse DOMAIN/VIEW/MODEL/016_014.mp4 or MODEL_VIEW_DOMAIN/016_014.mp4; return None for any other path."""
    for pattern in _DIRECTORY_PATTERNS if VIDEO_STEM_PATTERN.fullmatch(video.stem) else ():
        if match := pattern.search(video.absolute().parent.as_posix()):
            return VideoLocation(match["model"], f"{match['domain']}_{match['view']}")
    return None


def infer_program(video: Path) -> Program | None:
    """Return the program of a video in one of WorldMark's layouts. Its stem alone is too common to identify it."""
    if parse_video_location(video) and 1 <= (action_id := int(video.stem[-3:])) <= len(KEY_SEQUENCES):
        return _build_program(KEY_SEQUENCES[action_id - 1])
    return None


def get_split(case_id: str) -> str:
    return case_id.rsplit("_", 2)[0]


def _build_program(keys: str) -> Program:
    return Program.parse(" ".join(f"{ {'L': '←', 'R': '→'}.get(key, key) }:{STEPS_PER_KEY}" for key in keys))


def _iter_split_cases(
    directory: Path, domain: str, view: str, programs: dict[int, Program], sandbox: PathSandbox
) -> Iterator[Case]:
    action_file, prompt_file = (
        sandbox.resolve_file(directory, name) for name in (f"{domain}_action.txt", f"prompt_{domain}.txt")
    )
    rows, prompts = (read_text(file).rstrip().split("\n") for file in (action_file, prompt_file))
    if len(rows) != len(prompts):
        raise InputError(f"{prompt_file} has {len(prompts)} lines, but {action_file.name} has {len(rows)}")
    for index, (row, prompt) in enumerate(zip(rows, prompts, strict=True)):
        image = sandbox.resolve_file(directory, f"{domain}/{index:03}.jpg")
        intrinsics_file = sandbox.resolve_file(directory, f"{domain}_intrinsics/{index:03}_intrinsics.npy")
        intrinsics = _read_intrinsics(intrinsics_file, *read_image_size(image))
        for word in row.replace(",", " ").split():
            if not re.fullmatch("[0-9]{1,3}", word) or int(word) not in programs:
                raise InputError(f"{action_file}, line {index + 1}: {word!r:.40} is not an id in {PROTOCOL_FILENAME}")
            yield Case(
                id=f"{domain}_{view}_{index:03}_{int(word):03}",
                image=str(image.absolute()),
                program=programs[int(word)],
                task=infer_task(programs[int(word)]),
                prompt=prompt.strip(),
                intrinsics=intrinsics,
                labels=(domain, view),
            )


def _read_intrinsics(path: Path, width: int, height: int) -> Intrinsics:
    values = read_arrays(path).get("", np.empty(0))
    if values.shape != (4,) or not (np.isfinite(values) & (values > 0)).all():
        raise InputError(f"{path}: expected 4 positive numbers: fx, fy, cx and cy in pixels")
    # WorldMark puts integer coordinates at pixel centers.
    return Intrinsics(*((values + np.array([0, 0, 0.5, 0.5])) / [width, height, width, height]).tolist())
