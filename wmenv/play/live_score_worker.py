"""The subprocess of `LiveScorer`. It reads pickled (frames, actions, fps) and writes a pickled `ScoreSummary`."""

import os
import pickle
import sys
from contextlib import suppress

import cv2
from msgspec.structs import replace

from wmenv.api.video_scoring import score
from wmenv.errors import WmenvError
from wmenv.play.score_summary import ScoreSummary, summarize_failure, summarize_result
from wmenv.programs import Program
from wmenv.results import Result

NICENESS_INCREMENT = 10


def serve_requests() -> None:
    if sys.platform != "win32":
        os.nice(NICENESS_INCREMENT)
    cv2.setNumThreads(1)
    responses, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):  # the parent process has exited
        while True:
            frames, actions, fps = pickle.load(sys.stdin.buffer)
            try:
                summary = summarize_window(score(frames, Program.from_actions(actions), fps=fps))
            except WmenvError as error:
                summary = summarize_failure(str(error))
            pickle.dump(summary, responses)
            responses.flush()


def summarize_window(result: Result) -> ScoreSummary:
    """Replace the explanation of a score, because its frame numbers would count from the start of the window."""
    summary, failed_gates = summarize_result(result), [gate for gate, passed in result.gates.items() if not passed]
    if result.score is None:
        return summary
    return replace(summary, explanation=f"Failed gates: {', '.join(failed_gates)}." if failed_gates else "")


if __name__ == "__main__":
    serve_requests()
