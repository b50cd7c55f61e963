"""Differences in how two compared sets of episodes were generated, which can change scores without a model change."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from wmenv.episodes import VIDEO
from wmenv.errors import VideoError
from wmenv.report.records import ResultRecord
from wmenv.runs.manifest import describe_setting_change, find_changed_keys, read_generation_config
from wmenv.video import open_video

FrameSize = tuple[int, int]


def list_setup_differences(
    base: Sequence[ResultRecord], new: Sequence[ResultRecord], frame_sizes: Sequence[FrameSize | None]
) -> list[str]:
    """Describe each difference in resolution, seeds and settings. `frame_sizes` has each side's size, if known."""
    sizes = [size or _read_frame_size(records) for size, records in zip(frame_sizes, (base, new), strict=True)]
    seeds = [_format_seeds(record.result.seed for record in records) for records in (base, new)]
    differences = []
    if sizes[0] and sizes[1] and sizes[0] != sizes[1]:
        differences.append("the resolution differs: base has {}x{}, and new has {}x{}".format(*sizes[0], *sizes[1]))
    if seeds[0] != seeds[1]:
        differences.append(f"the seeds differ: base has {seeds[0]}, and new has {seeds[1]}")
    if base[0].stored and new[0].stored:
        old, current = (
            read_generation_config(Path(directory).parent)
            for directory in (base[0].stored.directory, new[0].stored.directory)
        )
        if old and current and old.model == current.model:
            differences += [
                f"base was generated with {describe_setting_change(name, old, current)}"
                for name in find_changed_keys(old.settings, current.settings)
            ]
    return differences


def _read_frame_size(records: Sequence[ResultRecord]) -> FrameSize | None:
    """Return the (width, height) of the first stored video that decodes."""
    for stored in (record.stored for record in records if record.stored and record.stored.has_video):
        with suppress(VideoError):
            for frame in open_video(Path(stored.directory, VIDEO)):
                return frame.shape[1], frame.shape[0]
    return None


def _format_seeds(seeds: Iterable[int | None]) -> str:
    return ", ".join(map(str, sorted({seed for seed in seeds if seed is not None}))) or "none"
