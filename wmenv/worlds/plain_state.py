"""Branching and thread parallelism for the built-in models, whose attributes are their whole state."""

import copy
from typing import Any, Self


class Immutable:
    """A base class for values that copies of a model share."""

    __slots__ = ()

    def __deepcopy__(self, memo: object) -> Self:
        return self


class _SavedAttributes(Immutable):
    def __init__(self, attributes: dict[str, Any]) -> None:
        self.attributes = attributes


class PlainStateModel:
    """A model without weights. Its instances share only `Immutable` values, so they can run in parallel threads."""

    def get_state(self) -> _SavedAttributes:
        return _SavedAttributes(copy.deepcopy(vars(self)))

    def set_state(self, state: _SavedAttributes) -> None:
        vars(self).update(copy.deepcopy(state.attributes))
