"""Runs a model that is not batched, with one call for each row."""

import copy
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from typing import Any
from weakref import WeakValueDictionary

import cv2
import numpy as np

from wmenv.errors import InputError, UnsupportedError
from wmenv.worlds import worker
from wmenv.worlds.base import ControlInput, EpisodeStart, Spec
from wmenv.worlds.function_model import FunctionModel, get_model_function
from wmenv.worlds.model_output import Chunk, call_model, is_on_accelerator, read_output, validate_frames
from wmenv.worlds.plain_state import PlainStateModel
from wmenv.worlds.sim.simulator import Sim, get_finite_poses
from wmenv.worlds.warm_up import ModelWarmer

# About an eighth of a small simulator step is serial, so more threads would gain little.
MAX_THREADS = 8
# The slot whose state each model instance currently has, keyed by id(model). Several envs may share an instance.
_loaded_slots: "WeakValueDictionary[int, _Slot]" = WeakValueDictionary()


class _Slot:
    """The model state of one row: either loaded in `model`, or saved while another row uses the instance."""

    def __init__(self, model: Any) -> None:
        self.model, self.is_loaded = model, False
        self.saved_state: list[Any] = []
        """Empty, or one result of `get_state`, which may be None."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.is_loaded:
            _loaded_slots[id(self.model)] = self

    def acquire_model(self) -> Any:
        """Return the model, after saving the state of any other slot that it has loaded."""
        if (other := _loaded_slots.get(id(self.model), self)) is not self and other.is_loaded:
            other.saved_state = [other.read_state()] if _has_state_methods(self.model) else []
            other.is_loaded = False
        _loaded_slots[id(self.model)], self.is_loaded, self.saved_state = self, True, []
        return self.model

    def load_model(self) -> Any:
        """Return the model, with this slot's state loaded."""
        if not self.is_loaded:
            if not self.saved_state:
                raise InputError(
                    "another env has reset this model: use one instance per env, or pass its class to wmenv.register"
                )
            self.write_state(self.saved_state[0])
        return self.model

    def read_state(self) -> Any:
        state = call_model(self.model.get_state) if self.is_loaded else self.saved_state[0]
        return call_model(worker.copy_state, state)

    def write_state(self, state: Any) -> None:
        call_model(self.acquire_model().set_state, state)


class StatefulBackend:
    """Gives each row a model instance, or shares one instance that has `get_state` and `set_state` among the rows.

    Instances of a `PlainStateModel` are cheap and independent, so those run in parallel threads.
    """

    def __init__(
        self, model: Any, spec: Spec, row_count: int, keep_tensors: bool, create_model: Callable[[], Any] | None
    ) -> None:
        self._spec, self._keep_tensors = spec, keep_tensors
        self._is_parallel = isinstance(model, PlainStateModel)
        self._created_models: list[Any] = []
        self.device = _find_device(model) if keep_tensors else None
        """The accelerator that holds the model, if any."""
        if function := get_model_function(model):
            models = [FunctionModel(function, spec) for _ in range(row_count)]
        elif _has_state_methods(model) and not self._is_parallel:
            models = [model] * row_count
        else:
            self._created_models = [create_model() if create_model else _copy_model(model) for _ in range(1, row_count)]
            models = [model, *self._created_models]
        self._slots, self.has_state_methods = [_Slot(model) for model in models], _has_state_methods(models[0])
        self._warmer = ModelWarmer([model, *self._created_models])

    def reset_rows(self, rows: Sequence[int], starts: list[EpisodeStart]) -> list[np.ndarray | None]:
        """Begin an episode in each of `rows`. Return each first frame, or None where it is the start's image."""
        first_frames = []
        self._warmer.warm_up_models()
        self._discard_states(rows)
        for row, start in zip(rows, starts, strict=True):
            frame = call_model(self._slots[row].acquire_model().reset, start)
            is_known = (frame is None and self._spec.start == "image") or self._spec.start == "prompt"
            first_frames.append(None if is_known else validate_frames(frame, self._spec, "reset", ()))
        return first_frames

    def generate_rows(self, rows: Sequence[int], control: ControlInput) -> Chunk:
        if len(rows) == 1:
            return self._generate_row(rows[0], control, 0)
        if type(self._slots[0].model) is Sim:  # a subclass may override any stage of `generate`
            return self._render_simulator_rows(rows, control)
        chunks = dict[int, Chunk]()

        def store_chunk(index: int) -> None:
            chunks[index] = self._generate_row(rows[index], control, index)

        _run_jobs([partial(store_chunk, index) for index in range(len(rows))], self._is_parallel)
        return _concatenate_chunks([chunks[index] for index in range(len(rows))])

    def get_states(self, rows: Sequence[int]) -> list[Any]:
        self._require_state_methods()
        return [self._slots[row].read_state() for row in rows]

    def set_states(self, rows: Sequence[int], states: list[Any]) -> None:
        self._require_state_methods()
        self._warmer.warm_up_models()
        self._discard_states(rows)
        for row, state in zip(rows, states, strict=True):
            self._slots[row].write_state(worker.copy_state(state))

    def query_truth(self, row: int) -> dict[str, np.ndarray]:
        slot = self._slots[row]
        return slot.load_model().truth() if hasattr(slot.model, "truth") else {}

    def close(self) -> None:
        """Close the additional instances that this backend created."""
        while self._created_models:
            if hasattr(model := self._created_models.pop(), "close"):
                model.close()

    def _generate_row(self, row: int, control: ControlInput, index: int) -> Chunk:
        output = call_model(self._slots[row].load_model().generate, get_row_control(control, index))
        return read_output(
            output, self._spec, "generate", (self._spec.count_frames(control.steps),), self._keep_tensors
        )

    def _render_simulator_rows(self, rows: Sequence[int], control: ControlInput) -> Chunk:
        poses, frames = (
            get_finite_poses(control)[:, 0],
            np.empty((len(rows), 1, self._spec.height, self._spec.width, 3), np.uint8),
        )
        jobs = [
            self._slots[row].load_model().prepare_step(poses[index], frames[index, 0]) for index, row in enumerate(rows)
        ]
        call_model(_run_jobs, jobs, True)
        return Chunk(frames)

    def _discard_states(self, rows: Sequence[int]) -> None:
        """Keep states that are about to be replaced from being saved: after an error, `get_state` may fail too."""
        for row in rows:
            self._slots[row].is_loaded, self._slots[row].saved_state = False, []

    def _require_state_methods(self) -> None:
        if not self.has_state_methods:
            raise UnsupportedError("this model cannot branch: it is not batched, and has no get_state and set_state")


