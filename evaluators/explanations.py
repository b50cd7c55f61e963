"""Says in a sentence or two what cost a result the most, and where."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from wmenv.checklists import MUST_PASS_KINDS, Answer
from wmenv.errors import UnmeasurableError
from wmenv.evaluators import thresholds
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.frame_validity import find_runs
from wmenv.evaluators.metrics.base import Measure, Metric
from wmenv.evaluators.metrics.memory_symmetry import select_revisit_pairs
from wmenv.evaluators.metrics.terrain_geometry import compute_height_profile
from wmenv.evaluators.motion_descriptions import describe_deviation
from wmenv.evaluators.terrain_descriptions import describe_height_deviation
from wmenv.geometry import compute_rotation_angle
from wmenv.results import Result

MIN_EXPLAINED_LOSS = 0.03
MIN_RELATIVE_LOSS = 0.2  # of the largest loss; a smaller one is not mentioned
MAX_SENTENCES = 2
MIN_DESCRIBED_ROTATION_ERROR = 5  # degrees
MIN_DESCRIBED_GAP = 0.05  # of the farthest distance from the revisited pose


def explain_result(
    result: Result, metrics: Mapping[str, Metric], deciding: Mapping[str, Measure | None], evidence: Evidence
) -> str | None:
    """`deciding` has the measure of each metric that the score is made of, or None for one that the video missed."""
    if "status" in result.notes:
        return make_sentence(result.notes["status"])
    if failed := [name for name, passed in result.gates.items() if not passed]:
        return make_sentence(f"the score is 0 because {_describe_gate_failure(failed, result, evidence)}")
    if not deciding:
        return None
    losses = {
        name: 1 - metrics[name].normalize_value(measure.value) if measure else 1.0 for name, measure in deciding.items()
    }
    min_loss = max(MIN_EXPLAINED_LOSS, MIN_RELATIVE_LOSS * max(losses.values()))
    losing = sorted((name for name in losses if losses[name] > min_loss), key=lambda name: -losses[name])
    sentences = [
        make_sentence(_describe_loss(name, metrics[name], deciding[name], result, evidence))
        for name in losing[:MAX_SENTENCES]
    ]
    return " ".join(dict.fromkeys(sentences)) or f"No metric loses more than {MIN_EXPLAINED_LOSS:.0%}."


def make_sentence(clause: str) -> str:
    """Add the full stop, and capitalize a leading article or preposition but no file name."""
    is_prose = clause.partition(" ")[0] in ("a", "at", "from", "no", "the", "this")
    return (clause[0].upper() + clause[1:] if is_prose else clause).rstrip(".") + "."


def _describe_gate_failure(failed: list[str], result: Result, evidence: Evidence) -> str:
    if "intact" in failed:  # a video that collapses fails the motion gates as a consequence
        note = result.notes["intact"]
        if result.collapse is None or "from frame" in note:
            return note
        return f"the video collapses at frame {result.collapse.frame}: {note}"
    note = result.notes[failed[0]]
    if failed[0] != "executed" or "net motion" not in note:
        return note
    worst = max(result.segments, key=lambda item: (item.direction_error or 0) * (item.frames[1] - item.frames[0]))
    deviation = f"{_format_interval(*worst.frames)} {describe_deviation(evidence, *worst.frames)}"
    return deviation if len(result.segments) == 1 else f"the motion does not follow the command; at worst, {deviation}"


def _describe_loss(name: str, metric: Metric, measure: Measure | None, result: Result, evidence: Evidence) -> str:
    """Return the cause of the loss and its frames, followed by the metric's name and value."""
    if measure is None:
        return result.notes[name]
    label = metric.label or name
    with suppress(UnmeasurableError):  # a custom metric may reuse a built-in name without its requirements
        if cause := _describe_cause(name, measure, result, evidence):
            return f"{cause} ({label.lower()} {measure.value:.2f})"
    summary = f"{label} is {measure.value:.2f}"
    if measure.note:
        return f"{summary}: {measure.note}"
    is_fraction = metric.value_range == (0, 1) and metric.higher_is_better
    if is_fraction and measure.curve is not None and np.isfinite(measure.curve).any():
        return f"{summary}, and lowest {_format_interval(*_find_worst_interval(measure.curve))}"
    return summary


