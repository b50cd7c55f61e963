"""Run and evaluate video world models as Gymnasium environments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wmenv.worlds.registry import register, register_envs

if TYPE_CHECKING:
    from wmenv.actions import Action
    from wmenv.api.camera_estimation import recover_camera
    from wmenv.api.evaluation import evaluate
    from wmenv.api.reward_pool import RewardPool
    from wmenv.api.video_scoring import score
    from wmenv.api.world_measurement import measure_world
    from wmenv.cases import Case
    from wmenv.env import WorldEnv
    from wmenv.evaluators.tasks import Task
    from wmenv.programs import Program
    from wmenv.report.regression import assert_no_regression, compare
    from wmenv.results import Result
    from wmenv.vector_env import make_vec
    from wmenv.worlds.base import Spec

__all__ = [
    "Action",
    "Case",
    "Program",
    "Result",
    "RewardPool",
    "Spec",
    "Task",
    "WorldEnv",
    "assert_no_regression",
    "compare",
    "evaluate",
    "make_vec",
    "measure_world",
    "recover_camera",
    "register",
    "score",
]

# Imported on first use, so that `import wmenv` and `wmenv --help` do not load numba and OpenCV.
_LAZY_EXPORTS = {
    "Action": "actions",
    "Case": "cases",
    "Program": "programs",
    "Result": "results",
    "RewardPool": "api.reward_pool",
    "Spec": "worlds.base",
    "Task": "evaluators.tasks",
    "WorldEnv": "env",
    "assert_no_regression": "report.regression",
    "compare": "report.regression",
    "evaluate": "api.evaluation",
    "make_vec": "vector_env",
    "measure_world": "api.world_measurement",
    "recover_camera": "api.camera_estimation",
    "score": "api.video_scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_EXPORTS:
        raise AttributeError(f"module 'wmenv' has no attribute {name!r}")
    return getattr(import_module(f"wmenv.{_LAZY_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


register_envs()
