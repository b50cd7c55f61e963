"""Adapts a Gymnasium vector env to Stable-Baselines3's `VecEnv`. Requires the `rl` extra."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import iterate
from stable_baselines3.common.vec_env import VecEnv

from wmenv.errors import InputError


class SB3VecEnv(VecEnv):
    """Wraps an env from `wmenv.make_vec`, in any autoreset mode. Add `VecMonitor` to log episode returns."""

    def __init__(self, envs: VectorEnv) -> None:
        if getattr(envs.unwrapped, "output", "numpy") != "numpy":
            raise InputError("Stable-Baselines3 requires arrays; create the env with output='numpy'")
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        observations, infos = self.envs.reset(seed=self._seeds, options=self._options if any(self._options) else None)
        self.reset_infos = [_get_row_info(infos, row) for row in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminations, truncations, infos = self.envs.step(self._actions)
        dones, row_infos = terminations | truncations, [_get_row_info(infos, row) for row in range(self.num_envs)]
        if dones.any():
            is_reset = "final_obs" in infos
            final_observations = (
                infos["final_obs"] if is_reset else [*iterate(self.envs.observation_space, observations)]
            )
            if not is_reset:
                observations, infos = self.envs.reset(options={"reset_mask": dones})
            for row in np.flatnonzero(dones).tolist():
                self.reset_infos[row] = _get_row_info(infos, row)
                row_infos[row] = row_infos[row].get("final_info", row_infos[row]) | {
                    "terminal_observation": final_observations[row],
                    "TimeLimit.truncated": bool(truncations[row] and not terminations[row]),
                }
        return observations, rewards.astype(np.float32), dones, row_infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Any:
        return self.envs.render()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """Return the vector env's attribute once for each index: rows have no attributes of their own."""
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.envs, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        """Call the vector env's method once, and return its result for each index."""
        return [getattr(self.envs, method_name)(*args, **kwargs)] * len(list(self._get_indices(indices)))

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _get_row_info(infos: dict[str, Any], row: int) -> dict[str, Any]:
    """Return the entries of `row` from Gymnasium's dict of arrays, in which "_key" masks "key"."""
    return {
        key: _get_row_info(values, row) if isinstance(values, dict) else values[row]
        for key, values in infos.items()
        if not key.startswith("_") and (f"_{key}" not in infos or infos[f"_{key}"][row])
    }
