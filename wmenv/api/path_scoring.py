"""Discovery and scoring of the videos and stored episodes under the paths passed to a command."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from wmenv.api.clip_preparation import DEFAULT_OPTIONS, ClipOptions, prepare_clip
from wmenv.api.reference_videos import find_reference
from wmenv.api.video_scoring import infer_command_from_path, load_external_poses, validate_subject
from wmenv.camera_files.search import find_directory_poses, find_poses_by_name
from wmenv.episodes import ANSWERS_DIRECTORY, RECORD_FILENAME, VIDEO, read_episode
from wmenv.errors import InputError, VideoError
from wmenv.evaluators.assess import make_empty_result, score_video
from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import ExternalPoses
from wmenv.evaluators.protocols import Scoring
from wmenv.io.paths import resolve_spelling, walk_directories
from wmenv.overlay.marker import is_overlay_video
from wmenv.results import Result
from wmenv.runs.episode_store import MEDIA_DIRECTORY, METADATA_DIRECTORY
from wmenv.runs.result_cache import RESULTS_DIRECTORY, get_or_compute_result
from wmenv.video import VIDEO_SUFFIXES, open_video
from wmenv.video.animations import ANIMATION_SUFFIXES
from wmenv.video.discovery import (
    AUXILIARY_DIRECTORY_PATTERN,
    DEPTH_DIRECTORY_PATTERN,
    MIN_SEQUENCE_FRAMES,
    classify_files,
    has_similar_neighbors,
)
from wmenv.video.masks import MASK_SUFFIXES, is_single_mask_sequence
from wmenv.video.transforms import crop_video

PREVIEW_SUFFIXES = ANIMATION_SUFFIXES | {".gif", ".apng"}


@dataclass(frozen=True)
class ScoringInput:
    video: Path
    name: str
    """The path relative to the input directory, without the suffix."""
    command: Command
    model: str | None = None
    is_stored: bool = False
    """Whether the video belongs to a stored episode, whose record supplies the command and the model."""
    options: ClipOptions = DEFAULT_OPTIONS


def find_scoring_inputs(
    paths: Iterable[Path], command: Command | None, options: ClipOptions = DEFAULT_OPTIONS
) -> list[ScoringInput]:
    """Find every video at or under `paths`. If `command` is None, it comes from each episode record or file name."""
    inputs = [item for path in paths for item in _iter_scoring_inputs(path, command, options)]
    if (options.crop or options.reference) and any(item.is_stored for item in inputs):
        raise InputError(
            f"{'--crop' if options.crop else '--reference'} does not apply to the episodes of a stored run"
        )
    return list({item.video.absolute(): item for item in inputs}.values())


def find_videos(path: Path) -> list[Path]:
    """List the videos, animations and frame directories under `path`, and the video path of every stored episode.

    Hidden files, such as macOS's "._clip.mp4", depth maps and overlays are skipped.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or directory")
    if not path.is_dir():
        return [path]
    videos, frames_by_directory, has_depth_maps = set(), {}, False
    for parent, names in walk_directories(path, skip=_is_internal_directory):
        if RECORD_FILENAME in names:
            videos.add(parent / VIDEO)
            continue
        media = classify_files(parent / name for name in names)
        has_depth_maps = has_depth_maps or bool(media.depth_series)
        if parent == path or not DEPTH_DIRECTORY_PATTERN.fullmatch(parent.name):
            videos.update(video for video in media.videos if not is_overlay_video(video))
        video_stems = {video.stem for video in media.videos}  # an image with such a name is a thumbnail
        frames = [image for series in media.image_series for image in series if image.stem not in video_stems]
        if len(frames) > 1 and (parent == path or not AUXILIARY_DIRECTORY_PATTERN.fullmatch(parent.name)):
            frames_by_directory[parent] = frames
    if not videos and not frames_by_directory:
        contents = "only depth maps" if has_depth_maps else f"no videos ({', '.join(sorted(VIDEO_SUFFIXES))})"
        raise InputError(f"{path}: the directory has {contents} and no episodes")
    return sorted(_select_clips(videos, frames_by_directory), key=lambda video: video.parts)


def _select_clips(videos: set[Path], frames_by_directory: dict[Path, list[Path]]) -> set[Path]:
    """Return one file or directory per clip. Of NAME.mp4, NAME/ and NAME.gif, the first that exists is the clip."""
    animations = {video for video in videos if video.suffix.lower() in PREVIEW_SUFFIXES}
    encoded_clips = {video.with_suffix("") for video in videos - animations}
    directories = {
        directory
        for directory, frames in frames_by_directory.items()
        if directory not in encoded_clips
        # Beside video files, a directory of images is more often their first frames.
        and (not encoded_clips or (len(frames) >= MIN_SEQUENCE_FRAMES and has_similar_neighbors(frames)))
    }
    previews = {
        animation
        for animation in animations
        if animation.with_suffix("") in encoded_clips
        or animation.with_suffix("") in directories
        or (animation.parent in directories and animation.stem.lower() in ("preview", animation.parent.name.lower()))
    }
    return videos - previews | directories


