"""Import of externally generated videos, such as a closed model's, as a stored run."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, starmap, zip_longest
from pathlib import Path

import numpy as np

from wmenv.episodes import DEFAULT_FPS, VIDEO, Episode, Failure, Recording, read_episode
from wmenv.errors import InputError, VideoError
from wmenv.exchange.video_matching import Submission
from wmenv.io.images import list_images
from wmenv.io.storage import compute_fingerprint, hash_file
from wmenv.programs import Program
from wmenv.runs import episode_store
from wmenv.runs.jobs import EpisodeJob, ModelAgentPair, store_episode
from wmenv.runs.manifest import CONFLICT_HINT, GenerationConfig
from wmenv.runs.runner import RunConfig, RunPlan, plan_run
from wmenv.suites.digests import compute_case_digests
from wmenv.video import encode_video, open_video
from wmenv.video.encoding import encode_lossless_video
from wmenv.video.panels import FrameSample, describe_panels
from wmenv.video.transforms import crop_video, fill_leading_blank_frames


def import_videos(submissions: Sequence[Submission], output_directory: Path, suite: str) -> RunPlan:
    """Copy `submissions` into the run at `output_directory`, so that the run does not depend on the source files.

    An episode that is already stored is left unchanged. Raises InputError if it contains a different video.
    """
    for submission in submissions:
        if not (submission.failure or submission.options.crop or submission.is_validated):
            _reject_panels(submission)
        model_directory = episode_store.get_model_directory(output_directory, submission.model, None)
        episode_directory = model_directory / episode_store.format_episode_name(submission.case.id)
        if (
            not submission.failure
            and episode_store.read_metadata_if_complete(episode_directory)
            and not _contains_video(episode_directory, submission)
        ):
            raise InputError(
                f"{episode_directory} already contains a different video from {submission.video}; {CONFLICT_HINT}"
            )
    combined_plan = RunPlan()
    for model in dict.fromkeys(submission.model for submission in submissions):
        submissions_by_id = {submission.case.id: submission for submission in submissions if submission.model == model}
        cases = [submission.case for submission in submissions_by_id.values()]
        pair = ModelAgentPair(
            model,
            {},
            "replay",
            GenerationConfig(model=model),
            episode_store.get_model_directory(output_directory, model, None),
        )
        model_plan = plan_run(
            RunConfig([model], cases, output_directory, suite=suite), [pair], compute_case_digests(cases)
        )
        new_directories = (_store_submission(job, submissions_by_id[job.case.id]) for job in model_plan.pending_jobs)
        combined_plan.stored.extend(
            [
                *model_plan.stored,
                *(
                    (directory, metadata)
                    for directory in new_directories
                    if (metadata := episode_store.read_metadata(directory))
                ),
            ]
        )
    return combined_plan


def _contains_video(episode_directory: Path, submission: Submission) -> bool:
    """Return whether the stored episode was imported from the video of `submission`."""
    episode = read_episode(episode_directory)
    if submission.applied and episode.case == submission.case and episode.applied != submission.applied:
        return False
    if original := episode.original:
        return original == _fingerprint_source(submission)
    if not _requires_encoding(submission):
        return hash_file(episode_directory / VIDEO) == hash_file(submission.video)
    # 0.1.0 stored no digest of a frame directory.
    stored, encoded = open_video(episode_directory / VIDEO), open_video(_read_video_bytes(submission))
    return all(starmap(np.array_equal, zip_longest(stored, encoded)))


def _requires_encoding(submission: Submission) -> bool:
    return submission.video.is_dir() or submission.options.crop is not None or submission.modified_frames is not None


def _fingerprint_source(submission: Submission) -> str | None:
    """Return a digest of the source files and the crop, or None if the episode stores the file unchanged."""
    if not _requires_encoding(submission):
        return None
    files = list_images(submission.video) if submission.video.is_dir() else [submission.video]
    return compute_fingerprint([*map(hash_file, files), *(submission.options.crop or ())])


def _read_video_bytes(submission: Submission) -> bytes:
    if not _requires_encoding(submission):
        return submission.video.read_bytes()
    if frames := submission.modified_frames:
        return encode_lossless_video(frames, frames.fps or DEFAULT_FPS)
    video, crop = open_video(submission.video), submission.options.crop
    return encode_video(crop_video(video, crop) if crop else video, video.fps or DEFAULT_FPS)


def _reject_panels(submission: Submission) -> None:
    """Raise InputError if the first frame has several panels. Stored episodes are not checked when they are scored."""
    with suppress(VideoError):  # stored as a failure
        for frame in islice(fill_leading_blank_frames(open_video(submission.video)), 1):
            if description := describe_panels([FrameSample.from_frame(frame)]):
                raise InputError(f"{submission.video}: {description}")


def _store_submission(job: EpisodeJob, submission: Submission) -> Path:
    failure, program = submission.failure, submission.case.program or Program(())
    try:
        content = None if failure else _read_video_bytes(submission)
    except VideoError as error:
        content, failure = None, Failure("failed", str(error))
    episode = Episode(
        model=submission.model,
        case=submission.case,
        seed=job.seed,
        asked=program,
        applied=submission.applied or program,
        imported=True,
        failure=failure,
        fingerprint=job.fingerprint,
        original=None if failure else _fingerprint_source(submission),
    )
    return store_episode(job, Recording(episode, content).to_files())
