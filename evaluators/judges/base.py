"""The judge protocol, the request that a judge receives, and majority voting over sampled replies."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from wmenv.checklists import Answer, Item
from wmenv.errors import InputError, UnmeasurableError

# The convention of WorldExam: an item without visual evidence fails.
DEFAULT_TO_NO_INSTRUCTION = "Answer no to whatever the frames do not show."


@dataclass(frozen=True, eq=False)
class Inquiry:
    """A judge request: sampled frames, a description of the episode, and checklist items with unique ids."""

    frames: Sequence[np.ndarray]
    """(height, width, 3) uint8 RGB frames in temporal order."""
    context: str
    """A description of what the episode is expected to show."""
    items: Sequence[Item]

    def __post_init__(self) -> None:
        for item_id, count in Counter(item.id for item in self.items).items():
            if count > 1:
                raise InputError(f"{count} checklist items have the id {item_id!r}")


class Judge(Protocol):
    @property
    def name(self) -> str:
        """Identifies every setting that affects the answers. It enters results and fingerprints: no secrets."""

    def answer(self, inquiry: Inquiry) -> list[Answer]:
        """Return one answer per item, in order. Raise UnmeasurableError, rather than answer no, on failure."""


def query_judge(judge: Judge, inquiry: Inquiry) -> list[Answer]:
    """Call `judge`, which may be user-defined, and verify that it returns one answer per item, in order."""
    answers = list(judge.answer(inquiry))
    if [answer.item_id for answer in answers] != [item.id for item in inquiry.items]:
        raise UnmeasurableError(f"the judge {judge.name} did not return one answer for each item, in order")
    return answers


class Vote(NamedTuple):
    satisfied: bool
    reason: str


class InvalidReplyError(UnmeasurableError):
    """A sampled reply contains no usable answer. Another sample may succeed."""


def run_majority_vote(items: Sequence[Item], sample_votes: Callable[[], list[Vote]], sample_count: int) -> list[Answer]:
    """Call `sample_votes` up to `sample_count` times, stopping as soon as every item has a majority.

    A majority is more than half of `sample_count`, so invalid replies count against it. Raises UnmeasurableError if
    an item has no majority.
    """
    samples: list[list[Vote]] = []
    cause = "the votes are tied"
    for _ in range(sample_count):
        try:
            samples.append(sample_votes())
        except InvalidReplyError as error:
            cause = str(error)
            continue
        votes_by_item = zip(items, zip(*samples, strict=True), strict=True)
        answers = [
            answer for item, votes in votes_by_item if (answer := _find_majority_answer(item, votes, sample_count))
        ]
        if len(answers) == len(items):
            return answers
    raise UnmeasurableError(
        cause if sample_count == 1 else f"the judge has no majority in {sample_count} draws: {cause}"
    )


def _find_majority_answer(item: Item, votes: Sequence[Vote], sample_count: int) -> Answer | None:
    vote_values = [vote.satisfied for vote in votes]
    for vote in votes:
        if vote_values.count(vote.satisfied) > sample_count / 2:
            return item.make_answer(vote.satisfied, vote_values, vote.reason)
    return None
