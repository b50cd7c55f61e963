"""Runs the conformance checks in order, on as few episodes as possible: each may take minutes on a GPU."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wmenv.actions import Action, parse_action
from wmenv.api.camera_estimation import recover_camera
from wmenv.cases import Case
from wmenv.conformance import branching, contract
from wmenv.conformance.contract import CheckResult
from wmenv.conformance.motion import check_motion
from wmenv.env import WorldEnv
from wmenv.episode_state import AnyAction
from wmenv.errors import InputError, ModelError, UnmeasurableError, UnsupportedError
from wmenv.io.images import read_image
from wmenv.io.storage import write_file_atomically
from wmenv.programs import ActionRepeat, Program
from wmenv.suites.sim import SCENE_PROMPTS
from wmenv.video import encode_video
from wmenv.worlds.base import Spec
from wmenv.worlds.driver import is_batched
from wmenv.worlds.plain_state import PlainStateModel

# The last entry detects a model that drops one component of a compound action.
DEFAULT_KEYS = ("W", "S", "A", "D", "↑", "↓", "←", "→", "W+→")
EPISODE_STEPS = 32
NATIVE_ACTION_COUNT = 4
DEFAULT_SCENE = "room:3"

RolloutFunction = Callable[..., np.ndarray]


def check_model(
    env: WorldEnv,
    keys: Sequence[str] = (),
    image: Path | None = None,
    prompt: str | None = None,
    output_directory: Path | None = None,
) -> Iterator[CheckResult]:
    """Yield the result of each check as it completes. Save each key's video in `output_directory`, if set."""
    case = _build_case(image, prompt)
    is_native, run_episode = env.batch.is_native, partial(_run_episode, env, case)
    actions = _select_native_actions(env.model_spec, keys) if is_native else _select_actions(env.model_spec, keys)
    yield contract.describe_spec(env.model_spec)
    try:
        yield contract.check_distinct_inputs(env.batch.driver, case)
        baseline = run_episode(actions[0])
    except ModelError as error:  # nothing else can be checked without frames
        yield CheckResult("frames", "failed", str(error))
        return
    except UnsupportedError as error:
        raise InputError(f"{env.model_name} cannot be checked with these options: {error}") from None
    yield CheckResult(
        "frames", "ok", f"{len(baseline)} frames for {len(baseline) - 1} steps, with the declared size and dtype"
    )
    yield contract.check_channel_order(baseline)
    yield contract.check_start_image(env.model_spec, baseline)
    yield (seed_result := _run_check("seed", partial(_check_seed, run_episode, actions[0], baseline)))
    if is_native:
        yield _run_check("actions", partial(_check_action_effect, run_episode, actions[1:], baseline))
    for action in [] if is_native else actions:
        get_frames = (lambda _: baseline) if action == actions[0] else run_episode
        yield _run_check(
            str(action.keys), partial(_check_key, get_frames, action, env.model_spec.fps, output_directory)
        )
    if seed_result.outcome == "ok":
        yield _run_check("reset", partial(_check_reset, run_episode, actions[0], baseline))
        yield from _check_state_interface(env, case, actions)


def _check_state_interface(env: WorldEnv, case: Case, actions: list[AnyAction]) -> Iterator[CheckResult]:
    """Check what batching and branching assume, if the model implements them itself."""
    plans = [_build_plan(env.model_spec, action) for action in (actions[0], actions[-1])]
    if is_batched(env.model):
        yield _run_check("batch", partial(branching.check_row_independence, env, case, plans))
    if is_batched(env.model) or (hasattr(env.model, "set_state") and not isinstance(env.model, PlainStateModel)):
        yield _run_check("state", partial(branching.check_state_restoration, env, case, plans[0]))


