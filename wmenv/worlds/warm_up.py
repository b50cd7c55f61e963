"""Calls `warm_up` on models in this process. `RemoteModel` does the same for a model in a worker."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from wmenv.errors import InputError, ModelError
from wmenv.worlds.model_output import call_model
from wmenv.worlds.remote_model import RemoteModel

# Keyed by id(model), so that an instance that several envs share loads its weights once.
_warm_models: "WeakValueDictionary[int, Any]" = WeakValueDictionary()


class ModelWarmer:
    """Defers the `warm_up` of `models` until a supported case needs their weights."""

    def __init__(self, models: Iterable[Any]) -> None:
        self._pending = [model for model in models if hasattr(model, "warm_up") and not isinstance(model, RemoteModel)]

    def warm_up_models(self) -> None:
        """Raise InputError if loading fails, which stops a run instead of failing each of its episodes."""
        while self._pending:
            if id(model := self._pending[0]) not in _warm_models:
                try:
                    call_model(model.warm_up)
                except ModelError as error:
                    raise InputError(f"the model cannot be loaded: {error}") from error
                with suppress(TypeError):  # a class with __slots__ may not support weak references
                    _warm_models[id(model)] = model
            del self._pending[0]
