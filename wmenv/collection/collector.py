"""Records episodes with consecutive seeds until enough of them pass screening."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from wmenv.camera_files.realestate10k import encode_camera
from wmenv.collection import store
from wmenv.collection.screening import FAILED, find_rejection_reason, get_true_poses
from wmenv.episodes import VIDEO, Recording, read_episode
from wmenv.errors import InputError, WmenvError
from wmenv.geometry import BENCHMARK_INTRINSICS, Intrinsics
from wmenv.video import open_video

MAX_CONSECUTIVE_REJECTIONS, MAX_CONSECUTIVE_FAILURES = 50, 3


@dataclass
class Collector:
    record_episode: Callable[[int], Recording]
    """Returns the episode of a seed."""
    output_directory: Path
    first_seed: int = 0
    rejections: Counter[str] = field(default_factory=Counter)

    def collect_episodes(self, episode_count: int) -> Iterator[Path]:
        """Yield `episode_count` episode directories: those already stored, then new ones as they are saved."""
        config = store.read_collection_config(self.output_directory)
        stored = store.list_episode_directories(self.output_directory)
        for directory in (directory for directory in stored if not (directory / VIDEO).is_file()):
            raise InputError(f"{directory} has no {VIDEO}; restore the file, or delete the directory")
        yield from stored[:episode_count]
        seeds = count(max((read_episode(directory).seed + 1 for directory in stored), default=self.first_seed))
        for _ in range(episode_count - len(stored)):
            recording = self._record_next_valid(seeds)
            if store.read_collection_config(self.output_directory) != config:
                raise InputError(f"another process collects in {self.output_directory} with other options")
            directory = store.get_episode_directory(self.output_directory, recording.episode.seed)
            poses_file = {store.POSES_FILENAME: _encode_poses(recording)} if "poses" in recording.truth else {}
            store.write_episode(directory, poses_file | recording.to_files())
            yield directory

    def _record_next_valid(self, seeds: Iterator[int]) -> Recording:
        rejections: Counter[str] = Counter()
        while rejections.total() < MAX_CONSECUTIVE_REJECTIONS:
            recording = self.record_episode(next(seeds))
            if (reason := find_rejection_reason(recording)) is None:
                return recording
            rejections[reason] += 1
            self.rejections[reason] += 1
            if (failure := recording.episode.failure) and rejections[FAILED] == MAX_CONSECUTIVE_FAILURES:
                raise WmenvError(f"{MAX_CONSECUTIVE_FAILURES} episodes were {failure.status}: {failure.reason}")
        raise WmenvError(
            f"{rejections.total()} consecutive episodes were dropped ({format_rejections(rejections)}); "
            "stored episodes are kept; try fewer --steps or other --keys, with a new --out if there are any"
        )


def format_rejections(rejections: Counter[str]) -> str:
    return ", ".join(f"{episode_count:,} {reason}" for reason, episode_count in rejections.most_common())


def _encode_poses(recording: Recording) -> bytes:
    height, width, _ = next(iter(open_video(recording.video))).shape
    intrinsics = recording.episode.case.intrinsics or Intrinsics.from_focal_length(
        BENCHMARK_INTRINSICS.fx, width, height
    )
    return encode_camera(get_true_poses(recording), intrinsics)
