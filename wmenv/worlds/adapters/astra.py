"""ASTRA. With an image, its script supports only seven preset trajectories, so poses are passed as recorded data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wmenv.worlds.adapters import control_formats
from wmenv.worlds.adapters.requirements import WeightSource
from wmenv.worlds.adapters.script_rewriting import LoadingBlock
from wmenv.worlds.adapters.script_runner import FIRST_FRAME, Script

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart


@dataclass
class Astra(Script):
    repository, revision, script = "EternalEvan/Astra", "3fb82e1", "scripts/infer_demo.py"
    working_directory = "scripts"
    loading_block = LoadingBlock("replace_dit_model_in_manager(", "model_dtype =", ("pipe", "model_dtype"))
    video_writer = "imageio.get_writer"
    fps, chunks, size_multiple = 20, (4,), 0
    packages = ("torch", "transformers", "imageio", "modelscope")
    weight_files = (
        WeightSource("weights", "Wan2.1_VAE.pth"),
        WeightSource("checkpoint", "models/Astra/checkpoints/diffusion_pytorch_model.ckpt", False),
    )

    weights: str = "Wan-AI/Wan2.1-T2V-1.3B"
    checkpoint: str = "EvanEternal/Astra"
    width: int = 832
    height: int = 480
    frames: int = 97
    speed: float = 0.3
    """The model's presets translate by 0.03 units per 4 frames."""

    def patch_script(self) -> None:
        super().patch_script()
        encode = self.module.load_or_encode_condition

        def encode_with_camera(*arguments: Any) -> tuple[Any, dict[str, Any]]:
            latents, condition = encode(*arguments)
            return latents, {**condition, "cam_emb": {"extrinsic": self._extrinsics}}

        self.module.load_or_encode_condition = encode_with_camera

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        arguments = {
            "prompt": start.prompt,
            "condition_image": {"file": FIRST_FRAME},
            "output_path": {"file": "out.mp4"},
            "wan_model_path": {"weights": "weights"},
            "dit_path": {"weights": "checkpoint"},
            "total_frames_to_generate": control.steps // 4,
            "use_real_poses": 1,
            "cam_type": 1,  # unused, but its default is not a number
        }
        # As in the presets, the camera is stationary for the input image's latent and for latents after the clip.
        padded_poses = np.pad(control_formats.build_trajectory(control, self.speed), [(4, 120), (0, 0), (0, 0)], "edge")
        return {"arguments": arguments, "extrinsics": np.linalg.inv(padded_poses)}

    def run_episode(self, native: dict[str, Any]) -> None:
        self._extrinsics = native["extrinsics"]
        super().run_episode(native)
