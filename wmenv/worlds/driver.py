"""Runs one model for a number of rows: builds their initial conditions, and encodes actions as its spec declares."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from wmenv import encodings
from wmenv.actions import Action
from wmenv.cases import Case
from wmenv.errors import InputError, UnsupportedError
from wmenv.geometry import BENCHMARK_INTRINSICS, Intrinsics
from wmenv.io.images import fit_image, read_image
from wmenv.programs import Program
from wmenv.video.frames import MAX_FRAMES, check_frame_size
from wmenv.worlds import plan_fitting, worker
from wmenv.worlds.base import ControlInput, EpisodeStart, Spec
from wmenv.worlds.batched_backend import BatchedBackend
from wmenv.worlds.function_model import get_model_function
from wmenv.worlds.model_output import call_model
from wmenv.worlds.plain_state import PlainStateModel
from wmenv.worlds.redaction import SecretMasker
from wmenv.worlds.remote_model import RemoteModel
from wmenv.worlds.settings import to_plain_value
from wmenv.worlds.sim import Sim
from wmenv.worlds.stateful_backend import StatefulBackend, get_row_control


class ModelDriver:
    """The envs' interface to a model. `backend` resets, steps and copies the model state of each row.

    `create_model` returns another instance, for a model that needs one per row. Call `backend` within
    `masker.mask_errors()`, because a model's error message may contain a credential.
    """

    def __init__(
        self,
        model: Any,
        row_count: int = 1,
        keep_tensors: bool = False,
        create_model: Callable[[], Any] | None = None,
        masker: SecretMasker | None = None,
    ) -> None:
        self.masker = masker or SecretMasker({})
        self.model, self.spec = model, read_spec(model)
        self.backend = (
            BatchedBackend(model, self.spec, row_count, keep_tensors)
            if is_batched(model)
            else StatefulBackend(model, self.spec, row_count, keep_tensors, create_model)
        )

    @property
    def runs_rows_in_parallel(self) -> bool:
        return is_batched(self.model) or isinstance(self.model, PlainStateModel)

    def fit_plan(self, plan: Program) -> Program:
        """Resample `plan` to a supported length. Raises UnsupportedError if that is not possible."""
        return plan_fitting.fit_plan(self.spec, plan)

    def build_start(self, case: Case, seed: int, steps: int | None, context: np.ndarray | None = None) -> EpisodeStart:
        """Build the initial conditions for `case`, with the images and intrinsics fitted to the model's size.

        `context`, uint8 RGB frames of shape (frame_count, height, width, 3), replaces the case's images. If there are
        fewer frames than the model declares, the oldest is repeated.
        """
        if context is not None and self.spec.start != "image":
            raise UnsupportedError(f"this model has start={self.spec.start!r}, and cannot start from context frames")
        start = self._build_start(case, seed, steps, None if context is None else context[-1])
        if start.image is None:
            return start
        if context is None:
            earlier_images = list(map(read_image, (*case.context, "")[-self.spec.context_frames : -1]))
        else:
            earlier_images = list(context[-self.spec.context_frames : -1])
        frames = [
            fit_image(image, BENCHMARK_INTRINSICS, self.spec.width, self.spec.height)[0] for image in earlier_images
        ]
        frames.append(start.image)
        return replace(start, context=np.stack(frames[:1] * (self.spec.context_frames - len(frames)) + frames))

    def build_native_input(self, start: EpisodeStart, actions: Sequence[Action]) -> Any:
        """Return the model's `native` input for `actions` at the start of an episode."""
        control = get_row_control(encode_actions(self.spec, [actions], [np.eye(4)]), 0)
        with self.masker.mask_errors():
            return call_model(self.model.native, start, control)

    def _build_start(self, case: Case, seed: int, steps: int | None, image: np.ndarray | None) -> EpisodeStart:
        width, height = self.spec.width, self.spec.height
        if self.spec.start == "prompt" and not (case.prompt and steps):
            raise UnsupportedError("this model generates its first frame, so it requires a prompt and a plan")
        if (image is not None or case.image is not None) and self.spec.start != "prompt":
            if self.spec.start == "scene" and not case.source_scene:
                raise UnsupportedError("this model starts from a simulator scene, and cannot start from an image")
            image = read_image(str(case.image)) if image is None else image
            source_intrinsics = case.intrinsics or Intrinsics.from_focal_length(
                BENCHMARK_INTRINSICS.fx, *image.shape[1::-1]
            )
            image, intrinsics = fit_image(image, source_intrinsics, width, height)
            start = EpisodeStart(image, None, case.prompt, intrinsics.to_pixels(width, height), seed, steps)
            return replace(start, image=None, scene=case.source_scene) if self.spec.start == "scene" else start
        case_intrinsics = case.intrinsics if case.image is None else None  # an unused image's shape differs
        pixel_intrinsics = (
            case_intrinsics or Intrinsics.from_focal_length(BENCHMARK_INTRINSICS.fx, width, height)
        ).to_pixels(width, height)
        start = EpisodeStart(None, case.scene, case.prompt, pixel_intrinsics, seed, steps)
        if self.spec.start != "image":
            return start
        return EpisodeStart(Sim(width, height).reset(start), case.scene, case.prompt, pixel_intrinsics, seed, steps)


