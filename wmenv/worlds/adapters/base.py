"""The adapter base class. Dataclass fields are the model's settings, and construction loads no weights."""

from __future__ import annotations

import random
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from wmenv.worlds.adapters import requirements

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart


@dataclass
class Adapter:
    """A subclass declares its control type and shape, and implements `load_model`, `native` and `run_inference`."""

    control: ClassVar[str]
    fps: ClassVar[float]
    chunks: ClassVar[tuple[int, ...]]
    """The number of new frames in a clip's first chunk, and in each later chunk."""
    fixed_length: ClassVar[bool] = False
    """Whether every clip has `frames` frames, regardless of the plan's length."""
    size_multiple: ClassVar[int] = 16
    """`width` and `height` must be multiples of this; 0 if the size is fixed."""
    extra_spec: ClassVar[tuple[tuple[str, Any], ...]] = ()
    """Additional (key, value) entries of `spec`."""
    weight_files: ClassVar[tuple[requirements.WeightSource, ...]] = ()
    packages: ClassVar[tuple[str, ...]] = ("torch",)
    install_hint: ClassVar[str]
    """How to install `packages`."""

    width: int = 0
    height: int = 0
    frames: int = 0
    """The maximum clip length, including the first frame."""

    def __post_init__(self) -> None:
        self._loaded = False

    @property
    def spec(self) -> dict[str, Any]:
        chunks = (self.frames - 1,) if self.fixed_length else self.chunks
        shape = {"width": self.width, "height": self.height, "fps": self.fps, "max_steps": self.frames - 1}
        return {"control": self.control, "whole_clip": True, "chunks": chunks, **shape, **dict(self.extra_spec)}

    @classmethod
    def preflight(cls, settings: dict[str, Any]) -> dict[str, list[str]]:
        """Return the errors of the first failing `check_` method as "missing", or else the model's "files"."""
        adapter = cls(**settings)
        missing = (
            adapter.check_types() or adapter.check_signs() or adapter.check_shape() or adapter.check_requirements()
        )
        return {"missing": missing, "files": [] if missing else adapter.list_files()}

    def check_types(self) -> list[str]:
        field_types = {field.name: type(field.default) for field in fields(self)}
        return [
            f"{name} must be of type {field_type.__name__}, not {getattr(self, name)!r}"
            for name, field_type in field_types.items()
            if type(getattr(self, name)) not in ((int, float) if field_type is float else (field_type,))
        ]

    def check_signs(self) -> list[str]:
        return [f"{name} must be positive" for name in ("steps", "speed") if getattr(self, name, 1) <= 0]

    def check_shape(self) -> list[str]:
        defaults, min_frames, frame_step = type(self)(), self.chunks[0] + 1, self.chunks[-1]
        if self.frames < min_frames or (self.frames - min_frames) % frame_step:
            return [f"frames must be {min_frames} plus a multiple of {frame_step}, got {self.frames}"]
        if not self.size_multiple and (self.width, self.height) != (defaults.width, defaults.height):
            return [f"this model's width and height are fixed at {defaults.width}x{defaults.height}"]
        if self.size_multiple and any(side < 1 or side % self.size_multiple for side in (self.width, self.height)):
            return [f"width and height must be multiples of {self.size_multiple}, got {self.width}x{self.height}"]
        return []

    def check_requirements(self) -> list[str]:
        """Return a message, with a hint, for each missing package, weight file or GPU."""
        weights = (requirements.check_weights(source, getattr(self, source.setting)) for source in self.weight_files)
        device = getattr(self, "device", "cuda")
        packages = requirements.check_packages(self.packages, self.install_hint)
        return list(filter(None, [packages, *weights, requirements.check_gpu(device)]))

    def list_files(self) -> list[str]:
        """Return the paths, other than wmenv's source, whose contents affect the frames."""
        return list(self._find_weights().values())

    def warm_up(self) -> None:
        if not self._loaded:
            _seed_global_generators(0)  # for parameters that a checkpoint omits, which are initialized randomly
            self.weight_paths = self._find_weights()
            self.load_model()
            self._loaded = True

    def reset(self, start: EpisodeStart) -> None:
        self.warm_up()
        self.start = start
        _seed_global_generators(start.seed)

    def generate(self, control: ControlInput) -> Any:
        frames = self.run_inference(self.native(self.start, control))
        return frames if frames is None or self.start.image is None else frames[1:]

    def load_model(self) -> None:
        """Load the model from `self.weight_paths`, which maps setting names to local paths."""
        raise NotImplementedError

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        """Return the model's input as JSON values and arrays. Requires no weights and has no side effects."""
        raise NotImplementedError

    def run_inference(self, native: dict[str, Any]) -> np.ndarray | None:
        """Return the clip for the input `native`, including the first frame; None on a rank with no output."""
        raise NotImplementedError

    def _find_weights(self) -> dict[str, str]:
        return {
            source.setting: str(requirements.locate_weights(source, getattr(self, source.setting)))
            for source in self.weight_files
        }


def _seed_global_generators(seed: int) -> None:
    """Seed `random` and torch, because several models have no seed argument."""
    import torch

    random.seed(seed)
    torch.manual_seed(seed)