def get_row_control(control: ControlInput, index: int) -> ControlInput:
    """Return row `index` of a batched `control`."""
    steps, *fields = vars(control).values()
    return ControlInput(steps, *[None if field is None else field[index] for field in fields])


def _has_state_methods(model: Any) -> bool:
    return hasattr(model, "get_state") and hasattr(model, "set_state")


def _copy_model(model: Any) -> Any:
    try:
        return copy.deepcopy(model)
    except Exception as error:
        raise InputError(
            f"each env needs its own {type(model).__name__}, but copying it failed with {type(error).__name__}: "
            f"{error}; pass the model by name, or define get_state and set_state"
        ) from error


def _find_device(model: Any) -> Any:
    """Return the accelerator of the first tensor or network among the model and its attributes."""
    torch = sys.modules["torch"]
    for value in (model, *getattr(model, "__dict__", {}).values()):
        tensor = next(value.parameters(), None) if isinstance(value, torch.nn.Module) else value
        if isinstance(tensor, torch.Tensor) and is_on_accelerator(tensor):
            return tensor.device
    return None


def _run_jobs(jobs: list[Callable[[], None]], is_parallel: bool) -> None:
    """Run `jobs` in this thread and, if `is_parallel`, in one more thread for each other core. Wait for all of them."""
    pending_jobs = iter(jobs)

    def run_pending_jobs() -> None:
        for job in pending_jobs:
            job()

    if not is_parallel or len(jobs) == 1:
        return run_pending_jobs()
    executor, thread_count = _get_thread_pool(os.getpid())
    futures = [executor.submit(run_pending_jobs) for _ in range(1, min(len(jobs), thread_count))]
    try:
        run_pending_jobs()
    finally:
        wait(futures)
    for future in futures:
        future.result()


@cache
def _get_thread_pool(process_id: int) -> tuple[ThreadPoolExecutor, int]:
    """Return a pool and its size. `process_id` is the cache key, because threads do not survive a fork."""
    thread_count = min(MAX_THREADS, cv2.getNumberOfCPUs())  # respects CPU affinity and container quotas
    return ThreadPoolExecutor(thread_count, "wmenv-rows"), thread_count


def _concatenate_chunks(chunks: list[Chunk]) -> Chunk:
    frames, *step_values = zip(*((chunk.frames, chunk.rewards, chunk.terminations) for chunk in chunks), strict=True)
    zeros = [0.0] * frames[0].shape[1]
    rewards, terminations = (
        [values[0] if values else zeros for values in column] if any(column) else None for column in step_values
    )
    concatenate = sys.modules["torch"].cat if is_on_accelerator(frames[0]) else np.concatenate
    return Chunk(concatenate(frames), rewards, terminations)
