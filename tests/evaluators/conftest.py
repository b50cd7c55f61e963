import numpy as np
import pytest

from support import clips


@pytest.fixture(scope="session")
def get_subject_boxes():
    """Return a function that gives the (N, 4) ground-truth subject boxes of a simulator episode."""
    return lambda program, scene, model="sim": clips.get_recording(program, scene, model).truth["subject_box"]


@pytest.fixture(scope="session")
def make_subject_masks(get_subject_boxes):
    def make_masks(program, scene, model="sim"):
        boxes = get_subject_boxes(program, scene, model)
        filled = np.zeros((len(boxes), 240, 416), bool)
        for mask, (left, top, right, bottom) in zip(filled, np.rint(boxes).astype(int), strict=True):
            mask[top:bottom, left:right] = True
        return filled

    return make_masks
