"""Compares two vector envs step by step."""

import numpy as np
from gymnasium.vector import AutoresetMode


def assert_same_values(actual, expected):
    """Compare observations or infos. Entries that an info's mask excludes are ignored."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key, value in expected.items():
            mask = slice(None) if isinstance(value, dict) else expected.get(f"_{key}", slice(None))
            assert_same_values(*((actual[key], value) if isinstance(value, dict) else (actual[key][mask], value[mask])))
    elif isinstance(expected, tuple) or np.asarray(expected).dtype.hasobject:
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same_values(actual_item, expected_item)
    else:
        np.testing.assert_array_equal(actual, expected)


def assert_same_rollout(envs, reference, steps, options=None):
    """Step both envs with the same random actions, through at least one episode end."""
    assert (envs.observation_space, envs.action_space) == (reference.observation_space, reference.action_space)
    assert_same_values(envs.reset(seed=3, options=options), reference.reset(seed=3, options=options))
    reference.action_space.seed(0)
    end_count = 0
    for _ in range(steps):
        actions = reference.action_space.sample()
        assert_same_values(envs.step(actions), expected := reference.step(actions))
        end_count += (mask := expected[2] | expected[3]).sum()
        if mask.any() and reference.metadata["autoreset_mode"] == AutoresetMode.DISABLED:
            assert_same_values(envs.reset(options={"reset_mask": mask}), reference.reset(options={"reset_mask": mask}))
    assert end_count
