"""The result of a regression test, and its messages."""

from dataclasses import dataclass
from typing import NamedTuple

from wmenv.report.confidence_intervals import (
    IntervalEstimate,
)

OVERALL = "all"


class ScoreChange(NamedTuple):
    """The change in mean score, over all cases or one task type. Fields are keys of `wmenv compare --json`."""

    task: str
    cases: int
    base: float | None
    new: float | None
    difference: IntervalEstimate
    regressed: bool


class ScoreDrop(NamedTuple):
    case: str
    base: float
    new: float
    reason: str


class NewFailure(NamedTuple):
    case: str
    status: str
    reason: str


@dataclass(frozen=True)
class ModelComparison:
    """One model's baseline and new results. Fields are keys of `wmenv compare --json`."""

    base: str
    new: str
    changes: list[ScoreChange]
    falls: list[ScoreDrop]
    """The cases with the largest score drops."""
    unpaired: int
    """Number of cases that are excluded because only one side has a score."""
    unmeasured: int
    """Number of requested episodes that have no score in `new` and may have one in `base`."""
    new_failures: list[NewFailure]
    """The cases in which a larger fraction of the episodes is failed or unsupported in `new` than in `base`."""
    differences: list[str]
    """How the two sides differ in resolution, seeds or settings."""
    protocol: str
    factors: dict[str, tuple[float, float]]
    """The (base, new) means of "task_score" and "world_quality" on the shared cases, if the protocol has them."""

    @property
    def failure_messages(self) -> list[str]:
        messages = [
            f"{self.new} is worse than {self.base} {_format_scope(change.task)}: "
            f"{_format_difference(change.difference)}"
            for change in self.changes
            if change.regressed
        ]
        if self.new_failures:
            case, status, reason = self.new_failures[0]
            messages.append(
                f"{self.new} newly fails {len(self.new_failures)} of the cases; {case} is {status}: {reason}"
            )
        if self.unmeasured:
            messages.append(f"{self.new} is incomplete: {self.unmeasured} episodes have no score")
        return messages


@dataclass(frozen=True)
class Comparison:
    pairings: list[ModelComparison]
    unmatched: list[str]
    """Names of the models that appear on one side only."""

    @property
    def passed(self) -> bool:
        return not any(pairing.failure_messages for pairing in self.pairings)

    def __bool__(self) -> bool:
        """Return `passed`, so that `assert compare(...)` can fail."""
        return self.passed

    def __str__(self) -> str:
        lines = []
        for pairing in self.pairings:
            overall = f"{pairing.new} against {pairing.base}: {_format_difference(pairing.changes[0].difference)}"
            lines += pairing.failure_messages or [f"no regression in {overall}"]
            lines += [f"  note: {difference}" for difference in pairing.differences]
            lines += [
                f"  {drop.case}: {drop.base:.1f} to {drop.new:.1f}  {drop.reason}".rstrip() for drop in pairing.falls
            ]
        return "\n".join(lines)


def _format_scope(task: str) -> str:
    return "overall" if task == OVERALL else f"on {task} cases"


def _format_difference(difference: IntervalEstimate) -> str:
    """A nonzero bound of a significant difference keeps one significant digit, so that it never appears as 0."""
    low, high = (
        f"{bound:+.1g}" if difference.sign and not round(bound or 0, 1) else f"{bound:+z.1f}"
        for bound in (difference.low, difference.high)
    )
    return f"{difference.value:+z.1f} points ({low} to {high})"
