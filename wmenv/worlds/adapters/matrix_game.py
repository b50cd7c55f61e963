"""Matrix-Game 2.0, through FastVideo's streaming API. The original scripts accept no diagonals, or no actions."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wmenv.worlds.adapters.base import Adapter
from wmenv.worlds.adapters.requirements import WeightSource

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart


MOUSE_PER_PRESS = 0.1


@dataclass
class MatrixGame(Adapter):
    control, fps, chunks, size_multiple = "keys", 25, (8, 12), 0
    extra_spec = (("whole_clip", False),)
    packages = ("torch", "fastvideo")
    install_hint = "pip install fastvideo==0.2.1"
    weight_files = (WeightSource("weights", "model_index.json"),)

    weights: str = "FastVideo/Matrix-Game-2.0-Base-Distilled-Diffusers"
    width: int = 640
    height: int = 352
    frames: int = 597

    def load_model(self) -> None:
        streaming = import_module("fastvideo.entrypoints.streaming_generator")
        # Pass the setting and not the resolved path: FastVideo selects the model configuration by name.
        name = str(Path(self.weights).expanduser())
        self._generator = streaming.StreamingVideoGenerator.from_pretrained(name, num_gpus=1)
        # In queue mode FastVideo's subprocess stops reading RPCs, so the RPC that starts the second reset deadlocks.
        self._generator._use_queue_mode = False

    def reset(self, start: EpisodeStart) -> None:
        import torch
        from PIL import Image

        super().reset(start)
        self._seed_subprocess(start.seed)
        assert start.image is not None
        frames, self._is_first = start.steps + 1 if start.steps else self.frames, True
        with tempfile.NamedTemporaryFile(suffix=".png") as file:
            Image.fromarray(start.image).save(file.name)
            self._generator.reset(
                prompt="",
                image_path=file.name,
                num_frames=frames,
                width=self.width,
                height=self.height,
                seed=start.seed,
                keyboard_cond=torch.zeros(1, frames, 4),
                mouse_cond=torch.zeros(1, frames, 2),
                grid_sizes=torch.tensor([(frames + 3) // 4, self.height // 8, self.width // 8]),
            )

    def _seed_subprocess(self, seed: int) -> None:
        """Seed torch in FastVideo's subprocess, which samples the noise between denoising steps without `seed`."""

        def seed_torch(_worker: Any) -> None:
            import torch

            torch.manual_seed(seed)

        # cloudpickle serializes a local function by value, so the subprocess does not need to import wmenv.
        self._generator.executor.collective_rpc(import_module("cloudpickle").dumps(seed_torch))

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        assert control.mouse is not None
        return {"keyboard": control.keys, "mouse": control.mouse * MOUSE_PER_PRESS}

    def generate(self, control: ControlInput) -> Any:
        """Generate one block. The first block has an extra control row and output frame, for the input image."""
        import torch

        padding, self._is_first = int(self._is_first), False
        rows = (np.pad(rows, [(padding, 0), (0, 0)]) for rows in self.native(self.start, control).values())
        frames, _ = self._generator.step(*(torch.from_numpy(array)[None] for array in rows))
        return frames[padding:]

    def close(self) -> None:
        if self._loaded:
            self._generator.shutdown()
