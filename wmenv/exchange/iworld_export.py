"""Export of a run in the layout of iWorld-Bench's official evaluator: its video names and its CSV reports."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from wmenv.actions import get_action_ids
from wmenv.episodes import VIDEO, Episode, read_episode
from wmenv.evaluators.commands import Command
from wmenv.evaluators.iworld.trajectory_metrics import AXIS_FLIP, get_camera_file_matrices
from wmenv.exchange.suite_export import to_video_stem
from wmenv.io.text import write_table
from wmenv.programs import MEMORY_PROGRAMS
from wmenv.results import Result
from wmenv.runs import episode_store
from wmenv.suites.iworld.filenames import parse_filename_command

TASK_DIRECTORY_NAMES = {"control": "Diff", "memory": "Mem", "camera": "CameraFollowing"}
VIDEO_DIRECTORY_NAME = "generated_videos"
PASS_THRESHOLD = 0.55
POSE_TAG = "MAX_WORKERS4"
# Maps each metric of the iworld protocol to its name and tag in the official reports.
REPORT_NAMES = {
    "brightness_consistency": ("Brightness", "L15"),
    "color_temperature": ("Hue", "L15"),
    "noise": ("Noise_BRISQUE", "BRISQUE"),
    "sharpness_retention": ("Clarity_Tenengrad", "K3_T0.5"),
    "memory_symmetry": ("Memory_MSE", "alpha0.1"),
    "image_quality": ("Imaging_Quality_MUSIQ", "vbench"),
    "motion_smoothness": ("Motion_Smoothness_AMT", "vbench"),
    "trajectory_accuracy": ("Trajectory_Acc", POSE_TAG),
    "trajectory_tolerance": ("Trajectory_NPZ_Sim", POSE_TAG),
    "trajectory_alignment": ("Trajectory_Diff", POSE_TAG),
}
THRESHOLDED_METRICS = ("trajectory_accuracy", "trajectory_tolerance")
EXCLUDED_METRICS_BY_TASK = {
    "control": ("memory_symmetry", "trajectory_alignment"),
    "memory": THRESHOLDED_METRICS,
    "camera": ("memory_symmetry", "trajectory_alignment"),
}


class IWorldExportEntry(NamedTuple):
    episode_directory: Path

    export_subdirectory: Path
    """The directory for the episode's model, seed and task, relative to the export root."""
    stem: str


def collect_export_entries(episode_directories: Iterable[Path]) -> tuple[list[IWorldExportEntry], dict[Path, str]]:
    """Return the exportable episodes, and the reason for skipping each other episode directory."""
    entries: dict[str, IWorldExportEntry] = {}
    skip_reasons = {}
    for directory in episode_directories:
        episode = read_episode(directory)
        if not episode_store.read_metadata_if_complete(directory):
            skip_reasons[directory] = "no video"
        elif (stem := _to_official_stem(episode)) is None:
            skip_reasons[directory] = "the command has no iWorld-Bench video name"
        else:
            model_directory, name = os.path.split(os.path.abspath(directory))  # noqa: PTH100  Path.absolute keeps ".."
            seed_suffix = "".join(name.partition("@")[1:])
            subdirectory = Path(Path(model_directory).name + seed_suffix, TASK_DIRECTORY_NAMES[episode.task])
            entry = IWorldExportEntry(directory, subdirectory, stem)
            if entries.setdefault(str(entry.export_subdirectory / stem).casefold(), entry) != entry:
                skip_reasons[directory] = "duplicate model and video name"
    return list(entries.values()), skip_reasons


def write_iworld_export(
    entries: Sequence[IWorldExportEntry], results: Iterable[Result], output_directory: Path
) -> bool:
    """Write the videos, reference trajectories and reports. Return whether every result was measured.

    `results` contains one result per entry, in order, scored under the iworld protocol.
    """
    results_by_directory: dict[Path, dict[str, Result]] = defaultdict(dict)
    for entry, result in zip(entries, results, strict=True):
        directory = output_directory / entry.export_subdirectory
        (directory / VIDEO_DIRECTORY_NAME).mkdir(parents=True, exist_ok=True)
        if result.status != "failed":  # an undecodable video may be a symlink to an arbitrary file
            shutil.copyfile(entry.episode_directory / VIDEO, directory / VIDEO_DIRECTORY_NAME / f"{entry.stem}.mp4")
        if result.task == "camera":
            _write_reference(
                directory / "source_reference_npz" / f"{entry.stem}.npz", read_episode(entry.episode_directory)
            )
        results_by_directory[directory][entry.stem] = replace(result, timeline=None, notes={})
    for directory, results_by_stem in results_by_directory.items():
        _write_reports(directory, results_by_stem)
    return all(
        result.is_measured for results_by_stem in results_by_directory.values() for result in results_by_stem.values()
    )


