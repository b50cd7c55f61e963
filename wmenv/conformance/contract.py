"""The result type of a check, and the checks other than motion: inputs, channel order and repeatability."""

import json
from typing import Literal, NamedTuple

import numpy as np

from wmenv.actions import ALL_ACTIONS, Action
from wmenv.cases import Case
from wmenv.errors import UnsupportedError
from wmenv.evaluators.gates.start_image import is_same_view
from wmenv.programs import ActionRepeat, Program
from wmenv.worlds import plan_fitting
from wmenv.worlds.base import Spec
from wmenv.worlds.driver import ModelDriver

# The mean absolute difference, in 8-bit levels, allowed between two runs. GPU kernels are not deterministic.
REPEAT_TOLERANCE = 1.0
MAX_LISTED_COLLISIONS = 3


class CheckResult(NamedTuple):
    """The result of one check. The field names are the keys of `wmenv check --json`."""

    check: str
    outcome: Literal["ok", "failed", "skipped"]
    detail: str


def make_check_result(check: str, failure: str | None, success_detail: str) -> CheckResult:
    return CheckResult(check, "failed", failure) if failure else CheckResult(check, "ok", success_detail)


def list_supported_actions(spec: Spec) -> list[Action]:
    """Return those of the 729 discrete actions that `spec` supports, the simplest first."""

    def is_supported(action: Action) -> bool:
        try:
            return bool(plan_fitting.fit_action(spec, action))
        except UnsupportedError:
            return False

    return sorted(filter(is_supported, ALL_ACTIONS), key=lambda action: (action != Action(), action.difficulty))


def describe_spec(spec: Spec) -> CheckResult:
    sizes = " then ".join(map(str, spec.chunks))
    chunking = f"whole clips of up to {spec.max_steps} steps" if spec.whole_clip else f"chunks of {sizes}"
    actions = f"takes {len(list_supported_actions(spec))} of {len(ALL_ACTIONS)} actions"
    actions = f"takes {spec.action_space}" if spec.control == "native" else actions
    return CheckResult("spec", "ok", f"{spec.control}, {spec.width}x{spec.height}, {chunking}, {actions}")


def check_distinct_inputs(driver: ModelDriver, case: Case) -> CheckResult:
    """Fail if two actions have the same `native` input, which means that a component was dropped."""
    if not hasattr(driver.model, "native"):
        return CheckResult("inputs", "skipped", "the model has no `native` method")
    if driver.spec.control == "native":
        return CheckResult("inputs", "skipped", "native actions reach the model unchanged")
    action_by_input: dict[str, Action] = {}
    steps, collisions = driver.spec.chunks[0], []
    start = driver.build_start(case, 0, steps)
    for action in list_supported_actions(driver.spec):
        native = driver.build_native_input(start, driver.fit_plan(Program((ActionRepeat(action, steps),))).actions())
        text = json.dumps(native, default=lambda value: np.asarray(value).tolist())
        if (other := action_by_input.setdefault(text, action)) != action:
            collisions.append(f"{action.keys} gives the same input as {other.keys}")
    more = f"; and {len(collisions) - MAX_LISTED_COLLISIONS} more" if len(collisions) > MAX_LISTED_COLLISIONS else ""
    return make_check_result(
        "inputs", "; ".join(collisions[:MAX_LISTED_COLLISIONS]) + more, "each action gives a distinct input"
    )


def check_channel_order(frames: np.ndarray) -> CheckResult:
    """Fail if the mean color of `frames[1]` matches that of `frames[0]` much better as BGR than as RGB."""
    input_mean, generated_mean = frames[0].mean(axis=(0, 1)), frames[1].mean(axis=(0, 1))
    swapped = np.abs(generated_mean[::-1] - input_mean).sum() < np.abs(generated_mean - input_mean).sum() / 2 - 1
    return make_check_result("colours", "red and blue are swapped; frames must be RGB" if swapped else None, "RGB")


def check_start_image(spec: Spec, frames: np.ndarray) -> CheckResult:
    """Fail if the first generated frame, `frames[1]`, does not show the start image, `frames[0]`."""
    if spec.start == "prompt" or spec.control == "native":
        return CheckResult("start", "skipped", "the gate does not apply to a model without a start image or a camera")
    failure = None if is_same_view(frames[0], frames[1]) else "the first generated frame does not show the start image"
    return make_check_result("start", failure, "the video continues from the start image")


def check_repeatability(
    check: str, baseline: np.ndarray, repeated: np.ndarray, failure: str, success_detail: str
) -> CheckResult:
    difference = compute_max_frame_difference(baseline, repeated)
    return make_check_result(
        check, f"{failure} (by {difference:.1f} gray levels)" if difference > REPEAT_TOLERANCE else None, success_detail
    )


def compute_max_frame_difference(first: np.ndarray, second: np.ndarray) -> float:
    """Return the largest per-frame mean absolute difference between two uint8 clips; 255 if their lengths differ."""
    if len(first) != len(second):  # the model terminated one of them earlier
        return 255.0
    return max(float(np.abs(a.astype(np.int16) - b).mean()) for a, b in zip(first, second, strict=True))
