"""The overlay videos that the side-by-side player shows on request."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from wmenv.episodes import VIDEO, read_episode
from wmenv.evaluators.assess import try_score_video
from wmenv.evaluators.commands import Command
from wmenv.evaluators.protocols import Scoring
from wmenv.overlay.writer import capture_scored_video, write_overlay
from wmenv.report.records import CaseInfo, ResultRecord
from wmenv.results import Result


def select_overlay_records(
    records: Sequence[ResultRecord], first_case: CaseInfo | None, case_count: int | None
) -> list[ResultRecord]:
    """Select every measured episode of `case_count` cases: `first_case`, and then those of `records` in order."""
    measured = [record for record in records if record.has_video and record.result.is_measured]
    cases = dict.fromkeys(record.case_info for record in measured)
    selected_cases = set(sorted(cases, key=lambda case: case is not first_case)[:case_count])
    return [record for record in measured if record.case_info in selected_cases]


def write_episode_overlay(job: tuple[Path, Result, Path]) -> bool:
    """Write the overlay of (episode directory, stored result, output path). Return whether the video was measurable.

    Results do not store tracks or error maps, so they are recomputed with the default metrics, without a judge.
    """
    episode_directory, result, path = job
    command = Command.from_episode(read_episode(episode_directory))
    score = partial(try_score_video, episode_directory / VIDEO, command, external_poses=None)
    _, scored = capture_scored_video(score, Scoring.choose())
    if scored:
        write_overlay(scored._replace(result=result), path)
    return scored is not None
