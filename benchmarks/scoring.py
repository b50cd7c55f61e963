"""The cost of scoring, in decodes of the same clip, and of `wmenv score` on short and long clips.

Usage: python benchmarks/scoring.py [--baseline DIR] [--decodes-only] [VIDEO...].
The default videos are two simulator episodes: a slow pan out and back, and a wide one at three times the speed.
DIR holds the `wmenv` package of another release, whose pose estimation is timed on the same clips.
If pycolmap is installed, its pose estimation is also timed on the first clip.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2
from timing import decode_video, measure_command, measure_cpu_seconds

import wmenv
from wmenv.video import ENCODER_OPTIONS, encode_video, open_video

PIXEL_METRICS = "brightness_consistency,color_temperature,sharpness_retention,memory_symmetry"
PROGRAM = "→:40 ←:40"  # a memory task, so that all eight metrics are measured
WORKLOADS = {
    "iworld pixels": lambda clip: wmenv.score(clip, protocol="iworld", metrics=PIXEL_METRICS),
    "everything": lambda clip: wmenv.score(clip, PROGRAM),
    "pose": wmenv.recover_camera,
}
BASELINE_SCRIPT = """
import sys, cv2, timing, wmenv
cv2.setNumThreads(1)
print(timing.measure_cpu_seconds(lambda: wmenv.recover_camera(sys.argv[1]), 6))
"""


def write_sim_video(path, program, width, height, options=ENCODER_OPTIONS):
    env = wmenv.WorldEnv("sim", width=width, height=height)
    first_frame, _ = env.reset(options={"case": wmenv.Case(id="bench", scene="street:5", program=program)})

    def generate_frames():
        yield first_frame
        yield from (env.step(action)[0] for action in env.case.program.actions())

    path.write_bytes(encode_video(generate_frames(), 16, options))
    return path


def write_default_videos(directory):
    wide_pan = wmenv.Program.from_poses(wmenv.Program.parse("→:186 ←:186").poses()[::3])
    return [
        write_sim_video(directory / "sim.mp4", PROGRAM, 832, 480),
        # At the default quality, this clip would take far longer to decode than a model's video of its size does.
        write_sim_video(directory / "wide_pan.mp4", wide_pan, 832, 480, ENCODER_OPTIONS | {"crf": "28"}),
    ]


def time_in_decodes(clip):
    frame_count, workloads = decode_video(clip), WORKLOADS | {"decode": decode_video}
    # Interleave the workloads, so that a slow period of the machine affects them alike.
    rounds = [{name: measure_cpu_seconds(partial(run, clip), 2) for name, run in workloads.items()} for _ in range(3)]
    costs = {name: min(seconds[name] for seconds in rounds) for name in workloads}
    decode_seconds = costs.pop("decode")
    ratios = ", ".join(f"{name} {cost / decode_seconds:.1f}" for name, cost in costs.items())
    print(f"{clip.name}: {frame_count} frames decode in {decode_seconds:.3f} s. In decodes: {ratios}.")
    print(f"  pose: {frame_count / costs['pose']:.0f} frames per CPU-second")


def time_baseline_pose(clip, baseline_directory):
    output = subprocess.check_output(
        [sys.executable, "-c", BASELINE_SCRIPT, clip.resolve()],
        cwd=Path(__file__).parent,
        env=os.environ | {"PYTHONPATH": str(baseline_directory.resolve())},
    )
    print(f"  baseline pose: {decode_video(clip) / float(output):.0f} frames per CPU-second")


def time_colmap(clip, directory):
    import pycolmap

    pycolmap.logging.minloglevel = 3
    (images := directory / "images").mkdir()
    for index, frame in enumerate(open_video(clip)):
        cv2.imwrite(str(images / f"{index:05}.png"), frame[..., ::-1])
    start, database = time.process_time(), directory / "colmap.db"
    pycolmap.extract_features(database, images, camera_mode=pycolmap.CameraMode.SINGLE)
    pycolmap.match_sequential(database)
    pycolmap.incremental_mapping(database, images, directory)
    print(f"pycolmap on {clip.name}: {decode_video(clip) / (time.process_time() - start):.2f} frames per CPU-second")


def time_cli(label, *arguments):
    wall, cpu, megabytes = min(measure_command(*arguments) for _ in range(2))
    print(f"{label}: {wall:.2f} s, {cpu:.2f} CPU-seconds, {megabytes:.0f} MB")


def main(directory):
    cv2.setNumThreads(1)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", type=Path)
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--decodes-only", action="store_true", help="skip pycolmap and the command line")
    arguments = parser.parse_args()
    clips = arguments.videos or write_default_videos(directory)
    for clip in clips:
        time_in_decodes(clip)
        if arguments.baseline:
            time_baseline_pose(clip, arguments.baseline)
    if arguments.decodes_only:
        return
    if find_spec("pycolmap"):
        time_colmap(clips[0], directory)
    time_cli("wmenv --help", "--help")
    time_cli(f"wmenv score {clips[0].name}", "score", clips[0], "--program", PROGRAM)
    time_cli(f"wmenv pose {clips[0].name}", "pose", clips[0], "--out", directory / "pose.txt")
    print(f"wmenv audit --small: {measure_command('audit', '--small')[0]:.0f} s")
    for seconds in (15, 30, 60):
        program = "W:60 →:180 " * (seconds // 15)
        long_video = write_sim_video(directory / "long.mp4", program, 1280, 720)
        time_cli(f"wmenv score, {seconds} s of 720p", "score", long_video, "--program", program)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
