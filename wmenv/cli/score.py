"""wmenv score"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wmenv.cli import options
from wmenv.errors import InputError

if TYPE_CHECKING:
    from wmenv.api.clip_preparation import ClipOptions
    from wmenv.api.path_scoring import ScoringInput
    from wmenv.evaluators.protocols import Scoring
    from wmenv.results import Result


@click.command("score")
@click.argument("paths", nargs=-1, type=options.PATH)
@options.program_option
@options.camera_option
@click.option(
    "--camera-convention",
    metavar="NAME",
    help="Convention of --camera, or else of --poses: c2w or w2c, and opencv, opengl, ned, unreal or unity, as in "
    "w2c-opengl. Default: the format's own.",
)
@click.option(
    "--camera-fit",
    type=click.Choice(["stretch", "start"]),
    help="If the pose and frame counts differ: the video covers the whole trajectory, or its first poses.",
)
@click.option(
    "--reference",
    type=options.EXISTING_PATH,
    metavar="VIDEO",
    help="Ground truth for PSNR and SSIM, or a directory of such videos named after the inputs.",
)
@click.option("--crop", metavar="X0,Y0,X1,Y1", help="Score only this panel of each frame, in pixels.")
@click.option(
    "--subject", metavar="X0,Y0,X1,Y1", help="Controlled subject: a first-frame box in pixels, or a mask image."
)
@click.option("--terrain", metavar="KIND", help="Terrain feature, such as mound, slope:down or stairs:up:0.4.")
@click.option(
    "--masks",
    type=options.EXISTING_PATH,
    metavar="PATH",
    help="Per-frame subject masks (.npz, images or a video), or a directory of these named after the videos.",
)
@click.option(
    "--suite", metavar="NAME", help="The suite whose cases the videos are named after, or a dataset directory."
)
@options.poses_option
@click.option("--out", type=options.PATH, metavar="DIR", help="Store the videos and results as a run.")
@click.option(
    "--overlay",
    type=options.PATH,
    metavar="OUT.mp4",
    help="Write the video with its tracks, paths, errors and explanation. For several videos, pass a directory.",
)
@click.option("--model", metavar="NAME", help="With --suite or --out: the model name. Default: each directory's name.")
@options.case_selection_options
@options.scoring_options
@options.answers_option
@options.workers_option
@options.json_option
def score_command(
    paths: tuple[Path, ...],
    program: str | None,
    camera: Path | None,
    camera_convention: str | None,
    camera_fit: str | None,
    reference: Path | None,
    crop: str | None,
    subject: str | None,
    terrain: str | None,
    masks: Path | None,
    tracker: str | None,
    suite: str | None,
    poses: Path | None,
    out: Path | None,
    overlay: Path | None,
    model: str | None,
    protocol: str,
    metrics: str | None,
    grade_by: str | None,
    judge: str | None,
    draws: int,
    answers: Path | None,
    workers: int,
    as_json: bool,
    **case_filters: Any,
) -> int:
    """Score videos, directories of videos, or a stored run.

    Without --program or --camera, the command comes from the stored episode or a benchmark's file name; otherwise
    only visual quality is measured. With a dataset directory as --suite and no PATHS, all of its videos are scored.
    """
    from wmenv.api.clip_preparation import ClipOptions
    from wmenv.api.path_scoring import find_scoring_inputs
    from wmenv.api.video_scoring import apply_subject_and_terrain, build_command
    from wmenv.cli import output
    from wmenv.evaluators.protocols import Scoring
    from wmenv.runs.summary import RunSummary

    if sum(argument is not None for argument in (program, camera, suite)) > 1:
        raise InputError("pass only one of --program, --camera and --suite")
    if reference and suite:
        raise InputError("pass --reference or --suite, not both: a suite's cases have their own references")
    scoring = Scoring.choose(protocol, metrics, options.build_judge(judge, draws, answers), grade_by)
    scoring = scoring.with_tracker(tracker, masks)
    if not paths and suite is None:
        raise click.UsageError("pass videos or directories to score, or a dataset directory as --suite")
    clip_options = ClipOptions.parse(crop, camera is not None, camera_fit, camera_convention, poses is not None)
    clip_options = replace(clip_options, reference=reference)
    command = build_command(program, camera, convention=camera_convention)
    command = apply_subject_and_terrain(command, subject, terrain, masks is not None)
    if out and (poses or masks):
        raise click.UsageError("store the videos with --out first, and then score that run with --poses or --masks")
    results: Iterator[Result]
    if suite is None:
        if (model and not out) or any(case_filters.values()):
            raise click.UsageError("the case filters need a --suite, and --model needs --suite or --out")
        inputs = find_scoring_inputs(paths, command, clip_options)
        count, results = _score_clips(inputs, model, out, overlay, scoring, poses, workers)
    elif overlay:
        raise click.UsageError("store the suite's videos with --out first, and then score that run with --overlay")
    else:
        count, results = _score_suite(paths, suite, case_filters, model, out, scoring, poses, clip_options, workers)
        _check_video_count(count, poses, masks, reference)
    if camera_convention is None:
        _print_assumed_convention(camera or poses, paths)
    if len(paths) == 1 and paths[0].is_file():  # a corrupt video is an input error if it is the only input
        (result,) = results
        if result.status == "failed":
            raise InputError(result.notes["status"])
        results = iter([result])
    summary = RunSummary(output.stream_results(results, count, as_json))
    if not as_json:
        output.print_results(summary)
        if out or suite is not None:
            click.echo(f"The run is in {out}" if out else "Add --out DIR to store these as a run for `wmenv report`")
        if overlay and overlay.exists():
            click.echo(f"The overlays are in {overlay}" if overlay.is_dir() else f"The overlay is {overlay}")
    return int(not summary.all_measured)


def _check_video_count(count: int, poses: Path | None, masks: Path | None, reference: Path | None) -> None:
    """Raise InputError if an option that describes one video is given for `count` videos."""
    from wmenv.api.path_scoring import is_single_trajectory
    from wmenv.api.reference_videos import is_single_video
    from wmenv.video.masks import is_single_mask_sequence

    if poses and is_single_trajectory(poses) and count > 1:
        raise InputError(f"--poses is one trajectory, but there are {count} videos; pass a directory with one for each")
    if reference and is_single_video(reference) and count > 1:
        raise InputError(f"--reference is one video, but there are {count}; pass a directory with one for each")
    if masks and is_single_mask_sequence(masks) and count > 1:
        raise InputError(f"--masks covers one video, but there are {count}; pass a directory with masks for each")


def _score_clips(
    inputs: "list[ScoringInput]",
    model: str | None,
    out: Path | None,
    overlay: Path | None,
    scoring: "Scoring",
    poses: Path | None,
    workers: int,
) -> "tuple[int, Iterator[Result]]":
    from wmenv.api.overlay_scoring import assign_overlay_paths, score_input_with_overlay
    from wmenv.api.path_scoring import validate_subjects
    from wmenv.runs.process_pool import map_in_processes

    if out:
        from wmenv.exchange.clip_import import import_clips, select_new_clips  # imports the envs and the simulator

        inputs = select_new_clips(inputs, out)
    validate_subjects(inputs, scoring.masks is not None)
    _check_video_count(len(inputs), poses, scoring.masks, inputs[0].options.reference)
    overlay_paths = assign_overlay_paths(inputs, overlay, scoring) if overlay else [None] * len(inputs)
    inputs = import_clips(inputs, out, model, scoring) if out else inputs
    jobs = list(zip(inputs, overlay_paths, strict=True))
    return len(jobs), map_in_processes(partial(score_input_with_overlay, scoring=scoring, poses=poses), jobs, workers)


def _print_assumed_convention(source: Path | None, paths: tuple[Path, ...]) -> None:
    """Name the convention of `source` if its layout does not determine one. For a directory, use the first video's."""
    from wmenv.api.path_scoring import find_input_poses, find_scoring_inputs
    from wmenv.camera_files.formats import load_trajectory

    if source is None:
        return
    with suppress(InputError, IndexError):  # the results report unreadable poses
        source = find_input_poses(find_scoring_inputs(paths, None)[0], source) if source.is_dir() else source
        if (pose_file := load_trajectory(source)).is_convention_assumed:
            click.echo(f"wmenv: {source}: {pose_file.describe_convention()}; --camera-convention overrides", err=True)


def _score_suite(
    paths: tuple[Path, ...],
    suite: str,
    case_filters: dict[str, Any],
    model: str | None,
    out: Path | None,
    scoring: "Scoring",
    poses: Path | None,
    clip_options: "ClipOptions",
    workers: int,
) -> "tuple[int, Iterator[Result]]":
    from wmenv.exchange.video_import import import_videos
    from wmenv.exchange.video_matching import score_submission
    from wmenv.runs.local_executor import LocalExecutor
    from wmenv.runs.process_pool import map_in_processes
    from wmenv.runs.runner import execute_run

    submissions = options.match_suite_videos(paths, options.select_suite_cases(suite, **case_filters), model)
    submissions = [submission._replace(options=clip_options) for submission in submissions]
    if out is None:
        return len(submissions), map_in_processes(
            partial(score_submission, scoring=scoring, poses=poses), submissions, workers
        )
    return len(submissions), execute_run(
        import_videos(submissions, out, Path(suite).name), scoring, LocalExecutor(workers)
    )
