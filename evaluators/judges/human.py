"""The human judge, who answers in a browser form served on loopback."""

from dataclasses import dataclass
from functools import partial

from wmenv.checklists import Answer
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges import form_pages, form_server
from wmenv.evaluators.judges.base import Inquiry


@dataclass(frozen=True)
class HumanJudge:
    @property
    def name(self) -> str:
        return "person"

    def answer(self, inquiry: Inquiry) -> list[Answer]:
        """Block, with no timeout, until the form is submitted. Raise UnmeasurableError if it is skipped."""
        if not inquiry.items:
            return []
        answers = form_server.serve_form(
            partial(form_pages.render_checklist_form, inquiry), partial(form_pages.parse_answers, inquiry=inquiry)
        )
        if answers is None:
            raise UnmeasurableError("the human judge skipped this episode")
        return answers
