"""The names and weights of the reward components, and their combination."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np

from wmenv.errors import InputError, make_unknown_name_error
from wmenv.evaluators.rewards.world import WORLD_COMPONENTS

COMPONENTS = ("control", "speed", *WORLD_COMPONENTS, "sharpness", "noise", "smoothness", "retention", "start_image")
WORLD_GROUP = "world_quality"
# What the lowest quality costs a clip with a control of 0, where the product gives no signal.
STATIC_QUALITY_PENALTY = 0.25


def resolve_weights(weights: Mapping[str, float] | None) -> dict[str, float]:
    """Return the weight of every component: 1 unless `weights` names it, or names its group."""
    weights = {} if weights is None else weights
    if not isinstance(weights, Mapping):
        raise InputError(f"weights must map component names to numbers, got {weights!r}")
    for name, weight in weights.items():
        if name not in (*COMPONENTS, WORLD_GROUP):
            raise make_unknown_name_error("reward component", str(name), [*COMPONENTS, WORLD_GROUP])
        if not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
            raise InputError(f"the weight of {name} must be a finite number of at least 0, got {weight!r}")
    defaults = dict.fromkeys(WORLD_COMPONENTS, weights.get(WORLD_GROUP, 1))
    resolved = {name: float(weights.get(name, defaults.get(name, 1))) for name in COMPONENTS}
    if not any(resolved.values()):
        raise InputError("at least one weight must be greater than 0")
    return resolved


def combine_components(components: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> np.ndarray:
    """Return the per-step rewards in [-1, 1], which never fall when a component rises."""
    factors = {name: np.abs(values) ** weights[name] for name, values in components.items()}
    control, speed = factors.pop("control"), np.nan_to_num(factors.pop("speed"), nan=1)
    quality = np.nanprod(list(factors.values()), axis=0)
    if weights["control"]:
        control = np.copysign(control, components["control"])
    penalty = STATIC_QUALITY_PENALTY * (1 - quality) * (1 - np.abs(control))
    return np.where(control > 0, control * speed * quality, control) - penalty
