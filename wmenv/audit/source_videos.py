"""The videos that the audit perturbs: simulator episodes and user-supplied clips."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wmenv.agents import Replay
from wmenv.api.camera_estimation import recover_camera
from wmenv.api.path_scoring import ScoringInput
from wmenv.cases import Case
from wmenv.env import WorldEnv
from wmenv.episodes import DEFAULT_FPS, read_episode
from wmenv.errors import InputError
from wmenv.evaluators.commands import Command
from wmenv.evaluators.perception.frame_pyramid import downscale_image
from wmenv.programs import Program
from wmenv.runs.generation import generate_episode
from wmenv.video import Video, open_video

# Each clip is held in memory.
MAX_PIXELS, MAX_FRAMES = 832 * 480, 1000
MIN_FRAMES = 16


class AuditSource(NamedTuple):
    name: str
    origin: Case | Path
    command: Command


@dataclass(frozen=True)
class AuditClip:
    frames: list[np.ndarray]
    fps: float
    program: Program
    """One step for each frame after the first."""
    command: Command

    def to_video(self) -> Video:
        return open_video(self.frames, fps=self.fps)

    def select_frames(self, indices: np.ndarray) -> "AuditClip":
        return replace(self, frames=[self.frames[index] for index in indices])


def _make_sim_source(scene: str, program_text: str) -> AuditSource:
    program = Program.parse(program_text)
    return AuditSource(
        f"{scene} {program_text}", Case(id=scene, scene=scene, program=program), Command("control", program)
    )


SIM_SOURCES = (
    _make_sim_source("room:11", "W+→:48"),
    _make_sim_source("street:12", "W:64"),
    _make_sim_source("hills:13", "A:32 ←:48"),
)


def make_sources(clips: Iterable[ScoringInput]) -> list[AuditSource]:
    return [
        AuditSource(
            str(clip.video),
            clip.video,
            Command.from_episode(read_episode(clip.video.parent)) if clip.is_stored else clip.command,
        )
        for clip in clips
    ]


@lru_cache(maxsize=1)
def load_variants(source: AuditSource) -> dict[str, AuditClip]:
    """Return the original clip, its longest segment, and a round trip (that segment plus its reverse, if needed)."""
    original = _load_clip(source)
    program = original.program
    start, end = 0, len(program)
    if not program.is_free_trajectory:
        _, start, end = max(program.get_segments(), key=lambda s: (s.keys != "none", s.end_frame - s.start_frame))
    frames, outbound = original.frames[start : end + 1], Program.from_actions(program.actions()[start:end])
    task, out_and_back = original.command.task, outbound + outbound.inverse()
    one_way = AuditClip(
        frames, original.fps, outbound, Command("control" if task == "memory" else task, outbound, "path")
    )
    round_trip = AuditClip(frames + frames[-2::-1], original.fps, out_and_back, Command("memory", out_and_back, "path"))
    is_round_trip = task == "memory" and len(program.get_segments()) == 2
    return {"original": original, "one way": one_way, "round trip": original if is_round_trip else round_trip}


def _load_clip(source: AuditSource) -> AuditClip:
    origin = source.origin
    video = open_video(origin if isinstance(origin, Path) else generate_episode(WorldEnv(), Replay(), origin, 0).video)
    frames = [downscale_image(frame, MAX_PIXELS) for frame in islice(video, MAX_FRAMES + 1)]
    if not MIN_FRAMES <= len(frames) <= MAX_FRAMES:
        raise InputError(f"{origin}: the audit requires a clip of {MIN_FRAMES} to {MAX_FRAMES} frames")
    # Without a command, the clip's estimated trajectory is the reference.
    program = source.command.fit_program(len(frames)) or Program.from_poses(recover_camera(frames).poses)
    task = source.command.task if source.command.program else "camera"
    return AuditClip(frames, video.fps or DEFAULT_FPS, program, Command(task, program, "path"))
