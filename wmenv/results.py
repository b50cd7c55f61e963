"""The evaluation result of one episode."""

import json
from html import escape
from typing import Literal

import msgspec

from wmenv.checklists import Answer

Status = Literal["scored", "gated", "unsupported", "failed", "unscored"]
# The note of a metric that `metrics` left out. Stored results contain this text, so it must not change.
NOT_REQUESTED_REASON = "not asked for"


class SegmentReport(msgspec.Struct, frozen=True):
    """How the camera followed one program segment. A value that was not commanded or not measurable is None."""

    keys: str
    frames: tuple[int, int]
    turn_asked: float
    """The commanded rotation, in degrees."""
    turn_made: float | None
    """The estimated rotation in degrees: signed, about the commanded axis, or about any axis if there is none."""
    direction_error: float | None
    """Degrees between the commanded and estimated directions; the larger of translation's and rotation's."""
    lag_frames: int | None


class Timeline(msgspec.Struct, frozen=True):
    """Metrics over time: the mean of each over the intervals that end at `frames`."""

    frames: list[int]
    seconds: list[float] | None
    metrics: dict[str, list[float | None]]


class Collapse(msgspec.Struct, frozen=True):
    """The point at which the video degenerates."""

    frame: int
    seconds: float | None


class Result(msgspec.Struct, frozen=True, kw_only=True):
    model: str | None = None
    case: str | None = None
    agent: str | None = None
    seed: int | None = None
    task: str
    group: str | None = None
    status: Status
    score: float | None
    """0 to 100. It is 0 when gated, unsupported or failed, and None when it was not measured."""
    task_score: float | None = None
    """0 to 100: the score before it is multiplied by `world_quality`. None in results of protocol wmenv/1."""
    explanation: str | None = None
    """A sentence or two on what cost the most, and where."""
    gates: dict[str, bool] = {}
    metrics: dict[str, float | None] = {}
    segments: list[SegmentReport] = []
    notes: dict[str, str] = {}
    """Why a metric is None, why a gate failed and, under "status", why there was nothing to score."""
    collapse: Collapse | None = None
    timeline: Timeline | None = None
    protocol: str
    estimator: str | None = None
    """The camera trajectory estimator, if one was needed."""
    tracker: str | None = None
    """The subject tracker, if there is a subject."""
    judge: str | None = None
    """The judge that answered the checklist."""
    answers: list[Answer] = []
    fidelity: dict[str, str] = {}
    """Under the iworld protocol: whether each metric is the release's implementation, or which substitute is used."""
    format: int = 1

    @property
    def is_measured(self) -> bool:
        return self.status not in ("failed", "unscored")

    def to_json(self) -> str:
        """Return one line of ASCII JSON, which is safe in any terminal encoding."""
        return json.dumps(msgspec.to_builtins(self), allow_nan=False)

    def _repr_html_(self) -> str:
        """Return the display for a Jupyter notebook: the score, its explanation, failed gates and measured metrics."""
        name = "/".join(filter(None, (self.model, self.case)))
        details = " · ".join(filter(None, (name, self.task, self.status, self.protocol)))
        rows = [] if self.task_score is None else [("task_score", f"{self.task_score:.1f}")]
        rows += [(gate, "failed") for gate, passed in self.gates.items() if not passed]
        rows += [(metric, f"{value:.3f}") for metric, value in self.metrics.items() if value is not None]
        unmeasured = [(metric, "–") for metric, value in self.metrics.items() if value is None]
        score = "No score" if self.score is None else f"{self.score:.1f}"
        return (
            f'<div><p><b style="font-size: 1.5em">{score}</b> &nbsp;{escape(details)}</p>'
            f"<p>{escape(self.explanation or self.notes.get('status', ''))}</p>{_format_html_table(rows, self.notes)}"
            + (
                f"<details><summary>{len(unmeasured)} not measured</summary>"
                f"{_format_html_table(unmeasured, self.notes)}</details>"
                if unmeasured
                else ""
            )
            + "</div>"
        )


def _format_html_table(rows: list[tuple[str, str]], notes: dict[str, str]) -> str:
    """Format (name, value) `rows`, each followed by the note of that name."""
    text_cell = '<td style="text-align: left">{}</td>'.format
    cells = (
        f"{text_cell(escape(name))}<td>{value}</td>{text_cell(escape(notes.get(name, '')))}" for name, value in rows
    )
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"
