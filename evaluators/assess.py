"""Entry points that score a video or an episode."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from wmenv.episodes import ANSWERS_DIRECTORY, VIDEO, Episode, find_start_image, read_episode, read_ground_truth
from wmenv.errors import InputError, VideoError
from wmenv.evaluators.commands import Command, get_too_short_reason
from wmenv.evaluators.evidence import Evidence, ExternalPoses
from wmenv.evaluators.explanations import make_sentence
from wmenv.evaluators.judges import OracleJudge, wrap_with_cache
from wmenv.evaluators.perception.extraction import extract_features
from wmenv.evaluators.perception.reference_comparison import ReferenceComparison
from wmenv.evaluators.perception.track_extractor import TrackExtractor
from wmenv.evaluators.protocols import Scoring
from wmenv.evaluators.scorer import score_evidence, select_extractors
from wmenv.evaluators.trackers import make_track_extractor
from wmenv.results import Result, Status
from wmenv.video import Video, open_video
from wmenv.video.transforms import fill_leading_blank_frames

AMBIGUOUS_COMMAND_REASON = (
    "the case's camera file does not contain 3x4 poses, so the command of an imported video is unknown; "
    "only --protocol iworld scores it"
)


def score_video(
    video: Video, command: Command, scoring: Scoring, external_poses: ExternalPoses | None = None
) -> Result:
    """Score `video` against `command`. Raises VideoError if decoding fails or the frame count does not fit."""
    if _is_command_ambiguous(command, scoring):
        return make_empty_result(command, scoring, "unscored", AMBIGUOUS_COMMAND_REASON)
    extractors = select_extractors(command, scoring)
    if external_poses is not None and not scoring.protocol.gated:  # iworld uses external poses unchanged
        extractors = [extractor for extractor in extractors if extractor is not TrackExtractor]
    subject = command.subject if scoring.protocol.gated else None
    factories: dict[type, Callable] = {
        extractor: partial(extractor, video, command.reference)
        for extractor in extractors
        if issubclass(extractor, ReferenceComparison)
    }
    factories[TrackExtractor] = partial(make_track_extractor, subject, scoring.tracker, scoring.masks)
    features = extract_features(video, extractors, factories)
    if features.fps and (
        reason := get_too_short_reason(command.task, command.program, (features.frames - 1) / features.fps)
    ):
        return make_empty_result(command, scoring, "unsupported", reason)
    return score_evidence(Evidence(features, command, external_poses), scoring)


def assess_episode(
    episode: Episode,
    video: Path | bytes | None,
    scoring: Scoring,
    external_poses: ExternalPoses | None = None,
    truth: Mapping[str, np.ndarray] | None = None,
    start_image: str | None = None,
) -> Result:
    """Score an episode against its applied actions. `truth` is ground truth, used only by the oracle judge."""
    command = Command.from_episode(episode, start_image)
    if isinstance(scoring.judge, OracleJudge) or (scoring.judge is None and episode.simulated):
        scoring = dataclasses.replace(scoring, judge=OracleJudge(truth or {}, episode.case))
    if episode.failure is not None:
        result = make_empty_result(command, scoring, episode.failure.status, episode.failure.reason)
    else:
        result = try_score_video(video, command, scoring, external_poses)
    return replace(result, model=episode.model, case=episode.case.id, agent=episode.agent, seed=episode.seed)


def score_stored_episode(
    episode_directory: Path, scoring: Scoring, external_poses: ExternalPoses | None = None
) -> Result:
    """Score the episode in `episode_directory`, and cache the judge's answers there."""
    episode = read_episode(episode_directory)
    if scoring.judge:
        scoring = dataclasses.replace(
            scoring, judge=wrap_with_cache(scoring.judge, episode_directory / ANSWERS_DIRECTORY)
        )
    ground_truth = read_ground_truth(episode_directory) if episode.case.checklist else {}
    return assess_episode(
        episode, episode_directory / VIDEO, scoring, external_poses, ground_truth, find_start_image(episode_directory)
    )


def try_score_video(
    video: Path | bytes | None, command: Command, scoring: Scoring, external_poses: ExternalPoses | None
) -> Result:
    """Score a video; a VideoError gives a "failed" result, and an InputError an "unscored" one."""
    try:
        frames = open_video(video)
        if command.timing != "exact" and scoring.protocol.gated and command.task != "prediction":  # an imported video
            frames = fill_leading_blank_frames(frames)
        return score_video(frames, command, scoring, external_poses)
    except VideoError as error:
        return make_empty_result(command, scoring, "failed", str(error))
    except InputError as error:  # the subject's box or masks do not match the video, or a custom metric failed
        return make_empty_result(command, scoring, "unscored", str(error))


def make_empty_result(command: Command, scoring: Scoring, status: Status, reason: str) -> Result:
    """Return a result with null metrics, for an episode whose video cannot be scored."""
    if _is_command_ambiguous(command, scoring):
        status, reason = "unscored", AMBIGUOUS_COMMAND_REASON
    score = None if status == "unscored" else 0.0
    return Result(
        task=scoring.get_task(command).name,
        group=command.group,
        status=status,
        score=score,
        task_score=score,
        explanation=make_sentence(reason),
        metrics=dict.fromkeys(scoring.metrics),
        notes={"status": reason},
        protocol=scoring.version,
    )


def _is_command_ambiguous(command: Command, scoring: Scoring) -> bool:
    """Return whether the model may have received a malformed camera file instead of the repaired program."""
    return command.raw_reference is not None and command.timing != "exact" and scoring.protocol.gated
