"""Tasks, which combine metrics into a score. No built-in task needs network weights."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from wmenv.errors import InputError
from wmenv.evaluators.commands import Command
from wmenv.evaluators.metrics.base import MetricLike
from wmenv.evaluators.perception.reference_comparison import MAX_PSNR
from wmenv.plugins import wrap_plugin_errors

LOSSLESS_PSNR = 50  # dB; a smaller error is below that of video compression


def compute_geometric_mean(values: Sequence[float]) -> float:
    return math.prod(values) ** (1 / len(values))


def _combine_loop_metrics(values: Sequence[float]) -> float:
    return compute_geometric_mean(values[:-1]) * values[-1]


def _combine_psnr_and_ssim(values: Sequence[float]) -> float:
    psnr, ssim = values[0] * MAX_PSNR, 2 * values[1] - 1
    return compute_geometric_mean([min(1, psnr / LOSSLESS_PSNR), max(0, ssim)])


@dataclass(frozen=True)
class Task:
    """A scoring rule: 100 times `combine` of the values of `measures`, or 0 if a gate fails."""

    name: str
    measures: Sequence[MetricLike]
    """Names of built-in metrics, and custom metrics. `combine` receives their values scaled to [0, 1], with 1 best."""
    combine: Callable[[Sequence[float]], float] = compute_geometric_mean
    uses_world_quality: bool = False
    """Whether the task score is also multiplied by `motion_magnitude`, and the score by `world_quality`."""
    uses_gates: bool = True

    def compute_score(self, values: Sequence[float]) -> float:
        with wrap_plugin_errors(f"the task {self.name}"):
            combined = float(self.combine(values))
        if not 0 <= round(combined, 6) <= 1:
            raise InputError(f"the task {self.name} combined its measures into {combined}; expected a number in [0, 1]")
        return round(100 * combined, 2)


TASKS = {
    task.name: task
    for task in (
        Task("control", ["trajectory_accuracy"], uses_world_quality=True),
        Task("camera", ["trajectory_tolerance"], uses_world_quality=True),
        Task("memory", ["memory_symmetry", "trajectory_alignment"], uses_world_quality=True),
        Task("subject", ["subject_control"]),
        Task("state", ["checklist"], fmean),
        Task("terrain", ["checklist", "terrain_geometry"], fmean),
        Task("prediction", ["psnr", "ssim"], _combine_psnr_and_ssim, uses_gates=False),
        Task("quality", []),
    )
}


def select_task(tasks: Mapping[str, Task], command: Command) -> Task:
    """Return the task of `command`. A terrain task uses only the metrics that apply; a wall has no height profile."""
    task = tasks[command.task]
    if command.task == "memory" and command.program and not command.program.is_round_trip():
        # Without the route, frames played backward would pass for a return by another one.
        return replace(task, measures=[*task.measures, "trajectory_accuracy"], combine=_combine_loop_metrics)
    if command.task != "terrain":
        return task
    availability = {
        "checklist": command.checklist,
        "terrain_geometry": command.terrain and command.terrain.kind != "wall",
    }
    return Task(task.name, [name for name, is_available in availability.items() if is_available], task.combine)
