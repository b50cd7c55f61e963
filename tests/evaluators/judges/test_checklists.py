import msgspec
import numpy as np
import pytest

from wmenv.checklists import Answer, Item, checklist_score
from wmenv.errors import InputError, UnmeasurableError
from wmenv.evaluators.judges import Inquiry


@pytest.mark.parametrize(("failed", "score"), [(None, 1), ("evolved", 0.75), ("identity", 0), ("legible", 0)])
def test_checklist_score_is_satisfied_fraction_unless_must_pass_item_fails(failed, score):
    kinds = "identity", "legible", "evolved", "height"
    assert checklist_score([Item(kind, "?", kind).make_answer(kind != failed) for kind in kinds]) == score


def test_checklist_score_rejects_empty_checklist():
    with pytest.raises(UnmeasurableError):
        checklist_score([])


def test_answer_from_numpy_bool_round_trips_through_json():
    answer = Item("a", "Did it rise?", "height").make_answer(np.float64(1) > 0, [True], "by 2 m")
    assert msgspec.json.decode(msgspec.json.encode(answer), type=Answer) == answer


def test_inquiry_rejects_duplicate_item_ids(inquiry):
    with pytest.raises(InputError, match="'same'"):
        Inquiry(inquiry.frames, "", [*inquiry.items, inquiry.items[0]])
