"""Small simulator-generated files for the paths that the documentation's examples refer to."""

import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np

import wmenv
from support import clips
from wmenv.camera_files.realestate10k import write_camera
from wmenv.cli import main

FORWARD_PROGRAM = "W:32"
# At this resolution, the bounding box in the documentation encloses the simulator's subject.
SUBJECT_SIZE, SUBJECT_BOX = (616, 400), (259, 203, 355, 315)


def write_clip(path):
    clips.save_video(path, clips.get_frames(FORWARD_PROGRAM))


def write_subject_clip(path):
    env = wmenv.WorldEnv("sim", width=SUBJECT_SIZE[0], height=SUBJECT_SIZE[1])
    first_frame, _ = env.reset(seed=0, options={"case": wmenv.Case(id="walk", scene="subject:0")})
    clips.save_video(path, [first_frame, *(env.step(9)[0] for _ in range(16))])


def write_mask(path):
    left, top, right, bottom = SUBJECT_BOX
    image = np.zeros(SUBJECT_SIZE[::-1], np.uint8)
    image[top:bottom, left:right] = 255
    cv2.imwrite(str(path), image)


def write_photo(path):
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(path), clips.get_frames(FORWARD_PROGRAM, "street:1")[0][..., ::-1])


def write_run(path):
    directory = Path(*path.parts[:2])
    if existing_run := next(Path("runs").glob("*"), None):
        shutil.copytree(existing_run, directory)
    else:
        assert main(f"run --model sim --suite demo --task control --cases 2 --out {directory}".split()) == 0


def write_exported_suite_videos(path):
    for line in (path.parent / "cases.jsonl").read_text(encoding="utf-8").splitlines():
        write_clip(path / json.loads(line)["video"])


# The first matching glob pattern selects the writer. Existing paths are not overwritten.
FIXTURE_WRITERS = {
    "cat.mp4": write_subject_clip,
    "calf.mp4": write_subject_clip,
    "*.mp4": write_clip,
    "mask.png": write_mask,
    "*.png": write_photo,
    "*.jpg": write_photo,
    "*.txt": lambda path: write_camera(path, clips.get_poses(FORWARD_PROGRAM)),
    "*.csv": lambda path: path.write_text(f"model,case,rater,quality\nsim,control-000,{path.stem},4\n"),
    "videos": lambda path: [write_clip(path / name) for name in ("a.mp4", "b.mp4")],
    "drives": lambda path: clips.save_video(path / "a.mp4", clips.get_frames(FORWARD_PROGRAM), fps=8),
    "photos": lambda path: write_photo(path / "a.jpg"),
    "runs/*": write_run,
    "runs/*/sim": write_run,
    "my_model.py": lambda path: path.write_text("from wmenv.worlds.sim import Sim as Model"),
    "my_policy.py": lambda path: path.write_text("def choose(frame):\n    return 'W'"),
    "demos/*": lambda path: shutil.copytree(Path(__file__).parents[2] / "demos", "demos"),
}


def create_fixtures(argument):
    """Create, in the working directory, the files named by an argument such as policy:my_policy.py:choose."""
    for path in map(Path, filter(None, re.split("[:,]", argument))):
        if path == Path("kit/videos"):
            write_exported_suite_videos(path)
        elif not path.is_absolute() and not path.exists():
            pattern = next(filter(path.match, FIXTURE_WRITERS), None)
            if pattern:
                FIXTURE_WRITERS[pattern](path)
