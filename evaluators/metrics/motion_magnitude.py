"""Motion magnitude: whether the camera moves far enough for its world to be tested, and by the angles it was given."""

from math import degrees, radians

import numpy as np

from wmenv.errors import UnmeasurableError
from wmenv.evaluators.camera_motion import ROTATION, TRANSLATION
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.metrics.base import Measure, Metric

# The floors for full credit, for translation and rotation: a fraction of the commanded amount, up to a maximum in
# apparent radians. They are low because key speeds differ between models, and translation depends on scene depth.
FLOOR_FRACTIONS, MAX_FLOORS = np.array([1 / 6, 1 / 3]), np.array([radians(3.5), radians(15)])
# The factor within which a rotation matches the angle that the model was given. It covers focal length error.
ANGLE_TOLERANCE = 1.25
MIN_CHECKED_ANGLE = radians(5)


def compute_motion_magnitude(evidence: Evidence) -> Measure:
    if not evidence.asked.steps.any():
        raise UnmeasurableError("no motion was commanded")
    steps = evidence.made.steps, evidence.observable_commanded_steps
    amounts = [_sum_along_command(*(motion[:, part] for motion in steps)) for part in (TRANSLATION, ROTATION)]
    estimated, commanded = np.array(amounts).T
    travel, floor = np.hypot(*estimated), np.hypot(*np.minimum(FLOOR_FRACTIONS * commanded, MAX_FLOORS))
    measures = [Measure(1.0)]
    if travel < floor:
        note = (
            f"the view moved by {degrees(travel):.1f}° along the command, and full credit needs {degrees(floor):.1f}°"
        )
        measures.append(Measure(travel / floor, note=note))
    if evidence.command.has_exact_angles and commanded[1] >= MIN_CHECKED_ANGLE:
        ratio = min(estimated[1], commanded[1]) / max(estimated[1], commanded[1])
        note = f"the camera rotated by {degrees(estimated[1]):.0f}° instead of {degrees(commanded[1]):.0f}°"
        measures.append(Measure(ANGLE_TOLERANCE * ratio, note=note))
    return min(measures, key=lambda measure: measure.value)


def _sum_along_command(estimated: np.ndarray, commanded: np.ndarray) -> tuple[float, float]:
    """Return the total of the (N, 3) `estimated` steps along the `commanded` ones, and the total of those."""
    lengths = np.linalg.norm(commanded, axis=1)
    along = (estimated * commanded).sum(axis=1) / np.maximum(lengths, 1e-12)
    return max(0.0, float(along.sum())), float(lengths.sum())


MOTION_MAGNITUDE = Metric(
    compute_motion_magnitude,
    MOTION_EXTRACTORS,
    label="Motion magnitude",
    category="control",
    description="Whether the camera moves far enough, and rotates by the angles that it was given.",
)
