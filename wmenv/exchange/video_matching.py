"""Matching of externally generated videos to a suite's cases by file name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from wmenv.api.clip_preparation import DEFAULT_OPTIONS, ClipOptions
from wmenv.api.path_scoring import ScoringInput, find_videos, score_input
from wmenv.cases import Case
from wmenv.episodes import Failure
from wmenv.errors import InputError
from wmenv.evaluators.assess import make_empty_result
from wmenv.evaluators.commands import Command
from wmenv.evaluators.protocols import Scoring
from wmenv.exchange.suite_export import to_video_stem
from wmenv.exchange.worldmark_matching import identify_case
from wmenv.io.paths import PathSandbox, normalize_name
from wmenv.programs import Program
from wmenv.results import Result
from wmenv.suites import worldmark
from wmenv.suites.worldcompass.dataset import list_expected_videos
from wmenv.video import Video

# Directories that group one model's videos by task. Any other directory of videos is named after a model.
TASK_DIRECTORY_NAMES = {"generated_videos", "videos", "diff", "mem", "camerafollowing", "camera_following"}


class Submission(NamedTuple):
    """One model's video for one case."""

    model: str
    case: Case
    video: Path
    failure: Failure | None = None
    """The reason that the video cannot be scored, if any."""
    options: ClipOptions = DEFAULT_OPTIONS
    applied: Program | None = None
    """The program to score the video against, if it differs from the case's."""
    modified_frames: Video | None = None
    """The frames to store losslessly instead of the file."""
    is_validated: bool = False
    """Whether all frames have been checked for panels."""

    def to_clip(self) -> ScoringInput:
        return ScoringInput(
            self.video, to_video_stem(self.case.id), Command.from_case(self.case), self.model, options=self.options
        )


class VideoMatchResult(NamedTuple):
    submissions: list[Submission]
    """Includes a failed submission for each case that is missing from a model's directory."""
    warnings: list[str]
    """One line per missing, extra or duplicate video."""


def match_videos(
    paths: Sequence[Path],
    cases: Sequence[Case],
    suite_cases: Sequence[Case],
    dataset_directory: Path | None,
    model: str | None = None,
) -> VideoMatchResult:
    """Match the videos under `paths` to `cases`, a subset of `suite_cases`.

    Args:
        dataset_directory: The suite's directory. In the WorldCompass layout it defines the expected path of each
            video, and is searched if `paths` is empty.
        model: The name of the model that generated all videos. If None, it is inferred from the directory names.
    """
    case_keys_by_name = {
        normalize_name(name): normalize_name(case.id)
        for case in suite_cases
        for name in (to_video_stem(case.id), case.id)
    }
    selected_cases = {normalize_name(case.id): case for case in cases}
    expected_videos = list_expected_videos(dataset_directory) if dataset_directory else []
    if not paths and not expected_videos:
        raise InputError("the suite has no video directories such as T4/videos/MODEL; pass the videos to score")
    if dataset_directory and not paths:  # the untrusted suite selects the files, so confine them to it
        for video in find_videos(dataset_directory):
            PathSandbox(dataset_directory).check_path(video)
        paths = [dataset_directory]
    resolved_paths = {path.resolve() for path in paths}
    # Any ancestor directory of an expected video may be a symlink.
    expected_videos = [
        expected
        for expected in expected_videos
        if any(ancestor.resolve() in resolved_paths for ancestor in (expected.video, *expected.video.parents))
    ]
    expected_by_location = {_make_location_key(expected.video): expected for expected in expected_videos}
    videos_by_model: dict[str, dict[str, list[Path]]] = defaultdict(dict)
    for expected_model, case, _ in expected_videos:
        videos_by_model[model or expected_model][normalize_name(case.id)] = []
    is_worldmark = bool(dataset_directory and worldmark.find_inputs_directory(dataset_directory))
    warnings, submitted_splits = [], set()
    for path, video in _find_videos(paths):
        expected = expected_by_location.get(_make_location_key(video))
        case_id = expected.case.id if expected else is_worldmark and identify_case(video, suite_cases)
        key = case_keys_by_name.get(normalize_name(case_id or _get_stem(video)))
        model_name = model or (expected.model if expected else _infer_model_name(video))
        if key is None or (expected_videos and not expected):
            warnings.append(f"extra: {video} is not named after a case and is ignored")
            continue
        if path.is_dir() and not expected_videos:
            # Each split of WorldMark is delivered separately, so the others are not missing.
            key_prefix = worldmark.get_split(key) if is_worldmark else ""
            if (model_name, key_prefix) not in submitted_splits:
                submitted_splits.add((model_name, key_prefix))
                required: dict[str, list[Path]]
                required = {required_key: [] for required_key in selected_cases if required_key.startswith(key_prefix)}
                videos_by_model[model_name] = required | videos_by_model[model_name]
        videos_by_model[model_name].setdefault(key, []).append(video)
    if not videos_by_model:
        raise InputError(f"no video is named after a case of the suite, such as {to_video_stem(cases[0].id)}.mp4")
    submissions = [
        _make_submission(expected_model, case, videos[key])
        for expected_model, videos in videos_by_model.items()
        for key, case in selected_cases.items()
        if key in videos
    ]
    warnings += [
        f"{submission.model}: {submission.failure.reason}"
        for submission in submissions
        if submission.failure and not submission.case.flaw
    ]
    return VideoMatchResult(submissions, warnings)


def score_submission(submission: Submission, scoring: Scoring, poses: Path | None = None) -> Result:
    if submission.failure is None:
        result = score_input(submission.to_clip(), scoring, poses)
    else:
        result = make_empty_result(
            Command.from_case(submission.case), scoring, submission.failure.status, submission.failure.reason
        )
    return replace(result, model=submission.model, case=submission.case.id)


def _find_videos(paths: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield (search path, video) once for each video under `paths`."""
    return iter({video.absolute(): (path, video) for path in paths for video in find_videos(path)}.values())


def _make_submission(model: str, case: Case, videos: list[Path]) -> Submission:
    video = videos[0] if videos else Path(f"{to_video_stem(case.id)}.mp4")
    if case.flaw:
        return Submission(model, case, video, Failure("unscored", case.flaw))
    if not videos:
        return Submission(model, case, video, Failure("failed", f"missing: {video.name}"))
    if len(videos) == 1:
        return Submission(model, case, video)
    kind = "duplicate" if len(set(map(_get_stem, videos))) == 1 else "names that differ only in case"
    return Submission(model, case, video, Failure("unscored", f"{kind}: {' and '.join(map(str, videos))}; keep one"))


def _make_location_key(video: Path) -> tuple[Path, str]:
    return video.parent.resolve(), normalize_name(_get_stem(video))


def _get_stem(video: Path) -> str:
    return video.name if video.is_dir() else video.stem


def _infer_model_name(video: Path) -> str:
    """Return the name of the nearest ancestor of `video` that is not in TASK_DIRECTORY_NAMES."""
    if location := worldmark.parse_video_location(video):
        return location.model
    names = (directory.name for directory in (video.parent.resolve(), *video.parent.resolve().parents))
    return next((name for name in names if name and name.lower() not in TASK_DIRECTORY_NAMES), "videos")
