"""The input of a report: each model's results with their cases."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from wmenv.cases import Case
from wmenv.io.storage import compute_fingerprint
from wmenv.results import Result
from wmenv.suites.digests import normalize_flaw

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class CaseInfo:
    """A case with derived properties, computed once and shared by all of its episodes."""

    case: Case

    @cached_property
    def key(self) -> str:
        """A fingerprint that ignores file locations and labels. Case ids are not unique across suites."""
        case = normalize_flaw(self.case)
        subject = case.subject and replace(case.subject, mask=case.subject.mask and PurePath(case.subject.mask).name)
        return compute_fingerprint(
            replace(
                case,
                image=case.image and PurePath(case.image).name,
                context=tuple(PurePath(path).name for path in case.context),
                # An episode's copy has another name, and a case of this task is invalid without a value.
                reference_video="reference" if case.task == "prediction" else None,
                subject=subject,
                labels=(),
            )
        )

    @property
    def first_frame(self) -> str:
        return self.case.scene or self.case.image or ""

    @cached_property
    def difficulty(self) -> int | None:
        return self.case.difficulty

    @cached_property
    def program(self) -> str:
        return "a camera trajectory" if self.case.program and self.action is None else str(self.case.program or "")

    @cached_property
    def action(self) -> str | None:
        """The sequence of action keys without repeat counts; None for a free trajectory."""
        program = self.case.program
        if not program or program.is_free_trajectory:
            return None
        return " ".join(segment.keys or "" for segment in program.get_segments())


class StoredEpisodeInfo(NamedTuple):
    """An episode on disk."""

    directory: str
    digest: str
    """Digest of the episode record and the video."""
    has_video: bool
    imported: bool
    seconds: float | None


class ResultRecord(NamedTuple):
    model: str
    case_info: CaseInfo
    result: Result
    stored: StoredEpisodeInfo | None = None

    @property
    def has_video(self) -> bool:
        return self.stored is not None and self.stored.has_video


@dataclass
class ModelResults:
    """The results of one model-agent pair. `name` includes the agent unless it is the replay agent."""

    name: str
    records: list[ResultRecord] = field(default_factory=list)
    expected_count: int = 0
    """Number of requested episodes, including those not yet generated or scored."""
    suites: set[str] = field(default_factory=set)
    code_digests: set[str | None] = field(default_factory=set)
    """Digests of the wmenv code that generated the videos; several if the run resumed after an upgrade."""

    @cached_property
    def case_keys(self) -> set[str]:
        return {record.case_info.key for record in self.records}


def group_records(
    records: Iterable[ResultRecord], get_keys: Callable[[ResultRecord], Iterable[Key | None]]
) -> dict[Key, list[ResultRecord]]:
    """Group `records` under every key that `get_keys` returns for them, except None."""
    groups: dict[Key, list[ResultRecord]] = {}
    for record in records:
        for key in get_keys(record):
            if key is not None:
                groups.setdefault(key, []).append(record)
    return groups


def get_task_type(record: ResultRecord) -> str:
    return record.result.group or record.result.task


def get_value(record: ResultRecord, metric_name: str | None) -> float | None:
    """Return the episode's value of the metric, or its score if `metric_name` is None."""
    return record.result.score if metric_name is None else record.result.metrics.get(metric_name)
