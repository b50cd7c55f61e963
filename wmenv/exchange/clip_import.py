"""Import of clips that belong to no suite as a stored run. Each clip becomes a case that is named after its file."""

from collections.abc import Sequence
from pathlib import Path

from wmenv.api.clip_preparation import prepare_clip
from wmenv.api.path_scoring import ScoringInput, resolve_reference
from wmenv.cases import Case
from wmenv.episodes import RECORD_FILENAME, VIDEO, Failure
from wmenv.errors import InputError, VideoError
from wmenv.evaluators.protocols import Scoring
from wmenv.exchange.video_import import import_videos
from wmenv.exchange.video_matching import Submission
from wmenv.io.paths import normalize_name
from wmenv.runs.episode_store import format_episode_name, get_model_directory
from wmenv.video import open_video
from wmenv.video.frames import check_frame_count
from wmenv.video.transforms import count_leading_blank_frames

SUITE_NAME = "clips"


def select_new_clips(inputs: Sequence[ScoringInput], output_directory: Path) -> list[ScoringInput]:
    """Drop the episodes of the run at `output_directory`, which a search of its parent directory also finds."""
    run_directory = output_directory.resolve()
    clips = [
        item
        for item in inputs
        if not (item.video.with_name(RECORD_FILENAME).is_file() and run_directory in item.video.resolve().parents)
    ]
    if not clips or any(item.is_stored for item in clips):
        raise InputError("--out does not apply to the episodes of a stored run, which keeps its own results")
    return clips


def import_clips(
    clips: Sequence[ScoringInput], output_directory: Path, model: str | None, scoring: Scoring
) -> list[ScoringInput]:
    """Store `clips` with their commands, and return the stored episodes. `model` defaults to each directory's name."""
    clips_by_directory: dict[str, tuple[Path, str, ScoringInput]] = {}
    for clip in clips:
        model_name = model or clip.model or clip.video.absolute().parent.resolve().name or SUITE_NAME
        directory = get_model_directory(output_directory, model_name, None) / format_episode_name(clip.name)
        *_, other = clips_by_directory.setdefault(normalize_name(str(directory)), (directory, model_name, clip))
        if other is not clip:
            raise InputError(f"{other.video} and {clip.video} would both be the episode {directory}; rename one")
    entries = clips_by_directory.values()
    import_videos([_make_submission(clip, name, scoring) for _, name, clip in entries], output_directory, SUITE_NAME)
    return [
        ScoringInput(directory / VIDEO, clip.name, clip.command, name, is_stored=True)
        for directory, name, clip in entries
    ]


def _make_submission(clip: ScoringInput, model: str, scoring: Scoring) -> Submission:
    """Prepare `clip` as scoring does, so that the stored episode needs no options to get the same result."""
    submission = Submission(model, _make_case(clip), clip.video, options=clip.options)
    try:
        source = open_video(clip.video)
        video, command = prepare_clip(source, clip.command, scoring, resolve_reference(clip))
        frame_count = 0
        for frame_count, _ in enumerate(video, 1):  # decoding errors and panels are detected during iteration
            check_frame_count(frame_count)
        applied = command.fit_program(frame_count) if command.timing == "shares" else command.program
        is_modified = clip.video.is_dir() or clip.options.crop or count_leading_blank_frames(source)
    except InputError as error:
        return submission._replace(
            failure=Failure("failed" if isinstance(error, VideoError) else "unscored", str(error))
        )
    return submission._replace(applied=applied, modified_frames=video if is_modified else None, is_validated=True)


def _make_case(clip: ScoringInput) -> Case:
    command, reference = clip.command, resolve_reference(clip).reference
    if reference and (reference.is_dir() or clip.options.crop):
        raise InputError(f"--out stores a reference video unchanged, so it must be a file, without --crop: {reference}")
    try:
        return Case(
            id=clip.name,
            scene=f"clip:{clip.name}",  # there is no start image; clips with equal names count as one case
            program=command.program,
            task="prediction" if reference and command.task == "quality" else command.task,
            group=command.group,
            subject=command.subject,
            terrain=command.terrain,
            reference=None
            if command.poses is None
            else tuple(map(tuple, command.poses[:, :3].reshape(-1, 12).tolist())),
            has_translation_units=command.has_translation_units,
            reference_video=reference and str(reference.resolve()),
        )
    except ValueError as error:
        raise InputError(str(error)) from None
