"""Runs a batched model. Each row refers to a row of a batched state, which is gathered only if a call needs others."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from wmenv.worlds import worker
from wmenv.worlds.base import ControlInput, EpisodeStart, Spec
from wmenv.worlds.model_output import Chunk, call_model, is_on_accelerator, read_output
from wmenv.worlds.remote_model import RemoteModel
from wmenv.worlds.warm_up import ModelWarmer


class StateBatch:
    """A state that the model returned, and its number of rows."""

    def __init__(self, state: Any, row_count: int) -> None:
        self.state, self.row_count = state, row_count


RowReference = tuple[StateBatch, int]


class BatchedBackend:
    """Calls the model once for any list of rows. The model may modify the state that it receives in place."""

    has_state_methods = True

    def __init__(self, model: Any, spec: Spec, row_count: int, keep_tensors: bool) -> None:
        self._spec, self._keep_tensors = spec, keep_tensors
        is_remote = isinstance(model, RemoteModel)
        self._call_method = model.call_batched_method if is_remote else partial(worker.call_batched_method, model)
        self._gather_rows = model.gather_rows if is_remote else worker.gather_rows
        self._references: list[Any] = [None] * row_count
        self._warmer = ModelWarmer([model])
        self.device: Any = None
        """The accelerator that holds the state, if any."""

    def reset_rows(self, rows: Sequence[int], starts: list[EpisodeStart]) -> list[np.ndarray | None]:
        """Begin an episode in each of `rows`. Return None for each, which means that its first frame is its image."""
        self._warmer.warm_up_models()
        state = call_model(self._call_method, "reset_batch", len(rows), starts)
        if self._keep_tensors:
            worker.map_state(self._detect_device, state)
        self._assign_state(rows, state)
        return [None] * len(rows)

    def generate_rows(self, rows: Sequence[int], control: ControlInput) -> Chunk:
        references = [self._references[row] for row in rows]
        batch = references[0][0]
        is_full_batch = references == [(batch, index) for index in range(batch.row_count)]
        state = batch.state if is_full_batch else self._gather_references(references, copy_objects=False)
        output = call_model(self._call_method, "generate_batch", len(rows), state, control)
        self._assign_state(rows, output["state"])
        shape = len(rows), self._spec.count_frames(control.steps)
        return read_output(output, self._spec, "generate_batch", shape, self._keep_tensors)

    def get_states(self, rows: Sequence[int]) -> list[RowReference]:
        return self._copy_references([self._references[row] for row in rows])

    def set_states(self, rows: Sequence[int], states: list[RowReference]) -> None:
        self._warmer.warm_up_models()
        for row, reference in zip(rows, self._copy_references(states), strict=True):
            self._references[row] = reference

    def query_truth(self, row: int) -> dict[str, np.ndarray]:
        return {}

    def close(self) -> None:
        self._references = [None] * len(self._references)

    def _detect_device(self, leaf: Any) -> None:
        if is_on_accelerator(leaf):
            self.device = leaf.device

    def _assign_state(self, rows: Sequence[int], state: Any) -> None:
        batch = StateBatch(state, len(rows))
        for index, row in enumerate(rows):
            self._references[row] = batch, index

    def _copy_references(self, references: list[RowReference]) -> list[RowReference]:
        """Copy each source batch separately, because the shapes of states that grow with time differ."""
        copies = list(references)
        for positions in group_positions([batch for batch, _ in references]).values():
            state = self._gather_references([references[position] for position in positions], copy_objects=True)
            batch = StateBatch(state, len(positions))
            for index, position in enumerate(positions):
                copies[position] = batch, index
        return copies

    def _gather_references(self, references: list[RowReference], copy_objects: bool) -> Any:
        groups = group_positions([batch for batch, _ in references])
        parts = [
            (batch.state, [references[position][1] for position in positions]) for batch, positions in groups.items()
        ]
        order = np.argsort(np.concatenate(list(groups.values())))
        return call_model(self._gather_rows, parts, order, copy_objects)


def group_positions(keys: Sequence[Any]) -> dict[Any, list[int]]:
    """Return the indices at which each distinct key occurs, in order of first occurrence."""
    groups: dict[Any, list[int]] = {key: [] for key in dict.fromkeys(keys)}
    for position, key in enumerate(keys):
        groups[key].append(position)
    return groups
