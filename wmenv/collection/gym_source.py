"""Episodes from any Gymnasium env that renders frames, with random native actions."""

from typing import Any

import gymnasium as gym
import numpy as np

from wmenv.cases import Case
from wmenv.episodes import DEFAULT_FPS, Episode, Recording
from wmenv.errors import InputError
from wmenv.programs import Program
from wmenv.video import encode_video, to_rgb
from wmenv.worlds.native_actions import decode_space
from wmenv.worlds.redaction import redact_secrets
from wmenv.worlds.settings import Settings


def make_gym_env(env_id: str, settings: Settings) -> gym.Env:
    """Create the env, and raise InputError unless it renders RGB frames and its actions can be stored."""
    try:
        env = gym.make(env_id, render_mode="rgb_array", **settings)
    except (gym.error.Error, ImportError, TypeError) as error:
        raise InputError(f"--env {env_id}: {str(error).partition(' was raised from ')[0]}") from None
    except Exception as error:  # the env's constructor may reject a setting with any exception
        raise InputError(f"--env {env_id}: creating it failed with {type(error).__name__}: {error}") from None
    try:
        if "rgb_array" not in env.metadata.get("render_modes", ["rgb_array"]):
            raise ValueError("the env has no render mode 'rgb_array'")
        decode_space(env.action_space)
    except ValueError as error:
        env.close()
        raise InputError(f"--env {env_id}: {error}") from None
    return env


def record_gym_episode(env: gym.Env, env_id: str, settings: Settings, max_steps: int, seed: int) -> Recording:
    """Step `env` until it ends or reaches `max_steps`. The ground truth has each step's reward and termination."""
    actions: list[Any] = []
    rewards, terminations = [], []

    def iter_frames() -> Any:
        env.reset(seed=seed)
        env.action_space.seed(seed)
        yield _render_frame(env)
        for _ in range(max_steps):
            action = env.action_space.sample()
            actions.append(np.asarray(action).tolist())  # before the step, which may modify it
            _, reward, terminated, truncated, _ = env.step(action)
            rewards.append(float(reward))
            terminations.append(bool(terminated))
            yield _render_frame(env)
            if terminated or truncated:
                return

    try:
        video = encode_video(iter_frames(), env.metadata.get("render_fps") or DEFAULT_FPS)
    except gym.error.DependencyNotInstalled as error:  # many envs import their renderer at the first frame
        raise InputError(f"--env {env_id}: {error}") from None
    episode = Episode(
        model=env_id,
        settings=redact_secrets(settings),
        case=Case(id=f"seed-{seed}", scene=f"{env_id}:{seed}", actions=tuple(actions)),
        agent="random",
        seed=seed,
        asked=Program(()),
        applied=Program(()),
        native_actions=tuple(actions),
    )
    return Recording(episode, video, {"rewards": np.array(rewards), "terminated": np.array(terminations)})


def _render_frame(env: gym.Env) -> np.ndarray:
    if (frame := env.render()) is None:
        raise InputError("the env's render() returned None; expected an RGB frame")
    return np.ascontiguousarray(to_rgb(frame))