def _build_case(image: Path | None, prompt: str | None) -> Case:
    if image is None:
        return Case(id="check", scene=DEFAULT_SCENE, prompt=prompt or SCENE_PROMPTS["room"])
    try:
        recover_camera([read_image(image)] * 2)
    except UnmeasurableError as error:  # every motion check would fail, regardless of the model
        raise InputError(f"{image}: {error}; choose another image") from None
    return Case(id="check", image=str(image), prompt=prompt or "A scene, seen in the first person.")


def _select_actions(spec: Spec, keys: Sequence[str]) -> list[Action]:
    supported = contract.list_supported_actions(spec)
    requested = [parse_action(name) for name in keys or DEFAULT_KEYS]
    selected = [action for action in requested if action in supported]
    if keys and selected != requested:
        raise InputError(
            f"this model cannot take {next(action.keys for action in requested if action not in selected)}"
        )
    if not supported:
        raise InputError("the model's spec declares no supported actions")
    return selected or supported[: len(DEFAULT_KEYS)]


def _select_native_actions(spec: Spec, keys: Sequence[str]) -> list[AnyAction]:
    """Return distinct random actions, as many as possible up to NATIVE_ACTION_COUNT."""
    if keys:
        raise InputError("this model has a native action space, so it cannot take keys")
    (space := deepcopy(spec.action_space)).seed(0)
    samples = (np.asarray(space.sample()) for _ in range(100))
    return list({sample.tobytes(): sample for sample in samples}.values())[:NATIVE_ACTION_COUNT]


def _build_plan(spec: Spec, action: AnyAction) -> Any:
    """Return a plan that repeats `action` for about EPISODE_STEPS steps."""
    if spec.control == "native":
        return [action] * spec.find_nearest_length(EPISODE_STEPS)
    return Program((ActionRepeat(action, EPISODE_STEPS),))


def _run_episode(env: WorldEnv, case: Case, action: AnyAction, seed: int = 0) -> np.ndarray:
    """Return the uint8 frames, (steps + 1, height, width, 3), of an episode that repeats `action`."""
    env.reset(seed=seed, options={"case": case, "plan": _build_plan(env.model_spec, action)})
    return branching.finish_episodes(env.batch, [0])[0]


def _check_action_effect(run_episode: RolloutFunction, actions: list[AnyAction], baseline: np.ndarray) -> CheckResult:
    if not actions:
        return CheckResult("actions", "skipped", "the action space has only one action")
    has_effect = any(contract.compute_max_frame_difference(baseline, run_episode(action)) for action in actions)
    failure = f"{len(actions) + 1} different actions gave the same frames: the model ignores control.actions"
    return contract.make_check_result("actions", None if has_effect else failure, "the actions change the frames")


def _run_check(name: str, check: Callable[[], CheckResult]) -> CheckResult:
    """Run `check`, and report a model error as a failed result."""
    try:
        return check()
    except (ModelError, UnsupportedError) as error:
        return CheckResult(name, "failed", str(error))


def _check_seed(run_episode: RolloutFunction, action: Action, baseline: np.ndarray) -> CheckResult:
    failure = "the same seed and keys gave different frames: the model ignores start.seed, or keeps state across reset"
    result = contract.check_repeatability(
        "seed", baseline, run_episode(action), failure, "the same seed gives the same frames"
    )
    if result.outcome == "ok":
        seed_effect = (
            "changes them"
            if contract.compute_max_frame_difference(baseline, run_episode(action, seed=1))
            else "changes nothing"
        )
        return result._replace(detail=f"{result.detail}; another seed {seed_effect}")
    return result


def _check_reset(run_episode: RolloutFunction, action: Action, baseline: np.ndarray) -> CheckResult:
    failure = "the first episode differed when repeated after the others: state persists across reset"
    return contract.check_repeatability(
        "reset", baseline, run_episode(action), failure, "no state persists across reset"
    )


def _check_key(run_episode: RolloutFunction, action: Action, fps: float, output_directory: Path | None) -> CheckResult:
    frames = run_episode(action)
    if output_directory:
        write_file_atomically(output_directory / f"{action.keys}.mp4", encode_video(frames, fps))
    return check_motion(action, frames)
