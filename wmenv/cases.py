"""A case: the initial state of an episode, its commanded actions, and the task that it is scored as."""

import base64
import io
import math
from os import PathLike, fspath
from typing import Any, Literal, get_args

import msgspec
import numpy as np
from PIL import Image

from wmenv.checklists import Item
from wmenv.geometry import Intrinsics
from wmenv.programs import Program

TaskName = Literal["control", "memory", "camera", "subject", "state", "terrain", "prediction", "quality"]
TerrainKind = Literal["slope", "stairs", "ditch", "mound", "bridge", "wall"]
TERRAIN_KINDS = get_args(TerrainKind)
INLINE_IMAGE_PREFIX = "data:image/png;base64,"
CAMERA_TASKS = ("control", "memory", "camera", "subject", "state", "terrain")
"""The tasks that are scored against a camera command, which an episode with native actions does not have."""


class Subject(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The character or object that the keys control in a third-person view."""

    box: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom in the first frame, in frame widths from its center, so resolution-independent."""
    mask: str | None = None
    """Instead of `box`, the path of a first-frame mask that is black outside the subject."""
    aspect: float | None = None
    """The width / height of the frame that `box` refers to, if a model may crop its sides."""
    in_pixels: bool = False
    """Whether `box` is in video pixels from the top left corner."""

    def __post_init__(self) -> None:
        if self.box is not None:
            left, top, right, bottom = self.box
            if not (-math.inf < left < right < math.inf and -math.inf < top < bottom < math.inf):
                raise ValueError(
                    "a subject's box is (left, top, right, bottom), finite, with left < right and top < bottom; "
                    f"got {self.box}"
                )


class Terrain(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The terrain feature that the camera is commanded to cross."""

    kind: TerrainKind
    direction: Literal["up", "down"] | None = None
    """For a slope or stairs."""
    height: float | None = None
    """The height or depth, if known, as a fraction of the first camera's height above the ground."""

    def __post_init__(self) -> None:
        if self.height is not None and not 0 <= self.height < math.inf:
            raise ValueError(
                f"a terrain's height cannot be negative or infinite, got {self.height}; "
                "`kind` or `direction` sets the sign"
            )


class Case(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One test case. It starts from a simulator `scene` ("room:3") or from the `image` at a path."""

    id: str
    scene: str | None = None
    image: str | None = None
    """A path. An array, a tensor or a PIL image is also accepted, and is stored as a PNG data URI."""
    program: Program | None = None
    task: TaskName | None = None
    """Defaults to the task that the program implies."""
    group: str | None = None
    """The ranking column, such as "control-2". Defaults to the task."""
    prompt: str = ""
    intrinsics: Intrinsics | None = None
    """The intrinsics of `image` as stored. Defaults to the benchmark's 86° horizontal field of view."""
    subject: Subject | None = None
    terrain: Terrain | None = None
    checklist: tuple[Item, ...] = ()
    labels: tuple[str, ...] = ()
    """Tags for filtering and grouping results, such as "indoor"."""
    reference: tuple[tuple[float, ...], ...] | None = None
    """The flattened 3x4 camera-to-world poses of a benchmark's camera file, if they differ from the program's."""
    raw_reference: tuple[tuple[float, ...], ...] | None = None
    """The 12 values per line of a benchmark's camera file, if they are not 3x4 poses and `program` is a repair."""
    has_translation_units: bool = True
    """False if `program` was made from a camera file whose translation has no known unit."""
    reference_video: str | None = None
    """The path of the ground-truth video: `image`, and then the frames that the program produces."""
    source_scene: str | None = None
    """The scene that `image` shows, from which an engine starts, since it cannot start from an image."""
    flaw: str | None = None
    """Why the case is invalid: the suite's files define no program for it. It is never run, and is unscored."""
    actions: tuple[Any, ...] | None = None
    """One native action for each step, for a model with `control="native"`. An array is also accepted."""
    context: tuple[str, ...] = ()
    """The paths of the frames before `image`, oldest first, for a model that declares `context_frames`."""

    def __post_init__(self) -> None:
        if (self.scene is None) == (self.image is None):
            raise ValueError(f"case {self.id!r} needs a scene or an image, but not both")
        if not isinstance(self.image, str | None):
            image = fspath(self.image) if isinstance(self.image, PathLike) else _encode_inline_image(self.image)
            msgspec.structs.force_setattr(self, "image", image)
        if self.reference_video is not None:
            msgspec.structs.force_setattr(self, "reference_video", fspath(self.reference_video))
        if self.program is not None:  # also accepts a program string
            msgspec.structs.force_setattr(self, "program", Program.from_actions(self.program))
        if self.actions is not None:
            msgspec.structs.force_setattr(self, "actions", freeze_native_actions(self.actions))
        has_only_paths = all(isinstance(path, str | PathLike) for path in self.context)
        if not has_only_paths or isinstance(self.context, str) or (len(self.context) and self.image is None):
            raise ValueError(f"case {self.id!r}: context must be a list of paths, and requires an image")
        msgspec.structs.force_setattr(self, "context", tuple(map(str, self.context)))
        msgspec.structs.force_setattr(self, "checklist", tuple(self.checklist))
        msgspec.structs.force_setattr(self, "labels", tuple(self.labels))
        if len({item.id for item in self.checklist}) < len(self.checklist):
            raise ValueError(f"case {self.id!r} has duplicate checklist item ids")
        if self.task == "subject" and self.subject is None:
            raise ValueError(f"case {self.id!r} needs a subject, because task='subject' scores its motion")
        if self.task == "prediction" and self.reference_video is None:
            raise ValueError(f"case {self.id!r} needs a reference_video, because task='prediction' is scored from it")
        if self.task == "state" and not self.checklist:
            raise ValueError(f"case {self.id!r} needs a checklist, because task='state' is scored from it")
        if self.task == "terrain" and not self.checklist and (self.terrain is None or self.terrain.kind == "wall"):
            raise ValueError(f"case {self.id!r} needs a checklist, or a terrain whose kind is not 'wall'")

    @property
    def image_path(self) -> str | None:
        """`image`, unless it is inline."""
        return None if self.image is None or self.image.startswith(INLINE_IMAGE_PREFIX) else self.image

    @property
    def ranking_column(self) -> str:
        return self.group or self.task or infer_task(self.program)

    @property
    def difficulty(self) -> int | None:
        """The maximum number of axes that one action uses; None for a free trajectory."""
        if not self.program or self.program.is_free_trajectory:
            return None
        return max(action.difficulty for action, _ in self.program.holds)


def freeze_native_actions(actions: Any) -> tuple[Any, ...]:
    """Convert (steps, ...) `actions` to nested tuples of numbers. Raises ValueError unless they are a finite array."""

    def freeze(value: Any) -> Any:
        return tuple(map(freeze, value)) if isinstance(value, list) else value

    array = np.asarray(actions)
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size or not np.isfinite(array).all():
        raise ValueError(f"native actions must be a non-empty array of finite numbers, got {actions!r:.60}")
    return freeze(array.tolist())


def infer_task(program: Program | None) -> TaskName:
    """Return the task that `program` implies."""
    if program is None:
        return "quality"
    if program.is_free_trajectory:
        return "camera"
    return "memory" if program.is_round_trip() else "control"


def _encode_inline_image(image: Any) -> str:
    """Encode a PIL image, or a uint8 array or tensor with its channels first or last, as a PNG data URI."""
    if not isinstance(image, Image.Image):
        pixels = np.asarray(image.detach().cpu() if hasattr(image, "detach") else image).squeeze()
        if pixels.ndim == 3 and pixels.shape[2] not in (3, 4):
            pixels = pixels.transpose(1, 2, 0)
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
            raise ValueError(
                "a case's image must be a path, or uint8 RGB or RGBA pixels; "
                f"got {pixels.dtype} of shape {pixels.shape}"
            )
        image = Image.fromarray(pixels)
    image.convert("RGB").save(file := io.BytesIO(), "PNG", compress_level=1)
    return INLINE_IMAGE_PREFIX + base64.b64encode(file.getvalue()).decode()