def _to_official_stem(episode: Episode) -> str | None:
    """Return the official video stem that encodes the episode's command, or None if the command has no encoding."""
    case, stem = episode.case, to_video_stem(episode.case.id.replace("/", "-"))
    if not episode.follows_case or not case.program or episode.task not in TASK_DIRECTORY_NAMES:
        return None
    filename_command = parse_filename_command(stem)
    if episode.task == "camera" or (filename_command and str(filename_command.program) == str(case.program)):
        return stem
    if episode.task == "memory":
        numbers = (number for number in range(1, 9) if str(MEMORY_PROGRAMS[number]) == str(case.program))
        return next((f"{stem}_memory_{number}" for number in numbers), None)
    (action, _), *other_segments = case.program.holds
    if other_segments or action.keys is None or max(ids := get_action_ids(action)) > 8:
        return None
    return "{}_camera_{}_{}_{}".format(stem, action.difficulty, *ids)


def _write_reference(path: Path, episode: Episode) -> None:
    """Write the reference trajectory as (frames, 3, 4) world-to-camera matrices, in the official axis convention."""
    rows = get_camera_file_matrices(Command.from_case(episode.case))
    rows[:, :, :3] *= AXIS_FLIP
    path.parent.mkdir(exist_ok=True)
    np.savez(path, data=rows)


def _write_reports(directory: Path, results: dict[str, Result]) -> None:
    fidelity = set()
    for metric, (name, tag) in REPORT_NAMES.items():
        values = {
            stem: value
            for stem, result in results.items()
            if (value := result.metrics.get(metric)) is not None and metric not in EXCLUDED_METRICS_BY_TASK[result.task]
        }
        if values:
            source = "vipe_output_pose" if tag == POSE_TAG else f"{directory.name}_{VIDEO_DIRECTORY_NAME}"
            for kind, (header, *rows) in _build_report_tables(metric, values).items():
                write_table(directory / "reports" / f"{kind}_{name}_{source}_{tag}.csv", header, rows, bom=False)
            fidelity |= {(name, results[stem].fidelity[metric]) for stem in values}
    write_table(directory / "reports" / "fidelity.csv", ["Metric", "Fidelity"], sorted(fidelity), bom=False)


def _build_report_tables(metric: str, values: dict[str, float]) -> dict[str, list[list]]:
    """Return the official tables for `metric` by report kind. The first row of each table is its header."""
    name, tag = REPORT_NAMES[metric]
    name_column, suffix = ("NPZ_Name", ".npz") if tag == POSE_TAG else ("Video_Name", ".mp4")
    rows = sorted([stem + suffix, round(value, 6)] for stem, value in values.items())
    if metric not in THRESHOLDED_METRICS:
        mean = round(fmean(values.values()), 6)
        return {"video": [[name_column, f"{name}_Score"], *rows], "summary": [[f"{name}_Avg_Score"], [mean]]}
    passed = {stem: int(value >= PASS_THRESHOLD) for stem, value in values.items()}
    flags_by_level = defaultdict(list)
    for stem, pass_flag in passed.items():
        if level := re.search(r"camera_(\d)_\d_\d$", stem, re.IGNORECASE):
            flags_by_level[int(level[1])].append(pass_flag)
    return {
        "video": [
            [name_column, f"{name}_Score", "Raw_Similarity"],
            *([file, passed[str(file).removesuffix(suffix)], value] for file, value in rows),
        ],
        "summary": [[f"{name}_Success_Rate"], [round(fmean(passed.values()), 6)]],
        "level_success_rate": [
            ["Level", "Success_Rate", "Total_Files", "Success_Files", "Failure_Files"],
            *(
                [level_number, round(fmean(flags), 6), len(flags), sum(flags), flags.count(0)]
                for level_number, flags in sorted(flags_by_level.items())
            ),
        ],
    }
