"""The fraction of a case's checklist items that a judge finds satisfied."""

from functools import partial

from wmenv.checklists import checklist_score
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import MOTION_EXTRACTORS, Evidence
from wmenv.evaluators.judges import Inquiry, Judge, JudgeFrameSampler, OracleJudge
from wmenv.evaluators.judges.base import query_judge
from wmenv.evaluators.metrics.base import Measure, Metric


def make_checklist_metric(judge: Judge | None = None) -> Metric:
    """Bind the metric to `judge`. It lists the motion extractors so that the gates apply even if it runs alone."""
    is_free = judge is None or isinstance(judge, OracleJudge)
    return Metric(
        partial(_compute_checklist_metric, judge),
        (*MOTION_EXTRACTORS, JudgeFrameSampler),
        get_missing_requirement=_get_missing_requirement,
        is_expensive=not is_free,
        label="Checklist",
        category="interaction",
        description="The fraction of the case's checklist that the judge confirms.",
    )


def _get_missing_requirement(command: Command) -> str | None:
    return None if command.checklist else "needs a case with a checklist"


def _compute_checklist_metric(judge: Judge | None, evidence: Evidence) -> Measure:
    if judge is None:
        raise UnmeasurableError("the checklist needs a judge: pass --judge")
    answers = query_judge(
        judge,
        Inquiry(evidence.seen[JudgeFrameSampler].select_frames(), evidence.command.prompt, evidence.command.checklist),
    )
    return Measure(checklist_score(answers), answers=tuple(answers))
