"""Screens a start's first frame with a judge, then labels the start if it passes."""

from typing import NamedTuple

from wmenv.checklists import Item
from wmenv.curation.case_builder import StartFrame
from wmenv.curation.labels import ClipLabel, LabelingJudges
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges import Inquiry

SCREENING_SAMPLES = 3
CONTEXT = "A single frame, from which a world model is to generate a video."
USABLE_QUESTION = (
    "Is this a clear view of a place that a camera could move through, and not a title, a diagram or a close-up?"
)


class ScreeningResult(NamedTuple):
    labels: list[ClipLabel]
    rejected_cases: dict[int, str]
    """Why the first frame is unsuitable for a manual case, keyed by its index in `manual_cases`."""
    rejection_reason: str | None = None
    """Why the first frame is unsuitable for any case."""


def screen_start_frame(start: StartFrame, judges: LabelingJudges) -> ScreeningResult | str:
    """Return the screening result, or an error message if a judge gave no answer."""
    frames = start.preview.read_judge_frames()
    questions = [USABLE_QUESTION, *(case.build_screening_question() for case in start.manual_cases)]
    items = [Item(str(index), question, "first-frame") for index, question in enumerate(questions)]
    try:
        usable, *case_answers = judges.screener.answer(Inquiry(frames[:1], CONTEXT, items))
        if not usable.satisfied:
            return ScreeningResult([], {}, usable.reason or "no reason given")
        rejected = {
            index: answer.reason or "no reason given"
            for index, answer in enumerate(case_answers)
            if not answer.satisfied
        }
        return ScreeningResult(judges.propose_labels(frames), rejected)
    except UnmeasurableError as error:
        return str(error)
