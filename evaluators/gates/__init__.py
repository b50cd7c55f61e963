"""Pass/fail checks of a video. An episode that fails any gate scores 0, regardless of its metrics."""

from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.gates.camera import CAMERA_GATES, Gate
from wmenv.evaluators.gates.start_image import check_start_image, is_start_image_known
from wmenv.evaluators.gates.subject import SUBJECT_GATES

START_IMAGE_GATES: dict[str, Gate] = {"start_image_matches": check_start_image}
GATE_NAMES = frozenset({*CAMERA_GATES, *SUBJECT_GATES, *START_IMAGE_GATES})


def select_gates(evidence: Evidence) -> dict[str, Gate]:
    """Return the default protocol's gates that apply to `evidence`."""
    motion_gates = SUBJECT_GATES if evidence.controls_subject else CAMERA_GATES
    return motion_gates | START_IMAGE_GATES if is_start_image_known(evidence) else motion_gates
