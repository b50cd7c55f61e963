"""Builds the `Recording` of every episode that a `WorldEnv` generates, for wrappers, runs and interactive play."""

import io
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from pathlib import Path
from typing import Any

import av
import numpy as np
from msgspec.structs import replace

from wmenv.actions import Action
from wmenv.cases import Case, freeze_native_actions
from wmenv.env import EnvRow, WorldEnv
from wmenv.episode_state import AnyAction
from wmenv.episodes import Episode, Failure, Recording
from wmenv.errors import InputError
from wmenv.io.storage import write_directory_atomically
from wmenv.programs import Program
from wmenv.video import MAX_FRAMES, VideoEncoder
from wmenv.worlds.sim import Sim
from wmenv.worlds.sim.variants.video_faults import Variant

MAX_REORDER_DELAY = 2  # in frames: how far ahead of its presentation time x264 decodes a frame

GroundTruth = dict[str, np.ndarray]


class EpisodeRecorder:
    """Records one episode, from the first frame of an `env` that was just reset. Keeps no decoded frames.

    It reads `env` only in the constructor, and truncates the episode to the longest video that can be read back.

    Raises:
        InputError: The env's plan is longer than that.
    """

    def __init__(self, env: EnvRow, agent_name: str | None = None) -> None:
        if env.plan and len(env.plan) >= MAX_FRAMES:
            raise InputError(f"the plan has {len(env.plan):,} steps, but a video is limited to {MAX_FRAMES:,} frames")
        env.limit_episode_length(MAX_FRAMES - 1)
        self.is_simulated = isinstance(env.model, Sim | Variant)
        self._template = _build_empty_episode(env, env.case, agent_name, env.episode_seed)
        self._spec = env.model_spec
        self._commanded_plan, self._planned_step_count = env.commanded_plan, len(env.plan or ())
        self._commanded: list[AnyAction] = []
        self._applied: list[AnyAction] = []
        self._chained = False
        self._video_parts: list[bytes] = []
        self._encoder: VideoEncoder | None = None
        self._encode_frame(env.frame)

    @property
    def step_count(self) -> int:
        return len(self._applied)

    def add_step(self, frame: np.ndarray, commanded: AnyAction, applied: AnyAction, chained: bool) -> None:
        """Append one (H, W, 3) uint8 frame. `chained` is the value of `env.chained` after the step."""
        self._encode_frame(frame)
        self._commanded.append(commanded)
        self._applied.append(applied)
        self._chained = chained

    def build_recording(self, ground_truth: GroundTruth) -> Recording:
        """Return the episode so far. More steps may be added afterwards."""
        if self._encoder:
            self._video_parts.append(self._encoder.finish_encoding())
            self._encoder = None
        episode = replace(
            self._template, **self._build_action_fields(), chained=self._chained, simulated=self.is_simulated
        )
        return Recording(episode, _concatenate_videos(self._video_parts), ground_truth)

    def _build_action_fields(self) -> dict[str, Any]:
        if self._spec.control == "native":
            return {"native_actions": freeze_native_actions(self._applied) if self._applied else ()}
        is_plan_complete = self.step_count == self._planned_step_count
        return {
            "asked": (is_plan_complete and self._commanded_plan) or Program.from_actions(self._commanded),
            "applied": Program.from_actions(self._applied),
        }

    def _encode_frame(self, frame: np.ndarray) -> None:
        self._encoder = self._encoder or VideoEncoder(self._spec.width, self._spec.height, self._spec.fps)
        self._encoder.add_frame(frame)


