"""The report's media directory. Files are named by a digest of their inputs, so a rebuild writes only new ones."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

import wmenv.overlay
from wmenv.episodes import DEFAULT_FPS, VIDEO
from wmenv.errors import VideoError
from wmenv.evaluators.protocols import Scoring
from wmenv.io.storage import compute_fingerprint, hash_bytes, hash_source_tree, write_file_atomically
from wmenv.report.episode_overlays import write_episode_overlay
from wmenv.report.episode_plots import compute_plot_data
from wmenv.report.records import ResultRecord, StoredEpisodeInfo
from wmenv.runs.episode_store import MEDIA_DIRECTORY
from wmenv.runs.process_pool import map_in_processes
from wmenv.runs.result_cache import compute_scoring_id
from wmenv.video import encode_video, open_video
from wmenv.video.decoding import read_format_and_codec

BROWSER_CODECS = {"h264", "vp9", "libdav1d"}
MEDIA_FILE_PATTERN = re.compile(r"[0-9a-f]{16}\.(mp4|js)")

ProgressWrapper = Callable[[Iterable, int, str], Iterable]


class MediaStore:
    def __init__(self, report_directory: Path) -> None:
        self.directory = report_directory / MEDIA_DIRECTORY
        self.directory.mkdir(parents=True, exist_ok=True)
        self._existing = set(os.listdir(self.directory))  # noqa: PTH208
        self._used: set[str] = set()

    def add_video(self, stored: StoredEpisodeInfo) -> str | None:
        """Add the episode's video and return its URL relative to the page.

        Return None for a symlink whose target is not a video, since a report must not publish arbitrary files.
        """
        name, source = f"{stored.digest}.mp4", f"{stored.directory}/{VIDEO}"
        if self._register_file(name):
            if os.path.islink(source) and not _is_video(source := os.path.realpath(source)):  # noqa: PTH114
                self._used.remove(name)
                return None
            if stored.imported and (converted := transcode_for_browser(source)):
                write_file_atomically(self.directory / name, converted)
            else:
                _link_or_copy(source, f"{self.directory}/{name}")
        return f"{MEDIA_DIRECTORY}/{name}"

    def add_plot_data(
        self, episodes: Sequence[StoredEpisodeInfo], workers: int, progress: ProgressWrapper
    ) -> dict[StoredEpisodeInfo, str]:
        """Write each episode's plot data as a script, since file:// pages cannot fetch; return the URLs."""
        scoring_id = compute_scoring_id(Scoring.choose())
        names = {stored: f"{compute_fingerprint(stored.digest, scoring_id)}.js" for stored in episodes}
        new = [stored for stored, name in names.items() if self._register_file(name)]
        outputs = map_in_processes(compute_plot_data, [Path(stored.directory) for stored in new], workers)
        for plot_data, stored in zip(progress(outputs, len(new), "trajectories"), new, strict=True):
            write_file_atomically(self.directory / names[stored], _encode_script(plot_data))
        return {stored: f"{MEDIA_DIRECTORY}/{name}" for stored, name in names.items()}

    def add_overlays(
        self, records: Sequence[ResultRecord], workers: int, progress: ProgressWrapper
    ) -> dict[StoredEpisodeInfo, str]:
        """Write the overlay of each stored episode in `records`, and return the URLs."""
        versions = compute_scoring_id(Scoring.choose()), hash_source_tree(Path(wmenv.overlay.__file__).parent)
        results = {record.stored: record.result for record in records if record.stored}
        names = {stored: f"{compute_fingerprint(stored.digest, results[stored], versions)}.mp4" for stored in results}
        new = [stored for stored, name in names.items() if self._register_file(name)]
        jobs = [(Path(stored.directory), results[stored], self.directory / names[stored]) for stored in new]
        outputs = map_in_processes(write_episode_overlay, jobs, workers)
        for is_written, stored in zip(progress(outputs, len(new), "overlays"), new, strict=True):
            if not is_written:
                del names[stored]
        return {stored: f"{MEDIA_DIRECTORY}/{name}" for stored, name in names.items()}

    def add_script(self, data: object) -> str:
        content = _encode_script(data)
        name = f"{hash_bytes(content)}.js"
        if self._register_file(name):
            write_file_atomically(self.directory / name, content)
        return f"{MEDIA_DIRECTORY}/{name}"

    def remove_unused(self) -> None:
        """Delete the media files that only an earlier report used."""
        for name in self._existing - self._used:
            if MEDIA_FILE_PATTERN.fullmatch(name):
                (self.directory / name).unlink(missing_ok=True)

    def _register_file(self, name: str) -> bool:
        """Mark `name` as used, and return whether it must still be written."""
        new = name not in self._existing and name not in self._used
        self._used.add(name)
        return new


def transcode_for_browser(source: str) -> bytes | None:
    """Re-encode the video at `source`; return None if browsers can already play it or it is unreadable."""
    with suppress(VideoError):
        container, codec = read_format_and_codec(source)
        if "mp4" in container and codec in BROWSER_CODECS:
            return None
        video = open_video(source)
        return encode_video(video, video.fps or DEFAULT_FPS)
    return None


def _is_video(path: str) -> bool:
    try:
        return open_video(path).expected_frame_count > 1
    except VideoError:
        return False


def _link_or_copy(source: str, target: str) -> None:
    """Hard-link `source`, which uses no space and survives copying the report; across file systems, copy it."""
    try:
        os.link(source, target)
    except OSError:
        write_file_atomically(Path(target), Path(source).read_bytes())


def _encode_script(data: object) -> bytes:
    return b"document.currentScript.resolve(%b)\n" % msgspec.json.encode(data)
