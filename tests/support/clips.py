"""Simulator episodes for tests, each generated once per test run."""

from functools import cache

import numpy as np

import wmenv
from support.shared_cache import cache_across_processes
from wmenv.agents import Replay
from wmenv.runs.generation import generate_episode
from wmenv.video import encode_video, open_video


@cache_across_processes
def get_recording(program, scene="room:1", model="sim"):
    return generate_episode(
        wmenv.WorldEnv(model), Replay(), wmenv.Case(id="test", scene=scene, program=program), seed=0
    )


@cache
def get_frames(program, scene="room:1", model="sim"):
    clip = np.array(list(open_video(get_recording(program, scene, model).video)))
    clip.flags.writeable = False
    return clip


def get_poses(program, scene="room:1", model="sim"):
    return get_recording(program, scene, model).truth["poses"]


@cache_across_processes
def get_result(program, scene="room:1", model="sim"):
    return wmenv.score(get_recording(program, scene, model).video, program)


def save_video(path, clip, fps=16):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_video(clip, fps))
    return path
