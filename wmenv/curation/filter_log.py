"""Records what the pipeline kept and dropped, with reasons, and formats it as Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from wmenv.curation.case_builder import StartProvenance
from wmenv.curation.segment_filter import FRAME_STATUSES
from wmenv.curation.source_scan import SourceSummary

UNREADABLE, UNJUDGED = "unreadable", "the judge gave no answer"


class DroppedItem(NamedTuple):
    name: str
    reason: str
    detail: str = ""


class FilterLog(msgspec.Struct):
    sources: list[SourceSummary] = []
    dropped: list[DroppedItem] = []
    """Dropped files, clips, photographs and manual cases. Frames dropped from a video are in `sources`."""
    starts: list[StartProvenance] = []

    def summarize_sources(self) -> str:
        """Return a line such as "3 videos; the filter kept 812 of 900 frames (black 40, blurred 48)"."""
        kinds = ", ".join(
            format_count(count, kind) for kind, count in Counter(summary.kind for summary in self.sources).items()
        )
        frames = sum((Counter(summary.frame_counts) for summary in self.sources), Counter[str]())
        dropped_counts = ", ".join(f"{status} {frames[status]:,}" for status in FRAME_STATUSES[1:] if frames[status])
        return (
            f"{kinds}; the filter kept {frames[FRAME_STATUSES[0]]:,} of {frames.total():,} frames"
            + f" ({dropped_counts})" * bool(dropped_counts)
        )

    def summarize_dropped(self) -> str:
        return ", ".join(
            f"{reason} {count:,}" for reason, count in Counter(item.reason for item in self.dropped).items()
        )

    def count_disputed(self) -> int:
        return sum(label.state == "disputed" for start in self.starts for label in start.labels)

    def to_markdown(self, headline: str) -> str:
        sources = [
            (item.source, item.cut_count, *(item.frame_counts.get(status, 0) for status in FRAME_STATUSES))
            for item in self.sources
            if item.frame_counts
        ]
        starts = [
            (
                item.name,
                item.source,
                "{} to {}".format(*item.frames) if item.frames else "",
                item.poses or "",
                _format_labels(item),
            )
            for item in self.starts
        ]
        remarks = [(item.name, remark) for item in self.starts for remark in item.remarks]
        lines = [
            f"# {headline}\n\nFrom {self.summarize_sources()}.\n\n![Each first frame](contact-sheet.jpg)",
            *_format_table("Dropped", ("Name", "Reason", "Detail"), self.dropped),
            *_format_table("Cameras", ("Clip", "Remark"), remarks),
            *_format_table("Frames", ("Source", "cuts", *FRAME_STATUSES), sources),
            *_format_table("First frames", ("Name", "Source", "Frames", "Poses", "Labels"), starts),
        ]
        return "\n".join(lines) + "\n"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _format_labels(start: StartProvenance) -> str:
    return ", ".join(f"{label.value} ({label.by}, {label.state})" for label in start.labels)


def _format_table(title: str, header: Sequence[str], rows: Sequence[Iterable[object]]) -> Iterator[str]:
    if rows:
        yield f"\n## {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|"
        yield from (f"| {' | '.join(map(_escape_markdown, row))} |" for row in rows)


def _escape_markdown(cell: object) -> str:
    return re.sub(r"[\\|<>\[\]*`&]|\b_|_\b", r"\\\g<0>", " ".join(str(cell).split()))
