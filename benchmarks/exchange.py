"""The closed-model workflow for 3 and 30 cases: suite export, video import and scoring, and official export.

Usage: python benchmarks/exchange.py
"""

import shutil
import tempfile
from pathlib import Path

from timing import measure_command
from timing_table import print_header, time_command

from wmenv.episodes import VIDEO
from wmenv.suites import load_suite


def time_round_trip(directory, samples, cases_per_group):
    """Time the workflow. Each case uses the first video of its task type, which costs the same to score."""
    cases, suite_options = load_suite("demo", cases_per_group), ("--suite", "demo", "--cases", cases_per_group)
    export_directory, run_directory = directory / "exported", directory / "run"
    time_command("wmenv export --suite", len(cases), "export", *suite_options, "--out", export_directory)
    for case in cases:
        shutil.copy(
            samples / "sim" / f"{case.ranking_column}-000" / VIDEO, export_directory / "videos" / f"{case.id}.mp4"
        )
    for name in ("wmenv score --suite --out, of 416x240 videos", "  again"):
        time_command(
            name,
            len(cases),
            "score",
            export_directory / "videos",
            *suite_options,
            "--model",
            "closed",
            "--out",
            run_directory,
        )
    time_command("wmenv export RUN", len(cases), "export", run_directory, "--out", directory / "official")


def main(directory):
    measure_command("run", "--model", "sim", "--suite", "demo", "--cases", 1, "--out", directory / "samples")
    print_header()
    for cases_per_group in (1, 10):
        time_round_trip(directory / str(cases_per_group), directory / "samples", cases_per_group)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
