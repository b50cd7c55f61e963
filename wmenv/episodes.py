"""An episode is a video and a record of how it was generated. On disk it is a directory."""

import io
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from wmenv.cases import CAMERA_TASKS, Case, TaskName, freeze_native_actions, infer_task
from wmenv.errors import InputError
from wmenv.io.storage import FORMAT_VERSION, encode_record, read_record, write_file_atomically
from wmenv.programs import Program

VIDEO, RECORD_FILENAME, GROUND_TRUTH_FILENAME, ANSWERS_DIRECTORY = "video.mp4", "episode.json", "truth.npz", "answers"
MASK_FILENAME = "subject-mask.png"  # a copy of the case's file, which is decoded by content and not by suffix
START_IMAGE_FILENAME = "start-image.png"  # likewise; only an imported episode has one
REFERENCE_FILENAME = "reference.video"  # likewise; with a video suffix, it would be scored as a clip
DEFAULT_FPS = 16  # for a video without a frame rate


class Failure(msgspec.Struct, frozen=True):
    status: Literal["unsupported", "failed", "unscored"]
    reason: str


class Episode(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    settings: dict[str, Any] = {}
    case: Case
    agent: str | None = None
    seed: int
    asked: Program
    """The commanded actions: those that the agent planned or sent."""
    applied: Program
    """The action that generated each frame, after retiming or repetition over a chunk."""
    native_actions: tuple[Any, ...] | msgspec.UnsetType = msgspec.UNSET
    """For a model with `control="native"`, the action that generated each frame. `asked` and `applied` are empty."""
    chained: bool = False
    """Whether clips were chained through their last frame, so that the model kept no state between them."""
    simulated: bool = False
    """Whether a built-in simulator generated the frames. Only then does the oracle judge run by default."""
    control: str | None = None
    """The model's `Spec.control`. None if it was not recorded."""
    imported: bool = False
    """Whether the video was generated externally. Whatever its length, it is assumed to cover the whole program."""
    failure: Failure | None = None
    """Why there is no video."""
    fingerprint: str | None = None
    """A hash of every input that determines the video. Set by a run."""
    wmenv_code: str | None = None
    """A digest of wmenv's model and agent code. None means the digest that the run started with."""
    original: str | None = None
    """A digest of the frame directory that the episode was imported from."""
    seconds: float | None = None
    """The generation time. Set by a run."""
    machine: dict[str, str] = {}
    """The hardware and the package versions. Set by a run."""
    format: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        if self.native_actions:
            msgspec.structs.force_setattr(self, "native_actions", freeze_native_actions(self.native_actions))

    @property
    def is_native(self) -> bool:
        return self.native_actions is not msgspec.UNSET

    @property
    def follows_case(self) -> bool:
        """Whether the agent commanded the case's program, or the case has a task and no program."""
        if self.is_native:
            has_camera_task = (self.case.task or infer_task(self.case.program)) in CAMERA_TASKS
            return not has_camera_task and _are_actions_equal(self.native_actions, self.case.actions)
        return self.asked == self.case.program or (self.case.program is None and self.case.task is not None)

    @property
    def task(self) -> TaskName:
        """The case's task if the episode follows the case; otherwise the task that the actions imply."""
        if self.is_native:
            return (self.follows_case and self.case.task) or "quality"
        if self.follows_case:
            return self.case.task or infer_task(self.asked)
        return infer_task(self.applied if self.failure is None else self.asked)

    @property
    def group(self) -> str:
        return (self.follows_case and self.case.group) or self.task


def _are_actions_equal(applied: Any, commanded: Any) -> bool:
    """Compare to the precision of float32, to which a Box rounds its actions."""
    return np.shape(applied) == np.shape(commanded) and bool(np.allclose(applied, commanded, rtol=1e-6, atol=0))


@dataclass(frozen=True)
class Recording:
    """An episode in memory."""

    episode: Episode
    video: bytes | None = field(default=None, repr=False)
    truth: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    """The model's ground truth. Among the evaluators, only the oracle judge (`truth`) reads it."""

    def to_files(self) -> dict[str, bytes]:
        """Return the content of each file by name, with the record last."""
        files = {} if self.video is None else {VIDEO: self.video}
        if self.truth:
            archive = io.BytesIO()
            np.savez_compressed(archive, allow_pickle=False, **self.truth)
            files[GROUND_TRUTH_FILENAME] = archive.getvalue()
        case = self.episode.case
        case_files = {
            MASK_FILENAME: case.subject.mask if case.subject else None,
            REFERENCE_FILENAME: case.reference_video,
            START_IMAGE_FILENAME: case.image_path if self.episode.imported else None,
        }
        for name, path in case_files.items():
            if self.video is not None and (content := _read_case_file(path)):
                files[name] = content
        return files | {RECORD_FILENAME: encode_record(self.episode)}

    def save_to(self, directory: Path) -> None:
        """Write the files to `directory`. The record is written last, so its presence marks a complete episode."""
        for name, content in self.to_files().items():
            write_file_atomically(directory / name, content)


def read_episode(directory: Path) -> Episode:
    """Read the record. It is untrusted, so the mask and reference paths become those of the copies in `directory`."""
    episode = read_record(directory / RECORD_FILENAME, Episode)
    if (subject := (case := episode.case).subject) and subject.mask:
        case = replace(case, subject=replace(subject, mask=_get_copy_path(directory / MASK_FILENAME)))
    if case.reference_video:
        case = replace(case, reference_video=_get_copy_path(directory / REFERENCE_FILENAME))
    return episode if case is episode.case else replace(episode, case=case)


def find_start_image(directory: Path) -> str | None:
    """Return the path of the stored copy of the case's image. The record's own path is untrusted."""
    path = directory / START_IMAGE_FILENAME
    return _get_copy_path(path) if path.is_file() else None


def _get_copy_path(path: Path) -> str:
    if path.is_symlink():
        raise InputError(f"{path} is a symbolic link; replace it with the file")
    return str(path)


def store_subject_mask(directory: Path, case: Case) -> None:
    """Copy the mask of the trusted `case` to the episode in `directory`, if it has none and is writable."""
    if case.subject and not (directory / MASK_FILENAME).exists() and (mask := _read_case_file(case.subject.mask)):
        with suppress(OSError):
            write_file_atomically(directory / MASK_FILENAME, mask)


def _read_case_file(path: str | None) -> bytes | None:
    with suppress(OSError):  # the video must still be stored; scoring then reports the missing file
        return Path(path).read_bytes() if path else None
    return None


def read_ground_truth(directory: Path) -> dict[str, np.ndarray]:
    """Read the episode's ground-truth arrays; empty if it has none."""
    try:
        with np.load(directory / GROUND_TRUTH_FILENAME) as archive:
            return dict(archive)
    except FileNotFoundError:
        return {}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{directory / GROUND_TRUTH_FILENAME} is damaged: not a valid .npz archive") from None
