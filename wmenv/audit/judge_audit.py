"""Evaluation of a judge against reference answers from simulator ground truth or from a human judge."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wmenv.agents import Replay
from wmenv.api.path_scoring import ScoringInput
from wmenv.audit.judge_accuracy import LabeledAnswer
from wmenv.cases import Case
from wmenv.env import WorldEnv
from wmenv.episodes import ANSWERS_DIRECTORY, read_episode, read_ground_truth
from wmenv.errors import UnmeasurableError, VideoError
from wmenv.evaluators.commands import Command
from wmenv.evaluators.judges import Inquiry, Judge, JudgeFrameSampler, OracleJudge, read_cached_answers, wrap_with_cache
from wmenv.evaluators.judges.base import query_judge
from wmenv.evaluators.judges.human import HumanJudge
from wmenv.evaluators.perception.extraction import extract_features
from wmenv.runs.generation import generate_episode
from wmenv.runs.process_pool import map_in_processes
from wmenv.suites import load_suite
from wmenv.video import open_video

# A small subset in which every item kind has both passing and failing episodes.
SMALL_AUDIT_CASE_IDS = ("state-000", "state-001", "state-002", "terrain-001", "terrain-002", "terrain-005")


class SimEpisodeSpec(NamedTuple):
    """The model and case of a simulator episode that the audit will generate."""

    model: str
    case: Case


class JudgeAuditResult(NamedTuple):
    """The judge's answers for one episode, paired with the reference answers."""

    name: str
    source: str | None
    """The source of the reference answers: "truth", "person", or None if there are none."""
    records: list[LabeledAnswer]
    error: str | None = None


def list_audit_episodes(small: bool = False) -> list[SimEpisodeSpec]:
    """List three episodes per state and terrain case of compass-sim: no fault, a subtle fault and a severe fault."""
    cases = [
        case for case in load_suite("compass-sim") if case.checklist and (case.id in SMALL_AUDIT_CASE_IDS or not small)
    ]
    return [
        SimEpisodeSpec(model, case)
        for case_index, case in enumerate(cases)
        for model in ("sim", *_select_fault_models(case, case_index))
    ]


def audit_episodes(
    episodes: Sequence[SimEpisodeSpec | ScoringInput], judge: Judge, answers_directory: Path | None, workers: int = 1
) -> Iterator[JudgeAuditResult]:
    """Query `judge` on each episode, in `workers` processes.

    `answers_directory` contains cached human answers. If None, each stored episode's answer cache is used.
    """
    return map_in_processes(
        partial(_audit_episode, judge=judge, answers_directory=answers_directory), episodes, workers
    )


def _select_fault_models(case: Case, case_index: int) -> tuple[str, str]:
    if case.terrain is None:
        # Cases cycle through 3 objects and 4 occlusion programs. The offsets decorrelate the fault from both cycles.
        severe = ("sim-swap", "sim-collapsing", "sim-frozen")[(case_index + case_index // 3) % 3]
        return ("sim-paused", "sim-reset")[(case_index + case_index // 4) % 2], severe
    subtle = {"wall": "sim-ghost", "bridge": "sim-reversed"}.get(case.terrain.kind, "sim-floaty")
    return subtle, ("sim-frozen", "sim-collapsing")[(case_index + case_index // 4) % 2]


def _audit_episode(
    episode: SimEpisodeSpec | ScoringInput, judge: Judge, answers_directory: Path | None
) -> JudgeAuditResult:
    if isinstance(episode, SimEpisodeSpec):
        recording = generate_episode(WorldEnv(episode.model), Replay(), episode.case, 0)
        name, oracle = f"{episode.model}/{episode.case.id}", OracleJudge(recording.truth, episode.case)
        return _compare_answers(
            name, _build_inquiry(recording.video, Command.from_episode(recording.episode)), judge, oracle, None
        )
    return _audit_clip(episode, judge, answers_directory)


def _audit_clip(clip: ScoringInput, judge: Judge, answers_directory: Path | None) -> JudgeAuditResult:
    name, directory, command, oracle = str(clip.video), clip.video.parent, clip.command, None
    if clip.is_stored:
        episode = read_episode(directory)
        command, judge = Command.from_episode(episode), wrap_with_cache(judge, directory / ANSWERS_DIRECTORY)
        answers_directory = answers_directory or directory / ANSWERS_DIRECTORY
        oracle = OracleJudge(read_ground_truth(directory), episode.case) if episode.simulated else None
    if not command.checklist:
        return JudgeAuditResult(name, None, [])
    try:
        return _compare_answers(name, _build_inquiry(clip.video, command), judge, oracle, answers_directory)
    except VideoError:  # a failure of the world model; the judge was not queried
        return JudgeAuditResult(name, None, [])


def _build_inquiry(video: Path | bytes | None, command: Command) -> Inquiry:
    return Inquiry(
        extract_features(open_video(video), [JudgeFrameSampler])[JudgeFrameSampler].select_frames(),
        command.prompt,
        command.checklist,
    )


def _compare_answers(
    name: str, inquiry: Inquiry, judge: Judge, oracle: OracleJudge | None, answers_directory: Path | None
) -> JudgeAuditResult:
    source, expected = _get_reference_answers(
        inquiry, oracle, None if judge.name == HumanJudge().name else answers_directory
    )
    if not expected:
        return JudgeAuditResult(name, None, [])
    actual, error_message = {}, None
    try:
        judge = oracle if oracle and isinstance(judge, OracleJudge) else judge
        actual = {answer.item_id: answer.satisfied for answer in query_judge(judge, inquiry)}
    except UnmeasurableError as error:
        error_message = str(error)
    records = [
        LabeledAnswer(item.kind, expected[item.id], actual.get(item.id))
        for item in inquiry.items
        if item.id in expected
    ]
    return JudgeAuditResult(name, source, records, error_message)


def _get_reference_answers(
    inquiry: Inquiry, oracle: OracleJudge | None, answers_directory: Path | None
) -> tuple[str, dict[str, bool]]:
    """Return the source name and the reference answers by item id.

    Human answers take precedence, because the oracle uses only an item's kind and not its question.
    """
    if answers_directory and (human_answers := read_cached_answers(answers_directory, HumanJudge().name, inquiry)):
        return "person", {item_id: answer.satisfied for item_id, answer in human_answers.items()}
    answers_by_kind = oracle.compute_answers_by_kind() if oracle and oracle.ground_truth else {}
    return "truth", {item.id: answers_by_kind[item.kind] for item in inquiry.items if item.kind in answers_by_kind}
