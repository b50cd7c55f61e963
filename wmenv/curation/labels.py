"""Labels a clip from five frames. One judge proposes labels, others verify them, and a human resolves disputes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from wmenv.checklists import LABEL_KIND, Answer, Item
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges import Inquiry, Judge, read_cached_answers

CONTEXT = "Footage for a test suite, which is being labelled."  # prompts are part of the answer cache key
MAX_LABEL_LENGTH = 40
HUMAN_JUDGE_NAME = "person"


class LabelFacet(NamedTuple):
    question: str
    values: tuple[str, ...]
    multi_valued: bool = False


FACETS = {
    "setting": LabelFacet("Is the setting {}?", ("indoor", "outdoor")),
    "scene": LabelFacet(
        "Is the kind of scene best called '{}'?",
        ("home", "office", "public building", "industrial site", "street", "highway", "countryside", "wilderness"),
    ),
    "conditions": LabelFacet(
        "Is the weather or lighting best called '{}'?",
        ("sunny", "overcast", "rain", "snow", "fog", "dusk", "night", "window light", "artificial light"),
    ),
    "viewpoint": LabelFacet(
        "Is the viewpoint best called '{}'?", ("on foot", "from a vehicle", "aerial", "third person")
    ),
    "entities": LabelFacet(
        "Can you see any {}?", ("people", "animals", "vehicles", "buildings", "plants", "furniture", "water"), True
    ),
}


class ClipLabel(msgspec.Struct, frozen=True):
    facet: str
    value: str
    by: Literal["model", "person"]
    state: Literal["unverified", "verified", "disputed", "accepted", "corrected", "rejected"]

    @property
    def is_valid(self) -> bool:
        return self.state not in ("disputed", "rejected")


@dataclass(frozen=True)
class LabelingJudges:
    """The judges that label clips. A Judge answers only yes or no, so each facet value is one question."""

    answer_directory: Path
    """The judges' answer cache. Cached human answers apply even when `reviewer` is None."""
    labeler: Judge
    screener: Judge
    """Screens first frames: the labeler, with a majority vote over three samples."""
    verifiers: Sequence[Judge] = ()
    reviewer: Judge | None = None
    facets: Mapping[str, LabelFacet] = field(default_factory=FACETS.copy)

    def propose_labels(self, frames: Sequence[np.ndarray]) -> list[ClipLabel]:
        """Propose labels for `frames` and verify them. Raises UnmeasurableError if a judge gives no answer."""
        pairs = [(facet, value) for facet, spec in self.facets.items() for value in spec.values]
        proposed = [
            pair for pair, applies in zip(pairs, self._query_judge(self.labeler, frames, pairs), strict=True) if applies
        ]
        if self.labeler.name == HUMAN_JUDGE_NAME:
            return [ClipLabel(facet, value, "person", "accepted") for facet, value in proposed]
        verifications = [self._query_judge(verifier, frames, proposed) for verifier in self.verifiers]
        agreed = [pair for index, pair in enumerate(proposed) if all(confirmed[index] for confirmed in verifications)]
        exclusive = [facet for facet, _ in agreed if not self.facets[facet].multi_valued]
        state: Literal["verified", "unverified"] = "verified" if verifications else "unverified"
        return [
            ClipLabel(
                facet, value, "model", state if (facet, value) in agreed and exclusive.count(facet) < 2 else "disputed"
            )
            for facet, value in proposed
        ]

    def review_labels(self, frames: Sequence[np.ndarray], labels: Sequence[ClipLabel]) -> list[ClipLabel]:
        """Apply the human reviewer's answers to the disputed `labels`. Unanswered ones stay disputed."""
        items = {
            label: Item(str(index), f"{label.facet.capitalize()}: {label.value}", LABEL_KIND)
            for index, label in enumerate(labels)
            if label.state == "disputed"
        }
        request = Inquiry(frames, f"{CONTEXT} The judges disagree on these labels.", list(items.values()))
        if self.reviewer:
            with suppress(UnmeasurableError):  # the reviewer skipped the form
                self.reviewer.answer(request)
        answers = read_cached_answers(self.answer_directory, HUMAN_JUDGE_NAME, request)
        reviews = {label: answers[item.id] for label, item in items.items() if item.id in answers}
        reviewed = [
            new for label in labels for new in (_apply_review(label, reviews[label]) if label in reviews else [label])
        ]
        # In a single-valued facet, a human label replaces a model label.
        human_facets = {label.facet for label in reviewed if label.by == "person" and label.is_valid}
        return [
            label
            for label in reviewed
            if label.by == "person" or label.facet not in human_facets or self.facets[label.facet].multi_valued
        ]

    def _query_judge(self, judge: Judge, frames: Sequence[np.ndarray], pairs: Sequence[tuple[str, str]]) -> list[bool]:
        items = [Item(f"{facet}:{value}", self.facets[facet].question.format(value), facet) for facet, value in pairs]
        return [answer.satisfied for answer in judge.answer(Inquiry(frames, CONTEXT, items))]


def _apply_review(label: ClipLabel, answer: Answer) -> Iterator[ClipLabel]:
    yield ClipLabel(label.facet, label.value, "person", "accepted" if answer.satisfied else "rejected")
    if not answer.satisfied and (correction := normalize_label(answer.reason)):
        yield ClipLabel(label.facet, correction, "person", "corrected")


def normalize_label(text: str) -> str:
    return " ".join(text.split()).lower()[:MAX_LABEL_LENGTH]


def get_label_values(labels: Sequence[ClipLabel]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label.value for label in labels if label.is_valid))


def build_prompt(labels: Sequence[ClipLabel]) -> str:
    """Format the valid labels as "Setting: outdoor. Scene: street. Entities: people, vehicles."."""
    facets = dict.fromkeys(label.facet for label in labels if label.is_valid)
    values = {facet: get_label_values([label for label in labels if label.facet == facet]) for facet in facets}
    return " ".join(f"{facet.capitalize()}: {', '.join(names)}." for facet, names in values.items())