class BackgroundRecorder:
    """Steps an `env` that was just reset, and runs an `EpisodeRecorder` in a worker thread.

    Encoding a frame takes longer than the simulator takes to render it, so the two run in parallel. Ground truth is
    recorded for the built-in simulators only: reading it has to wait for the step in progress, which in another model
    can take minutes.
    """

    def __init__(self, env: WorldEnv, agent_name: str | None = None) -> None:
        self.first_frame, self._env = env.frame.copy(), env
        self.actions: list[Action] = []
        """The applied action of each step."""
        self._recorder = EpisodeRecorder(env, agent_name)
        self._executor = ThreadPoolExecutor(1)
        self._pending_step: Future[None] | None = None
        # Keeps the ground truth and the video of a snapshot at the same step.
        self._step_lock: AbstractContextManager[Any] = (
            threading.Lock() if self._recorder.is_simulated else nullcontext()
        )
        self._final_ground_truth: GroundTruth | None = None if self._recorder.is_simulated else {}

    def step_env(self, action: Action) -> tuple[np.ndarray, Action, bool]:
        """Step the env and record the result. Return the frame, the applied action and whether the episode ended."""
        with self._step_lock:
            frame, _, terminated, truncated, info = self._env.step(action)
            if self._pending_step:
                self._pending_step.result()  # backpressure: at most one frame waits for the encoder
            applied = info["applied"]
            self.actions.append(applied)
            self._pending_step = self._executor.submit(
                self._recorder.add_step, frame, applied, applied, self._env.chained
            )
        return frame, applied, terminated or truncated

    def take_snapshot(self) -> Future[Recording]:
        """Return a future for the episode so far. Thread-safe."""
        with self._step_lock:
            return self._executor.submit(self._recorder.build_recording, self._get_ground_truth())

    def detach_model(self) -> None:
        """Copy the ground truth, so that snapshots stay valid. Call this before the env is reset or closed."""
        with self._step_lock:
            self._final_ground_truth = self._get_ground_truth()

    def _get_ground_truth(self) -> GroundTruth:
        return self._env.query_truth() if self._final_ground_truth is None else self._final_ground_truth


def record_failure(
    env: EnvRow, case: Case, agent_name: str, seed: int, commanded: Program | tuple[Any, ...], failure: Failure
) -> Recording:
    """Return the recording of an episode that has no video. `commanded` is a program, or native actions."""
    actions: dict[str, Any] = {"asked" if isinstance(commanded, Program) else "native_actions": commanded}
    return Recording(replace(_build_empty_episode(env, case, agent_name, seed), **actions, failure=failure))


def save_numbered_episode(recording: Recording, parent: Path) -> Path:
    """Write `recording` to the next free `episode-NNNNN` directory, atomically, so processes can share `parent`."""
    files, first_number = recording.to_files(), sum(1 for _ in parent.glob("episode-*"))
    directories = (parent / f"episode-{number:05}" for number in count(first_number))
    return next(path for path in directories if not path.exists() and write_directory_atomically(path, files, parent))


def _build_empty_episode(env: EnvRow, case: Case, agent_name: str | None, seed: int) -> Episode:
    return Episode(
        model=env.model_name,
        settings=env.settings,
        control=env.model_spec.control,
        case=case,
        agent=agent_name,
        seed=seed,
        asked=Program(()),
        applied=Program(()),
    )


def _concatenate_videos(videos: list[bytes]) -> bytes:
    """Concatenate MP4 files that share their encoder settings, without re-encoding."""
    if len(videos) == 1:
        return videos[0]
    buffer, frame_offset = io.BytesIO(), 0
    with av.open(buffer, "w", format="mp4") as output:
        for video in videos:
            with av.open(io.BytesIO(video), "r") as container:
                source = container.streams.video[0]
                stream = output.streams.video[0] if frame_offset else output.add_stream_from_template(source)
                packets = [packet for packet in container.demux(source) if packet.size]
                frame_duration = packets[0].duration or 1
                for index, packet in enumerate(packets):
                    # A short video has no reordering delay, so every part is given the maximum.
                    packet.dts = (frame_offset + index - MAX_REORDER_DELAY) * frame_duration
                    packet.pts, packet.stream = (packet.pts or 0) + frame_offset * frame_duration, stream
                    output.mux(packet)
                frame_offset += len(packets)
    return buffer.getvalue()
