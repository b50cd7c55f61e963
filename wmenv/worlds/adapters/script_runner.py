"""Runs a checkout's inference script inside the worker, so that weights load once and frames are never encoded."""

from __future__ import annotations

import json
import os
import sys
import tempfile
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from wmenv.worlds.adapters.base import Adapter
from wmenv.worlds.adapters.script_rewriting import WARM_UP_VARIABLE, LoadingBlock, WeightsLoaded, compile_script
from wmenv.worlds.worker import to_array

FIRST_FRAME = "first.png"


class VideoInterceptor:
    """Replaces a script's video-saving function or writer, and collects the frames passed to it."""

    def __init__(self) -> None:
        self.videos: list[Any] = []

    def __call__(self, *arguments: Any, **keywords: Any) -> VideoInterceptor:
        values = (*arguments, *keywords.values())
        self.videos += [value for value in values if isinstance(value, list) or hasattr(value, "shape")]
        return self

    def __enter__(self) -> types.SimpleNamespace:
        self.videos.append([])
        return types.SimpleNamespace(append_data=self.videos[-1].append)

    def __exit__(self, *_: object) -> None:
        pass


@dataclass
class Script(Adapter):
    """An adapter whose `native` returns input "files" to write, and the script's "arguments" or global "variables".

    A value of the form `{"file": NAME}` is replaced by that file's path in the episode directory.
    """

    repository: ClassVar[str]
    revision: ClassVar[str]
    script: ClassVar[str]
    working_directory: ClassVar[str] = "."
    """The script's working directory, relative to the checkout."""
    episode_marker: ClassVar[str] = "if __name__"
    """The prefix of the first statement that runs per episode. Earlier statements run only once."""
    loading_block: ClassVar[LoadingBlock | None] = None
    """The statements that load weights, if they are reached only through the per-episode code."""
    video_writer: ClassVar[str]
    control = "camera"
    install_hint = "install the checkout's requirements"

    checkout: str = ""

    @cached_property
    def root(self) -> Path:
        """The absolute checkout path. Cached, because loading changes the working directory."""
        return Path(self.checkout).expanduser().absolute()

    def check_requirements(self) -> list[str]:
        clone = f"git clone https://github.com/{self.repository}, check out {self.revision} and --set checkout=DIR"
        if not self.checkout:
            return [f"checkout is not set: {clone}", *super().check_requirements()]
        if not (self.root / self.script).is_file():
            return [f"the checkout {self.checkout} has no {self.script}: {clone}", *super().check_requirements()]
        return super().check_requirements()

    def list_files(self) -> list[str]:
        sources = (path for path in sorted(self.root.rglob("*")) if path.suffix in (".py", ".yaml"))
        return [*super().list_files(), *(str(path) for path in sources if "site-packages" not in path.parts)]

    def get_global_overrides(self) -> dict[str, Any]:
        """Return values that replace the script's assignments to these globals, for all episodes."""
        return {}

    def load_model(self) -> None:
        overrides = self.get_global_overrides()
        self.module, self._episode_code = self.run_script_setup(self.script, overrides, self.loading_block)
        self.interceptor = VideoInterceptor()
        self.patch_script()
        if self.loading_block:
            self._run_loading_block()

    def patch_script(self) -> None:
        """Replace attributes of the script's module, after its setup and before its `loading_block`."""
        self.patch_attribute(self.video_writer, lambda _: self.interceptor)

    def _run_loading_block(self) -> None:
        """Start an episode with a black image and a stationary camera, which exits once the weights are loaded."""
        image, steps = np.zeros((self.height, self.width, 3), np.uint8), self.frames - 1
        intrinsics = (self.width / 2, self.width / 2, self.width / 2, self.height / 2)
        start: Any = types.SimpleNamespace(image=image, prompt="warm-up", intrinsics=intrinsics, seed=0, steps=steps)
        control: Any = types.SimpleNamespace(steps=steps, poses=np.tile(np.eye(4), (steps, 1, 1)))
        self.start, native = start, self.native(start, control)
        setattr(self.module, WARM_UP_VARIABLE, WeightsLoaded)
        with self._write_episode_files(native), suppress(WeightsLoaded):
            self.run_script(self.resolve_paths(native))
            raise RuntimeError(f"{self.script} ended without loading weights")
        setattr(self.module, WARM_UP_VARIABLE, None)

    def run_script_setup(
        self, script: str, variables: dict[str, Any], loading_block: LoadingBlock | None = None
    ) -> tuple[Any, types.CodeType]:
        """Execute `script` up to `episode_marker`. Return its module and the code of the remainder."""
        root = self.root
        path, module = root / script, types.ModuleType(f"checkout_{Path(script).stem}")
        os.chdir(root / self.working_directory)
        sys.path[:0] = [str(root / self.working_directory), str(root), str(path.parent)]
        vars(module).update(variables, __file__=str(path))
        sys.modules[module.__name__] = module  # dataclasses look up their module in sys.modules
        try:
            setup, episode = compile_script(path, self.episode_marker, variables, loading_block)
        except LookupError as error:
            raise RuntimeError(f"{error}: check out revision {self.revision}") from None
        exec(setup, vars(module))
        return module, episode

    def patch_attribute(self, name: str, wrap: Callable[[Any], Any]) -> None:
        *owners, last = name.split(".")
        owner = reduce(getattr, owners, self.module)
        setattr(owner, last, wrap(getattr(owner, last)))

    def run_inference(self, native: dict[str, Any]) -> np.ndarray | None:
        self.interceptor.videos.clear()
        with self._write_episode_files(native):
            self.run_episode(self.resolve_paths(native))
        if not self.interceptor.videos and os.environ.get("RANK", "0") == "0":
            raise RuntimeError(f"{self.script} ended without saving a video")
        return self.to_frames(to_array(self.interceptor.videos[0])) if self.interceptor.videos else None

    @contextmanager
    def _write_episode_files(self, native: dict[str, Any]) -> Iterator[None]:
        with tempfile.TemporaryDirectory() as name:
            self.episode_directory = Path(name)
            for file, content in {FIRST_FRAME: self.start.image, **native.get("files", {})}.items():
                _write_input_file(self.episode_directory / file, content, self.resolve_paths)
            yield

    def run_episode(self, native: dict[str, Any]) -> None:
        """Override this for preparation that warm-up does not need."""
        self.run_script(native)

    def run_script(self, native: dict[str, Any]) -> None:
        """Run the per-episode code, without a shell. `--flag=value` syntax lets a prompt begin with a dash."""
        flags = native.get("arguments", {}).items()
        sys.argv = [self.script, *(f"--{flag}" if value is None else f"--{flag}={value}" for flag, value in flags)]
        vars(self.module).update(native.get("variables", {}), __name__="__main__")
        exec(self._episode_code, vars(self.module))

    def to_frames(self, video: np.ndarray) -> np.ndarray:
        """Convert `video` from (1, 3, N, height, width) to (N, height, width, 3), unless it is channels-last."""
        return np.moveaxis(video.reshape(video.shape[-4:]), 0, -1) if video.shape[-1] != 3 else video

    def resolve_paths(self, value: Any) -> Any:
        """Replace {"file": NAME} and {"weights": SETTING} in `value` with paths, recursively."""
        if not isinstance(value, dict):
            return value
        if set(value) == {"file"}:
            return str(self.episode_directory / value["file"])
        if set(value) == {"weights"}:
            return self.weight_paths[value["weights"]]
        return {key: self.resolve_paths(inner) for key, inner in value.items()}


def _write_input_file(path: Path, content: Any, resolve_paths: Callable[[Any], Any]) -> None:
    if path.suffix == ".npy":
        np.save(path, content)
    elif path.suffix != ".png":
        path.write_text(content if isinstance(content, str) else json.dumps(resolve_paths(content)), encoding="utf-8")
    elif content is not None:
        from PIL import Image

        Image.fromarray(content).save(path)
