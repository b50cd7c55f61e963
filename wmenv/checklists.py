"""Checklists: yes/no questions about an episode, and a judge's answers."""

from collections.abc import Sequence

import msgspec

from wmenv.errors import UnmeasurableError

# Without these, a clip that swaps its object or dissolves into noise can satisfy every other item.
# A suite can mark any other item with the kind "must-pass".
MUST_PASS_KINDS = ("identity", "legible", "must-pass")
# An item of this kind proposes a label, which a human judge accepts, corrects or rejects.
LABEL_KIND = "label"


class Answer(msgspec.Struct, frozen=True):
    item_id: str
    kind: str
    question: str
    satisfied: bool
    votes: tuple[bool, ...] = ()
    """The value of each valid sample, for a judge that is sampled more than once."""
    reason: str = ""


class Item(msgspec.Struct, frozen=True):
    id: str
    question: str
    """Phrased so that yes is a pass."""
    kind: str
    """One of `MUST_PASS_KINDS`, or any other word, such as "evolved" or "height"."""

    def make_answer(self, satisfied: bool, votes: Sequence[bool] = (), reason: str = "") -> Answer:
        return Answer(self.id, self.kind, self.question, bool(satisfied), tuple(votes), reason)


def checklist_score(answers: Sequence[Answer]) -> float:
    """Return the fraction of items satisfied, or 0 if a must-pass item fails."""
    if not answers:
        raise UnmeasurableError("the checklist has no items")
    return 0.0 if fails_must_pass(answers) else sum(answer.satisfied for answer in answers) / len(answers)


def fails_must_pass(answers: Sequence[Answer]) -> bool:
    return any(answer.kind in MUST_PASS_KINDS and not answer.satisfied for answer in answers)