def _describe_cause(name: str, measure: Measure, result: Result, evidence: Evidence) -> str | None:
    """Return a clause for a built-in metric, or None for any other."""
    match name:
        case "world_quality" | "motion_magnitude":
            return measure.note
        case "checklist":
            return _describe_failed_items([answer for answer in measure.answers if not answer.satisfied])
        case "trajectory_accuracy" | "subject_control" if measure.curve is not None:
            return _describe_worst_segment(measure.curve, result, evidence)
        case "trajectory_tolerance" if measure.curve is not None:
            first, last = _find_worst_interval(measure.curve)
            return _describe_pose_error(first, last, evidence)
        case "memory_symmetry" if measure.curve is not None:
            return measure.note or _describe_worst_revisit(measure.curve, evidence)
        case "trajectory_alignment":
            return _describe_return(evidence)
        case "terrain_geometry" if terrain := evidence.command.terrain:
            target = "subject" if evidence.command.subject else "camera"
            return describe_height_deviation(compute_height_profile(evidence), terrain, target)
    return None


def _describe_failed_items(failed: list[Answer]) -> str | None:
    if not failed:
        return None
    first = min(failed, key=lambda answer: answer.kind not in MUST_PASS_KINDS)
    if first.kind in MUST_PASS_KINDS:
        return f'the judge answers no to "{first.question}", which must pass'
    others = f" and to {len(failed) - 1} more question{'s' * (len(failed) > 2)}" if len(failed) > 1 else ""
    return f'the judge answers no to "{first.question}"{others}'


def _describe_worst_segment(curve: np.ndarray, result: Result, evidence: Evidence) -> str | None:
    """Describe the motion in the worst interval of the program segment with the largest total loss."""
    if not result.segments or not np.isfinite(curve[1:]).any():
        return None
    segments = [slice(item.frames[0] + 1, item.frames[1] + 1) for item in result.segments]
    worst = max(segments, key=lambda frames: np.nansum(1 - curve[frames]))
    first, last = (worst.start + index for index in _find_worst_interval(curve[worst]))
    return f"{_format_interval(first - 1, last)} {describe_deviation(evidence, first - 1, last)}"


def _describe_pose_error(first: int, last: int, evidence: Evidence) -> str:
    """A pose error accumulates, so the motion is described from the first frame."""
    where = f"{_format_interval(first, last)} the camera is off the commanded path"
    angle = np.degrees(compute_rotation_angle(evidence.made.poses[last], evidence.asked.poses[last]))
    if angle >= MIN_DESCRIBED_ROTATION_ERROR:
        return f"{where}, and faces {angle:.0f}° away from the commanded direction at frame {last}"
    return f"{where}: {describe_deviation(evidence, 0, max(1, last)).replace('the camera', 'it', 1)}"


def _describe_worst_revisit(curve: np.ndarray, evidence: Evidence) -> str:
    worst = max(select_revisit_pairs(evidence), key=lambda pair: pair.excursion * (1 - curve[pair.later_index]))
    earlier, later = worst[:2]
    return f"at frame {later} the camera is back at the pose of frame {earlier}, but the view differs"


def _describe_return(evidence: Evidence) -> str:
    revisit = evidence.find_commanded_revisits(thresholds.MAX_COMMANDED_GAP_FRACTION)[-1]
    start, end = revisit.earlier_index, revisit.later_index
    gaps = np.vstack(evidence.made.compute_distances(np.array([start]), np.arange(start, end + 1)))
    distance, angle = gaps[:, -1]
    min_gap = MIN_DESCRIBED_GAP * np.hypot(*gaps).max()
    faults = [f"has {distance / gaps[0].max():.0%} of the way left to go"] if distance > min_gap else []
    faults += [f"faces {np.degrees(angle):.1f}° away"] if angle > min_gap else []
    if not faults:
        return f"at frame {end} the camera is back at the pose of frame {start}, but it returns by a different route"
    return f"at frame {end} the camera should be back at the pose of frame {start}, but it {' and '.join(faults)}"


def _format_interval(first: int, last: int) -> str:
    return f"at frame {first}" if first == last else f"from frame {first} to {last}"


def _find_worst_interval(curve: np.ndarray) -> tuple[int, int]:
    """Return the first and last frame of the run with the largest total loss, of those with half the peak loss."""
    frames = np.flatnonzero(np.isfinite(curve))
    losses = 1 - curve[frames]
    runs = find_runs(losses >= losses.max() / 2)
    start, end = max(runs, key=lambda run: losses[slice(*run)].sum())
    return int(frames[start]), int(frames[end - 1])
