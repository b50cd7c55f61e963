"""The curation pipeline. Every stage caches its output in the suite directory, so a repeated call resumes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from wmenv.cases import Case
from wmenv.curation import deduplication, suite_writer
from wmenv.curation.case_builder import StartFrame, make_cases
from wmenv.curation.clip_extraction import extract_clip
from wmenv.curation.config import CurationConfig
from wmenv.curation.filter_log import UNJUDGED, UNREADABLE, DroppedItem, FilterLog
from wmenv.curation.frame_screening import screen_start_frame
from wmenv.curation.labels import HUMAN_JUDGE_NAME, LabelingJudges, get_label_values
from wmenv.curation.manual_cases import ManualCase
from wmenv.curation.previews import SegmentPreview, extract_preview
from wmenv.curation.source_scan import SourceSegment, load_or_compute_statistics, plan_segments
from wmenv.curation.sources import find_sources, reserve_unique_name
from wmenv.errors import InputError, WmenvError, make_unknown_name_error
from wmenv.io.paths import normalize_name
from wmenv.runs.process_pool import map_in_processes

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
# After this many consecutive failures the judge is assumed down; each further request would exhaust its retries.
MAX_CONSECUTIVE_FAILURES = 3


class BuiltSuite(NamedTuple):
    cases: list[Case]
    digest: str


@dataclass
class SuiteBuilder:
    input_paths: Sequence[Path]
    output_directory: Path
    config: CurationConfig = field(default_factory=CurationConfig)
    manual_cases: Sequence[ManualCase] = ()
    judges: LabelingJudges | None = None
    workers: int = 1
    progress: Callable[[Iterable[Any], int, str], Iterable[Any]] = lambda outcomes, total, description: outcomes
    log_progress: Callable[[str], None] | None = None
    """Receives progress lines from within a long job, also in worker processes."""
    log: FilterLog = field(default_factory=FilterLog)

    def filter_sources(self) -> list[SourceSegment]:
        """Run the filter stages and return the kept segments. Decodes only sources without cached statistics."""
        sources, segments = find_sources(self.input_paths), []
        function = partial(
            load_or_compute_statistics,
            cache_directory=suite_writer.prepare_output_directory(self.output_directory, self.input_paths),
            log_progress=self.log_progress,
        )
        for source, statistics in self._map_jobs(function, sources, "files measured"):
            summary, kept = plan_segments(source, statistics, self.config)
            self.log.sources.append(summary)
            segments += kept
            for name in summary.unreadable_images:
                self._log_dropped(f"{source.display_path}/{name}", UNREADABLE, "not an image, or truncated")
            if summary.read_error:
                self._log_dropped(source.display_path, UNREADABLE, summary.read_error)
            elif not kept:
                self._log_dropped(source.display_path, "nothing passed the filter", ", ".join(summary.frame_counts))
        used_names: set[str] = set()
        return [replace(segment, name=reserve_unique_name(segment.name, used_names)) for segment in segments]

    def build_suite(self, segments: Sequence[SourceSegment]) -> BuiltSuite:
        starts = self._remove_duplicates(self._extract_previews(segments))
        starts = self._extract_clips(self._select_diverse(self._screen_and_label(starts)))
        if not starts:
            raise InputError(f"the suite would be empty; dropped: {self.log.summarize_dropped()}")
        starts = [self._review_labels(start) for start in starts]
        cases, self.log.starts = make_cases(starts), [start.to_provenance() for start in starts]
        judges = [self.judges.labeler, *self.judges.verifiers] if self.judges else []
        metadata = {"recipe": self.config, "judges": [judge.name for judge in judges]}
        return BuiltSuite(cases, suite_writer.write_suite(self.output_directory, starts, cases, self.log, metadata))

    def _extract_previews(self, segments: Sequence[SourceSegment]) -> list[StartFrame]:
        cases, starts = self._group_manual_cases(segments), []
        function = partial(
            extract_preview, config=self.config, cache_directory=self.output_directory / suite_writer.CACHE_DIRECTORY
        )
        for segment, extracted in self._map_jobs(function, segments, "first frames extracted"):
            if isinstance(extracted, str):
                self._log_dropped(segment.name, UNREADABLE, extracted)
                continue
            starts.append(StartFrame(SegmentPreview(segment, *extracted), manual_cases=cases[segment.name]))
            for case in cases[segment.name]:  # validate subject_box before the slow stages
                case.to_subject(starts[-1].preview.crop)
        return starts

    def _group_manual_cases(self, segments: Sequence[SourceSegment]) -> dict[str, list[ManualCase]]:
        """Group manual cases by segment name. A segment that is a whole file also matches its file name."""
        names = {segment.source.path.name: segment.name for segment in segments if segment.name == segment.source.name}
        names |= {segment.name: segment.name for segment in segments}
        names = {normalize_name(name): target for name, target in names.items()} | names
        cases = defaultdict(list)
        for case in self.manual_cases if segments else ():
            if not (name := names.get(case.start) or names.get(normalize_name(case.start))):
                raise make_unknown_name_error(
                    "start among those that passed the filter", case.start, [segment.name for segment in segments]
                )
            cases[name].append(case)
        return cases

    def _remove_duplicates(self, starts: list[StartFrame]) -> list[StartFrame]:
        # Among duplicates, prefer a clip with poses, then any clip, then a photograph.
        starts = sorted(
            starts, key=lambda start: (not start.preview.segment.is_clip, not start.preview.segment.source.pose_file)
        )
        duplicates = deduplication.find_duplicates(
            [start.preview.read_thumbnail() for start in starts], _find_required_indices(starts)
        )
        for index, original in duplicates.items():
            self._log_dropped(starts[index].preview.name, "near-duplicate", f"of {starts[original].preview.name}")
        return [start for index, start in enumerate(starts) if index not in duplicates]

    def _screen_and_label(self, starts: list[StartFrame]) -> list[StartFrame]:
        if self.judges is None:
            return starts
        passed, failures = [], 0
        workers = 1 if self.judges.labeler.name == HUMAN_JUDGE_NAME else self.workers
        for start, screening in self._map_jobs(
            partial(screen_start_frame, judges=self.judges), starts, "starts judged", workers
        ):
            failures = failures + 1 if isinstance(screening, str) else 0
            if failures == min(MAX_CONSECUTIVE_FAILURES, len(starts)):
                raise WmenvError(f"{screening}; completed work is cached, so rerun the command to resume")
            if isinstance(screening, str):
                self._log_dropped(start.preview.name, UNJUDGED, screening)
            elif screening.rejection_reason:
                self._log_dropped(start.preview.name, "the judge refused the first frame", screening.rejection_reason)
            else:
                for index, reason in screening.rejected_cases.items():
                    self._log_dropped(
                        f"{start.preview.name}-{start.manual_cases[index].task}", "unfit for its written case", reason
                    )
                cases = [case for index, case in enumerate(start.manual_cases) if index not in screening.rejected_cases]
                passed.append(replace(start, labels=screening.labels, manual_cases=cases))
        return passed

    def _select_diverse(self, starts: list[StartFrame]) -> list[StartFrame]:
        if self.config.most is None or len(starts) <= self.config.most:
            return starts
        tags = [(*get_label_values(start.labels), start.preview.segment.source.name) for start in starts]
        thumbnails = [start.preview.read_thumbnail() for start in starts]
        selected = deduplication.select_diverse(thumbnails, tags, self.config.most, _find_required_indices(starts))
        for index in sorted(set(range(len(starts))) - set(selected)):
            self._log_dropped(
                starts[index].preview.name, "not selected", f"the {len(selected)} selected are more diverse"
            )
        return [starts[index] for index in selected]

    def _extract_clips(self, starts: list[StartFrame]) -> list[StartFrame]:
        previews = [start.preview for start in starts if start.preview.segment.is_clip]
        clips, readable = (
            dict(self._map_jobs(partial(extract_clip, config=self.config), previews, "clips extracted")),
            [],
        )
        for start in starts:
            if isinstance(clip := clips.get(start.preview), str):
                self._log_dropped(start.preview.name, UNREADABLE, clip)
            else:
                readable.append(replace(start, clip=clip))
        return readable

    def _review_labels(self, start: StartFrame) -> StartFrame:
        """Run the human review. It is the last stage, so the reviewer never waits and sees only kept starts."""
        if self.judges is None:
            return start
        return replace(start, labels=self.judges.review_labels(start.preview.read_judge_frames(), start.labels))

    def _map_jobs(
        self, function: Callable[[Job], Outcome], jobs: Sequence[Job], description: str, workers: int | None = None
    ) -> Iterator[tuple[Job, Outcome]]:
        return zip(
            jobs,
            self.progress(map_in_processes(function, jobs, workers or self.workers), len(jobs), description),
            strict=True,
        )

    def _log_dropped(self, name: str, reason: str, detail: str) -> None:
        self.log.dropped.append(DroppedItem(name, reason, detail))


def _find_required_indices(starts: Sequence[StartFrame]) -> list[int]:
    return [index for index, start in enumerate(starts) if start.manual_cases]
