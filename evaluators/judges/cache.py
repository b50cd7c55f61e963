"""On-disk cache of judge answers, which avoids repeated requests and preserves human answers across runs."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from wmenv.checklists import Answer
from wmenv.evaluators.judges.base import Inquiry, Judge, query_judge
from wmenv.io.storage import FORMAT_VERSION, compute_fingerprint, read_record, write_record


class _CachedAnswer(msgspec.Struct):
    judge: str
    context: str
    answer: Answer
    format: int = FORMAT_VERSION


@dataclass(frozen=True)
class CachedJudge:
    """A judge wrapper that forwards only the items with no cached answer in `directory`."""

    judge: Judge
    directory: Path

    @property
    def name(self) -> str:
        return self.judge.name

    def answer(self, inquiry: Inquiry) -> list[Answer]:
        answers = read_cached_answers(self.directory, self.name, inquiry)
        if uncached_items := [item for item in inquiry.items if item.id not in answers]:
            paths = _compute_cache_paths(self.directory, self.name, inquiry)
            for answer in query_judge(self.judge, replace(inquiry, items=uncached_items)):
                write_record(paths[answer.item_id], _CachedAnswer(self.name, inquiry.context, answer))
                answers[answer.item_id] = answer
        return [answers[item.id] for item in inquiry.items]


def read_cached_answers(directory: Path, judge_name: str, inquiry: Inquiry) -> dict[str, Answer]:
    """Return the cached answers of `judge_name` to `inquiry`, by item id, without calling the judge."""
    paths = _compute_cache_paths(directory, judge_name, inquiry)
    cached = {
        item: read_record(paths[item.id], _CachedAnswer).answer for item in inquiry.items if paths[item.id].is_file()
    }
    # The cache key excludes the item's id and kind, so take both from the current item.
    return {item.id: item.make_answer(answer.satisfied, answer.votes, answer.reason) for item, answer in cached.items()}


def _compute_cache_paths(directory: Path, judge_name: str, inquiry: Inquiry) -> dict[str, Path]:
    frame_digests = [(frame.shape, hashlib.sha256(frame.tobytes()).hexdigest()) for frame in inquiry.frames]
    return {
        item.id: directory / f"{compute_fingerprint(frame_digests, inquiry.context, item.question, judge_name)}.json"
        for item in inquiry.items
    }
