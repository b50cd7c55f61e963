"""Loading videos, camera files and suites, at a base size and at 10x that size.

Usage: python benchmarks/file_loading.py [--only videos|suites] [VIDEO]. The default video is a simulator episode.
"""

import argparse
import json
import tempfile
from pathlib import Path

import cv2
import numpy as np
from curation import loop_video
from scoring import write_sim_video
from timing import measure_command, measure_cpu_seconds

from wmenv import Case, Program
from wmenv.camera_files import read_camera, write_camera
from wmenv.io.storage import hash_file
from wmenv.suites import load_suite, manifest
from wmenv.video import encode_video, open_video

BASE_SIZE, LARGE_SIZE = (832, 480), (2624, 1520)
FRAME_COUNT, FPS = 81, 16
FAST_ENCODING = {"crf": "20", "preset": "superfast"}


def print_row(name, function, *arguments):
    _, cpu, megabytes = measure_command(*arguments)
    print(f"| {name} | {measure_cpu_seconds(function, 1):.3f} | {cpu:.1f} | {megabytes:.0f} |", flush=True)


def print_header(input_kind, call, subcommand):
    print(f"\n| {input_kind} | `{call}`, CPU-s | `wmenv {subcommand}`, CPU-s | Peak MB |\n|---|---|---|---|")


def sample_program(steps, seed):
    return Program.from_actions(np.random.default_rng(seed).normal([0, 0, 0.02, 0, 0.3, 0], 0.005, (steps, 6)))


def time_videos(clip, directory):
    frames = [cv2.resize(frame, BASE_SIZE) for frame, _ in zip(open_video(clip), range(FRAME_COUNT), strict=False)]
    base_video, large_video, images = directory / "base.mp4", directory / "large.mp4", directory / "images"
    base_video.write_bytes(encode_video(frames, FPS, FAST_ENCODING))
    large_video.write_bytes(encode_video((cv2.resize(frame, LARGE_SIZE) for frame in frames), FPS, FAST_ENCODING))
    images.mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(str(images / f"{index}.png"), frame[..., ::-1])
    inputs = {
        f"{len(frames)} frames of {BASE_SIZE[0]}x{BASE_SIZE[1]}": base_video,
        "Ten times the frames": loop_video(base_video, 10, directory / "long.mp4"),
        "Ten times the pixels": large_video,
        "The first, as PNG files": images,
    }
    measure_command("score", base_video, "--program", "W")  # fills numba's cache
    print_header("Video", "open_video", "score")
    for name, path in inputs.items():
        print_row(name, lambda path=path: sum(1 for _ in open_video(path)), "score", path, "--program", "W")
    print_header("Camera file", "read_camera", "score --camera")
    for line_count in (1000, 10_000):
        write_camera(file := directory / "camera.txt", sample_program(line_count - 1, 0).poses())
        arguments = "score", base_video, "--camera", file, "--camera-fit", "stretch"
        print_row(f"{line_count:,} lines", lambda file=file: read_camera(file), *arguments)


def write_first_frames(directory, count, image):
    (directory / "frames").mkdir(parents=True)
    for index in range(count):
        (directory / "frames" / f"{index}.jpg").write_bytes(image)


def write_iworld_suite(directory, count, image):
    """Write a suite with the release's proportions: one case in seven has a separate camera file."""
    write_first_frames(directory, count // 2, image)
    rows = ["sample_id,task,first_frame_path,camera_path"]
    for n in range(count):
        task, name = ("Diff", f"camera_2_{n % 4 + 1}_3") if n % 7 else ("CameraFollowing", f"path{n}")
        rows.append(f"{n},{task},frames/{n // 2}.jpg,{name}.txt")
        if task == "CameraFollowing":
            write_camera(directory / f"{name}.txt", sample_program(FRAME_COUNT - 1, n).poses())
    (directory / "metadata.csv").write_text("\n".join(rows))


def write_worldcompass_suite(directory, count, image):
    write_first_frames(directory / "T6", count, image)
    case = {"instruction": "Climb.", "program": "W:80", "terrain": "stairs_up", "checklist": ["Does it rise?"] * 5}
    records = (case | {"id": n, "subject_box": [9, 9, 99, 99] if n % 2 else None} for n in range(count))
    (directory / "T6" / "cases.jsonl").write_text("\n".join(map(json.dumps, records)))


def write_curated_suite(directory, count, image):
    """Write a suite as `wmenv cases` does: three cases per first frame, one with a camera trajectory."""
    write_first_frames(directory, count // 3, image)
    programs = ("W:80" if n % 3 else sample_program(FRAME_COUNT - 1, n).round_actions() for n in range(count))
    cases = [Case(id=str(n), image=f"frames/{n // 3}.jpg", program=program) for n, program in enumerate(programs)]
    manifest.write_suite_manifest(
        directory, cases, {case.image: hash_file(directory / case.image) for case in cases}, {}
    )


def time_suites(clip, directory):
    image = cv2.imencode(".jpg", cv2.resize(next(iter(open_video(clip))), BASE_SIZE))[1].tobytes()
    print_header("Suite", "load_suite", "export --sample 1")
    for name, write, base_count in (
        ("iWorld-Bench", write_iworld_suite, 490),
        ("WorldCompass", write_worldcompass_suite, 200),
        ("Curated", write_curated_suite, 300),
    ):
        for count in (base_count, 10 * base_count):
            write(suite := directory / f"{name}-{count}", count, image)
            export = "export", "--suite", suite, "--sample", 1, "--out", suite / "exported"
            print_row(f"{name}, {count:,} cases", lambda suite=suite: load_suite(suite), *export)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", nargs="?", type=Path)
    parser.add_argument("--only", choices=["videos", "suites"])
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        clip = arguments.video or write_sim_video(Path(name, "sim.mp4"), "W+→:80", *BASE_SIZE)
        for kind, benchmark in {"videos": time_videos, "suites": time_suites}.items():
            if arguments.only in (None, kind):
                benchmark(clip, Path(name))