def validate_subjects(inputs: list[ScoringInput], has_masks: bool) -> None:
    """Raise InputError if there are masks but no subject, or if a single video's subject is outside its first frame."""
    if has_masks and not any(item.is_stored or item.command.subject for item in inputs):
        raise InputError("--masks needs --program, or cases that have a subject")
    if not has_masks and len(inputs) == 1 and (subject := inputs[0].command.subject):
        video, crop = open_video(inputs[0].video), inputs[0].options.crop
        validate_subject(subject, crop_video(video, crop) if crop else video)


def is_single_trajectory(poses: Path) -> bool:
    """Return whether `poses` is the trajectory of one video, as opposed to a directory of them for several videos."""
    return poses.is_file() or find_directory_poses(poses) is not None


def score_input(scoring_input: ScoringInput, scoring: Scoring, poses: Path | None = None) -> Result:
    """Score one input. `poses` is an external estimator's file, or a directory of files named after the inputs."""
    if scoring_input.is_stored and poses is None and scoring.masks is None:
        return get_or_compute_result(scoring_input.video.parent, scoring)
    episode = read_episode(scoring_input.video.parent) if scoring_input.is_stored else None
    command = Command.from_episode(episode) if episode else scoring_input.command
    try:
        external_poses = None if poses is None or (episode and episode.failure) else _load_poses(scoring_input, poses)
        if scoring.masks and command.subject and not (episode and episode.failure):
            scoring = scoring.with_tracker(None, _find_masks(scoring_input, scoring.masks))
        if not episode:
            options = resolve_reference(scoring_input)
            video, command = prepare_clip(open_video(scoring_input.video), command, scoring, options)
            result = score_video(video, command, scoring, external_poses)
    except InputError as error:
        result = make_empty_result(
            command, scoring, "failed" if isinstance(error, VideoError) else "unscored", str(error)
        )
    else:
        if episode:
            return get_or_compute_result(scoring_input.video.parent, scoring, external_poses)
    return replace(
        result,
        model=episode.model if episode else scoring_input.model,
        case=episode.case.id if episode else scoring_input.name,
    )


def resolve_reference(scoring_input: ScoringInput) -> ClipOptions:
    if (options := scoring_input.options).reference is None:
        return options
    return dataclasses.replace(options, reference=find_reference(options.reference, scoring_input.name))


def _is_internal_directory(directory: Path) -> bool:
    return directory.name in (METADATA_DIRECTORY, MEDIA_DIRECTORY) or (
        directory.name in (RESULTS_DIRECTORY, ANSWERS_DIRECTORY) and directory.with_name(RECORD_FILENAME).is_file()
    )


def _iter_scoring_inputs(path: Path, command: Command | None, options: ClipOptions) -> Iterator[ScoringInput]:
    root = path if path.is_dir() else path.parent
    root_name = root.resolve().name
    for video in find_videos(path):
        is_stored = command is None and video.name == VIDEO and video.with_name(RECORD_FILENAME).is_file()
        source_path = video.parent if is_stored else video if video.is_dir() else video.with_suffix("")
        name = "/".join(source_path.parts[len(root.parts) :]) or root_name
        if is_stored:
            yield ScoringInput(video, name, Command(), is_stored=True, options=options)
        else:
            yield ScoringInput(
                video,
                name,
                command or infer_command_from_path(video),
                None if video == path else root_name,
                options=options,
            )


def find_input_poses(scoring_input: ScoringInput, poses: Path) -> Path:
    """Return the trajectory of `scoring_input` at or under `poses`."""
    if (
        found := poses
        if poses.is_file()
        else find_poses_by_name(poses, scoring_input.name) or find_directory_poses(poses)
    ):
        return found
    raise InputError(f"{poses} has no {scoring_input.name}.npz, and no other pose file or directory of that name")


def _load_poses(scoring_input: ScoringInput, poses: Path) -> ExternalPoses:
    return load_external_poses(find_input_poses(scoring_input, poses), scoring_input.options.poses_convention)


def _find_masks(scoring_input: ScoringInput, masks: Path) -> Path:
    if is_single_mask_sequence(masks):
        return masks
    for path in (resolve_spelling(masks / f"{scoring_input.name}{suffix}") for suffix in MASK_SUFFIXES):
        if path.exists() and path.resolve() != scoring_input.video.resolve():
            return path
    raise InputError(f"{masks} has no {scoring_input.name}.npz, and no directory or video of that name")
