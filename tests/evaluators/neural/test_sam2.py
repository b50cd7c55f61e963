import numpy as np
import pytest

import wmenv
from support import clips
from wmenv.cases import Subject
from wmenv.evaluators.neural.sam2 import Sam2Tracker
from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.evaluators.perception.subject.roi import compute_bounding_box

EPISODE = "D:40", "subject:1", "sim-push-in"


@pytest.mark.slow
def test_sam2_tracks_subject_from_loose_box(torch, capfd):
    """Run the published model, a 160 MB download on first use, on two frames."""
    pytest.importorskip("transformers")
    frames, boxes = clips.get_frames(*EPISODE), clips.get_recording(*EPISODE).truth["subject_box"]
    first, last = (FramePyramid(frames[index].copy(), (slice(None), slice(None))) for index in (0, -1))
    state, tracker = torch.get_rng_state(), Sam2Tracker()
    loose = Subject(box=tuple(boxes[0] + np.array([-8, -8, 8, 8])), in_pixels=True)
    assert compute_bounding_box(tracker.initialize_mask(first, loose)) == pytest.approx(boxes[0], abs=4)
    assert compute_bounding_box(tracker.propagate_mask(last, None)) == pytest.approx(boxes[-1], abs=4)
    assert torch.equal(torch.get_rng_state(), state) and capfd.readouterr().out == ""


def test_missing_weights_give_unscored_result_with_expected_path(torch, weights_directory):
    result = wmenv.score(clips.get_frames(*EPISODE)[:3], "D", subject=(190, 80, 230, 180), tracker="sam2")
    assert (result.status, result.score) == ("unscored", None)
    assert str(weights_directory / "sam2.1-hiera-tiny") in result.notes["status"]
