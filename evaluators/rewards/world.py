"""The reward components that come from the world metrics."""

from contextlib import suppress

import numpy as np

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.metrics import world
from wmenv.evaluators.rewards.appearance import score_loss

WORLD_METRICS = {
    "geometric_consistency": world.compute_geometric_consistency,
    "scene_persistence": world.compute_scene_persistence,
    "novel_view_quality": world.compute_novel_view_quality,
}
WORLD_COMPONENTS = (*WORLD_METRICS, "rigidity", "originality")
FILL_LOSS = 0.35, 0.25  # of the evidence for a fill; real scenes repeat and are symmetric in part
RIGIDITY_LOSS = 0.03, 0.4  # of the mean epipolar error, as for `score_loss`


def compute_world_components(evidence: Evidence, frame_indices: np.ndarray) -> dict[str, np.ndarray]:
    """Return the components that can be measured, for each step. `evidence` holds the frames at `frame_indices`."""
    components = {}
    for name, compute_metric in WORLD_METRICS.items():
        with suppress(UnmeasurableError):
            measure = compute_metric(evidence)
            curve = _interpolate_steps(np.asarray(measure.curve), frame_indices)
            # A metric may weight its worst frames more than their mean does.
            components[name] = curve * min(1, measure.value / max(curve.mean(), 1e-6))
    if "geometric_consistency" in components:
        components["rigidity"] = _compute_rigidity(evidence, frame_indices)
    if "novel_view_quality" in components and (fill_evidence := evidence.world.novel_views.fill_evidence) is not None:
        components["originality"] = np.full(frame_indices[-1], score_loss(fill_evidence, *FILL_LOSS))
    return components


def _compute_rigidity(evidence: Evidence, frame_indices: np.ndarray) -> np.ndarray:
    """Score the epipolar error itself, of which `geometric_consistency` tolerates a quarter."""
    errors = np.full(len(frame_indices), np.nan)
    for finding in evidence.world.rigidity:
        measured = finding.error_map[np.isfinite(finding.error_map)]
        errors[finding.frame_index] = measured.sum(dtype=float) / max(1, measured.size)
    return score_loss(_interpolate_steps(errors, frame_indices), *RIGIDITY_LOSS)


def _interpolate_steps(values: np.ndarray, frame_indices: np.ndarray) -> np.ndarray:
    """Return a value for each frame after the first, from the finite `values` at `frame_indices`."""
    is_finite = np.isfinite(values)
    return np.interp(np.arange(1, frame_indices[-1] + 1), frame_indices[is_finite], values[is_finite])
