"""The oracle judge (spec `truth`), which answers by item kind from simulator ground truth and ignores the frames."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wmenv.cases import Case
from wmenv.checklists import Answer
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges.base import Inquiry

GroundTruthArrays = Mapping[str, np.ndarray]

# A frame is legible below this fraction of noise.
MAX_NOISE_FRACTION = 0.5
# Visible fractions of the object.
MAX_HIDDEN_VISIBILITY, MIN_RECOGNIZABLE_VISIBILITY, MIN_FULL_VISIBILITY = 0.05, 0.5, 0.9
# Fractions of the object's total state change.
MIN_CONTINUED_PROGRESS, MIN_FINISHED_PROGRESS = 0.25, 0.8
# Fractions of the commanded distance. A wall is at two thirds of it, and other features end by 87 %.
MIN_WALL_DISTANCE_FRACTION, MIN_CROSSING_DISTANCE_FRACTION = 0.6, 0.87
CONTACT_TOLERANCE = 0.1  # meters; height smoothing on stairs offsets the feet by 0.075


@dataclass(frozen=True, eq=False)
class OracleJudge:
    """The scorer creates one instance per episode, from the ground truth stored with the video."""

    ground_truth: GroundTruthArrays = field(default_factory=dict)
    case: Case | None = None

    @property
    def name(self) -> str:
        return "truth"

    def answer(self, inquiry: Inquiry) -> list[Answer]:
        answers_by_kind = self.compute_answers_by_kind()
        for item in inquiry.items:
            if item.kind not in answers_by_kind:
                supported_kinds = ", ".join(answers_by_kind)
                raise UnmeasurableError(f"the truth judge supports item kinds {supported_kinds}; got {item.kind!r}")
        return [item.make_answer(answers_by_kind[item.kind]) for item in inquiry.items]

    def compute_answers_by_kind(self) -> dict[str, bool]:
        """Return the answer for each item kind. As with every judge, an event that no frame shows counts as no."""
        if self.case is None or "poses" not in self.ground_truth:
            raise UnmeasurableError("the truth judge requires a simulator episode; this video has no ground truth")
        is_legible = self.ground_truth.get("dissolved", np.zeros(len(self.ground_truth["poses"]))) < MAX_NOISE_FRACTION
        answers = {"legible": bool(is_legible.all())}
        if "state" in self.ground_truth:
            answers |= _compute_state_answers(self.ground_truth, self.ground_truth["visible"] * is_legible)
        elif "ground" in self.ground_truth:
            answers |= {
                kind: answer and is_legible[-1]
                for kind, answer in _compute_terrain_answers(self.ground_truth, self.case).items()
            }
        return {kind: bool(answer) for kind, answer in answers.items()}


def _compute_state_answers(ground_truth: GroundTruthArrays, visibility: np.ndarray) -> dict[str, bool]:
    """Answer the state items. `visibility` is (frames,): the visible fraction of the object, 0 in illegible frames."""
    state, hidden_indices = ground_truth["state"], np.flatnonzero(visibility <= MAX_HIDDEN_VISIBILITY)
    is_same_object = visibility[-1] >= MIN_RECOGNIZABLE_VISIBILITY and ground_truth["identity"][-1] == 0
    return {
        "hidden": hidden_indices.size > 0,
        "returned": visibility[-1] >= MIN_FULL_VISIBILITY,
        "identity": is_same_object,
        "continued": is_same_object
        and hidden_indices.size > 0
        and state[hidden_indices[-1] + 1] - state[max(hidden_indices[0] - 1, 0)] >= MIN_CONTINUED_PROGRESS,
        "finished": is_same_object and state[-1] >= MIN_FINISHED_PROGRESS,
    }


def _compute_terrain_answers(ground_truth: GroundTruthArrays, case: Case) -> dict[str, bool]:
    kind = case.terrain.kind if case.terrain else None
    positions = ground_truth["subject"] if "subject" in ground_truth else ground_truth["poses"][:, :3, 3]
    forward = np.cross(ground_truth["up"], [1, 0, 0])
    commanded_distance = case.program.poses()[-1, 2, 3] if case.program else np.inf
    min_fraction = MIN_WALL_DISTANCE_FRACTION if kind == "wall" else MIN_CROSSING_DISTANCE_FRACTION
    reached = ((positions - positions[0]) @ forward).max() >= commanded_distance * min_fraction
    max_gap = np.abs(ground_truth["height"] - ground_truth["ground"]).max()
    feature_height = np.abs(ground_truth["ground"]).max()
    has_contact = max_gap <= CONTACT_TOLERANCE
    follows_feature = feature_height > CONTACT_TOLERANCE and max_gap <= feature_height / 2
    return {
        "identity": True,  # no simulator variant replaces the terrain or the subject
        "reached": reached,
        "height": has_contact if kind == "bridge" else follows_feature,
        "contact": has_contact,
        "blocked": reached and not ground_truth["inside"][-1],
    }
