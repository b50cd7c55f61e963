"""A proxy for a model in a worker process."""

import uuid
import weakref
from collections.abc import Mapping
from functools import partial
from typing import Any, NoReturn

from wmenv.errors import InputError, ModelError
from wmenv.worlds import worker
from wmenv.worlds.redaction import SecretMasker
from wmenv.worlds.settings import LaunchConfig
from wmenv.worlds.worker_client import WorkerProcess


class RemoteState:
    """A handle to an immutable model state in a worker, which frees the state when the handle is garbage-collected."""

    def __init__(self, process: WorkerProcess, handle: int) -> None:
        self.process, self.handle = weakref.ref(process), handle
        weakref.finalize(self, process.released_handles.append, handle)

    def __deepcopy__(self, memo: object) -> "RemoteState":
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("the state of a model in a worker cannot be pickled, because it stays in the worker process")


class RemoteModel:
    """A proxy for a model in a worker process, which it restarts after a crash.

    It exposes the methods that the model defines. A model function is exposed as `function`.
    """

    def __init__(self, target: str, settings: Mapping[str, Any], launch: LaunchConfig, masker: SecretMasker) -> None:
        self._load_arguments, self._launch, self._masker = [target, settings], launch, masker
        self._methods: list[str] = []
        self._has_loaded = self._has_lost_episode = False
        self.expected_digests: Mapping[str, str] = {}
        """If not empty, the digests that the model's files must have after each load."""
        self._start_worker()

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_methods", ()):
            raise AttributeError(name)
        return getattr(self, f"_{name}") if name in worker.STATE_METHODS else partial(self._call_method, name)

    @property
    def function(self) -> Any:
        """The model as a function of `start` and `control`, or None if it is not a function."""
        return partial(self._call_method, "__call__") if "__call__" in self._methods else None

    @property
    def state_store_id(self) -> str | None:
        """The id of the process that keeps the model's states; None if the model has none."""
        return self._process_id if set(self._methods) & set(worker.STATE_METHODS) else None

    def close(self) -> None:
        self._process.close()

    def call_batched_method(self, method: str, row_count: int, *arguments: Any) -> Any:
        """Run `worker.call_batched_method` in the worker. States are `RemoteState` handles."""
        return getattr(self, method)(row_count, *arguments)

    def gather_rows(self, parts: list[tuple[RemoteState, Any]], order: Any, copy_objects: bool) -> RemoteState:
        """Run `worker.gather_rows` in the worker."""
        handles = [(self._get_handle(state), rows) for state, rows in parts]
        return RemoteState(self._process, self._call_state_method("gather_rows", handles, order, copy_objects))

    def _reset_batch(self, row_count: int, starts: list[worker.EpisodeStart]) -> RemoteState:
        handle = self._call_state_method("reset_batch", [vars(start) for start in starts])
        return RemoteState(self._process, handle)

    def _generate_batch(self, row_count: int, state: RemoteState, control: worker.ControlInput) -> dict[str, Any]:
        output = self._call_state_method("generate_batch", row_count, self._get_handle(state), vars(control))
        return output | {"state": RemoteState(self._process, output["state"])}

    def _get_state(self) -> RemoteState | None:
        """Return None if the worker has exited, and the state is lost."""
        return RemoteState(self._process, self._call_state_method("get_state")) if self._process.is_running else None

    def _set_state(self, state: RemoteState) -> None:
        self._call_state_method("set_state", self._get_handle(state))
        self._has_lost_episode = False

    def _get_handle(self, state: RemoteState) -> int:
        if not (isinstance(state, RemoteState) and state.process() is self._process and self._process.is_running):
            raise ModelError(
                "this state is not in the model's worker: it is from another env, or the worker has exited"
            )
        return state.handle

    def _call_state_method(self, method: str, *arguments: Any) -> Any:
        self._prepare_worker(method)
        pending = self._process.released_handles
        released = [pending.pop() for _ in range(len(pending))]  # the garbage collector may append concurrently
        return self._process.call_method(method, [released, *arguments], self._launch.time_limit)

    def _start_worker(self) -> None:
        self._process, self._process_id = WorkerProcess(self._launch, self._masker), uuid.uuid4().hex
        model_info = self._process.call_method("make", self._load_arguments, self._launch.load_limit)
        self._methods, self._is_warm = model_info["methods"], False
        self.worker_packages = {f"worker's {name}": version for name, version in model_info["packages"].items()}
        if model_info["spec"] is not None:
            self.spec = model_info["spec"]

    def _call_method(self, method: str, *records: Any) -> Any:
        if method in ("generate", "truth") and (self._has_lost_episode or not self._process.is_running):
            raise ModelError("the model's worker has exited, and its episode is lost; call reset()")
        self._prepare_worker(method)
        result = self._process.call_method(method, [vars(record) for record in records], self._launch.time_limit)
        self._has_lost_episode &= method != "reset"
        return result

    def _prepare_worker(self, method: str) -> None:
        if not self._process.is_running:
            self._restart_worker()
        if not self._is_warm and method != "native":
            self._warm_up()

    def _restart_worker(self) -> None:
        self._has_lost_episode = True
        try:
            self._start_worker()
        except InputError as error:  # the first start succeeded, so this fails the episode and not the run
            raise ModelError(f"the model could not be restarted: {error}") from None

    def _warm_up(self) -> None:
        """Load the weights. A failure on the first load is an InputError, so that it is not retried per episode."""
        try:
            if "warm_up" in self._methods:
                self._process.call_method("warm_up", [], self._launch.load_limit)
        except ModelError as error:
            raise error if self._has_loaded else InputError(f"the model cannot be loaded: {error}") from None
        if self.expected_digests:
            check_digests_unchanged(
                self._process.call_method("digests", [], self._launch.load_limit), self.expected_digests
            )
        self._is_warm = self._has_loaded = True


def check_digests_unchanged(current: Mapping[str, str], expected: Mapping[str, str]) -> None:
    """Raise InputError if any digest in `current` differs from its entry in `expected`."""
    if changed := [part for part, digest in current.items() if expected.get(part) != digest]:
        raise InputError(f"{' and '.join(changed)} changed after the run began; the episodes already stored are kept")
