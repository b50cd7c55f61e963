"""wmenv pose"""

from pathlib import Path

import click

from wmenv.cli import options
from wmenv.errors import InputError


@click.command("pose")
@click.argument("video", type=options.PATH)
@click.option("--out", type=options.PATH, required=True, metavar="FILE.txt", help="The camera file to write.")
def pose_command(video: Path, out: Path) -> None:
    """Estimate a video's camera trajectory and write one 19-column world-to-camera line per frame.

    Translations are in units of median scene depth. A frame that cannot be tracked repeats the previous pose.
    """
    from wmenv.api.camera_estimation import recover_camera
    from wmenv.camera_files.realestate10k import write_camera
    from wmenv.video import VIDEO_SUFFIXES

    if out.suffix.lower() in VIDEO_SUFFIXES:
        raise InputError(f"--out {out} has a video suffix; expected the path of a text file")
    poses, intrinsics, tracked = recover_camera(video)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_camera(out, poses, intrinsics)
    click.echo(f"Wrote {len(poses)} poses to {out}")
    if untracked_count := int((~tracked).sum()):
        click.echo(
            f"wmenv: {untracked_count} frames could not be tracked and repeat a pose; the first is {tracked.argmin()}",
            err=True,
        )
