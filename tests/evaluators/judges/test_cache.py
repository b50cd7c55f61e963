from dataclasses import dataclass, field, replace

import pytest

from wmenv.checklists import Item
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges import CachedJudge, read_cached_answers


@dataclass
class AlwaysYesJudge:
    name: str = "always-yes"
    queried_ids: list = field(default_factory=list)

    def answer(self, inquiry):
        self.queried_ids += [item.id for item in inquiry.items]
        return [item.make_answer(True, reason=item.question) for item in inquiry.items]


def test_cache_forwards_only_uncached_items(inquiry, tmp_path):
    judge = AlwaysYesJudge()
    CachedJudge(judge, tmp_path).answer(inquiry)
    items = [Item("lit", "Is it lit?", "evolved"), Item("renamed", inquiry.items[0].question, "legible")]
    answers = CachedJudge(judge, tmp_path).answer(replace(inquiry, items=items))
    assert judge.queried_ids == ["same", "burnt", "lit"]
    assert answers == [item.make_answer(True, reason=item.question) for item in items]


def test_cache_stores_nothing_if_judge_omits_an_item(inquiry, tmp_path):
    judge = AlwaysYesJudge()
    judge.answer = lambda inquiry: [inquiry.items[0].make_answer(False)]
    with pytest.raises(UnmeasurableError, match="one answer for each item"):
        CachedJudge(judge, tmp_path).answer(inquiry)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("change", ["pixel", "order", "shape", "context", "judge"])
def test_cache_key_depends_on_frames_context_and_judge(inquiry, tmp_path, change):
    CachedJudge(AlwaysYesJudge(), tmp_path).answer(inquiry)
    assert list(read_cached_answers(tmp_path, "always-yes", inquiry)) == ["same", "burnt"]
    frames = [frame.copy() for frame in inquiry.frames]
    frames[1][5, 5, 1] = 1
    changed = {
        "pixel": replace(inquiry, frames=frames),
        "order": replace(inquiry, frames=inquiry.frames[::-1]),
        "shape": replace(inquiry, frames=[frame.reshape(32, 24, 3) for frame in inquiry.frames]),
        "context": replace(inquiry, context="Ice melts."),
        "judge": inquiry,
    }[change]
    assert read_cached_answers(tmp_path, "another" if change == "judge" else "always-yes", changed) == {}