def encode_actions(spec: Spec, rows: Sequence[Sequence[Any]], poses: Sequence[np.ndarray]) -> ControlInput:
    """Encode each row's actions as `spec.control` requires, with a leading batch axis.

    `poses` has each row's current (4, 4) camera-to-world pose.
    """
    shape = len(rows), (steps := len(rows[0]))
    if spec.control == "native":
        return ControlInput(steps, actions=np.array(rows))
    if spec.control == "keys":
        buffer = b"".join([_encode_keys(action) for actions in rows for action in actions])
        values = np.frombuffer(buffer, np.float32).reshape(*shape, 6)
        return ControlInput(steps, keys=values[..., :4].copy(), mouse=values[..., 4:].copy())
    if spec.control == "text":
        texts, captions = (tuple(map(encode, rows)) for encode in (encodings.as_text, encodings.as_captions))
        return ControlInput(steps, text=texts, captions=captions)  # type: ignore[arg-type]  # one for each row
    if shape == (1, 1):  # the single env's usual step, for which stacking costs more than the product
        return ControlInput(1, poses=(poses[0] @ rows[0][0].to_matrix())[None, None])
    trajectories, pose = np.array([[action.to_matrix() for action in actions] for actions in rows]), np.array(poses)
    for index in range(steps):
        trajectories[:, index] = pose = pose @ trajectories[:, index]
    return ControlInput(steps, poses=trajectories)


@lru_cache(maxsize=256)
def _encode_keys(action: Action) -> bytes:
    return np.hstack(encodings.as_keys([action])).tobytes()


def is_batched(model: Any) -> bool:
    return hasattr(model, "generate_batch")


def read_spec(model: Any) -> Spec:
    """Return the validated spec of `model`. Raises InputError if it is not a world model."""
    methods = ("reset_batch", "generate_batch") if is_batched(model) else ("reset", "generate")
    required = ("spec",) if get_model_function(model) else ("spec", *methods)
    if isinstance(model, type):
        raise InputError(f"expected a model instance, {model.__name__}(), got the class")
    if missing := [name for name in required if not hasattr(model, name)]:
        description = "the object" if isinstance(model, RemoteModel) else f"a {type(model).__name__}"
        raise InputError(f"{description} is not a world model: it has no {' or '.join(missing)}")
    try:
        spec = msgspec.convert(msgspec.to_builtins(worker.read_raw_spec(model), enc_hook=to_plain_value), Spec)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"invalid model spec: {error}") from None
    if is_batched(model) and spec.start == "scene":
        raise InputError("invalid model spec: a batched model returns no first frame, so it cannot have start='scene'")
    check_frame_size(spec.width, spec.height)
    if (max_call_frames := spec.max_steps if spec.whole_clip and spec.max_steps else max(spec.chunks)) >= MAX_FRAMES:
        raise InputError(f"one call would make {max_call_frames:,} frames; the maximum is {MAX_FRAMES:,}")
    return spec
