"""HY-World 1.5 (HY-WorldPlay), with its distilled autoregressive checkpoint."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wmenv.worlds.adapters import control_formats
from wmenv.worlds.adapters.requirements import WeightSource
from wmenv.worlds.adapters.script_rewriting import LoadingBlock
from wmenv.worlds.adapters.script_runner import FIRST_FRAME, Script

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart


DOWNLOAD_HINT = "run download_models.py in the checkout"


@dataclass
class HYWorld(Script):
    repository, revision, script = "Tencent-Hunyuan/HY-WorldPlay", "da2d0c2", "hyvideo/generate.py"
    loading_block, video_writer = LoadingBlock("pipe =", "pipe =", ("pipe",)), "save_video"
    fps, chunks = 24, (12, 16)
    extra_spec = (("value_range", (0, 1)),)
    packages = ("torch", "diffusers", "loguru", "moviepy")
    weight_files = (
        WeightSource("weights", "transformer/480p_i2v/config.json", hint=DOWNLOAD_HINT),
        WeightSource(
            "checkpoint", "ar_distilled_action_model/diffusion_pytorch_model.safetensors", False, hint=DOWNLOAD_HINT
        ),
    )

    weights: str = "tencent/HunyuanVideo-1.5"
    checkpoint: str = "tencent/HY-WorldPlay"
    width: int = 832
    height: int = 480
    frames: int = 125
    steps: int = 4
    speed: float = 0.8
    """The model's keyboard actions translate by 0.02 units per frame."""

    def check_requirements(self) -> list[str]:
        torchrun = (
            "the model requires torchrun even on one GPU: --set launcher='torchrun --standalone --nproc-per-node=1'"
        )
        return super().check_requirements() + ([] if "MASTER_ADDR" in os.environ else [torchrun])

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        # The model takes twice the principal point as the image size, and one pose per latent (4 frames).
        camera_matrix = control_formats.build_camera_matrix(
            *start.intrinsics[:2], self.width / 2, self.height / 2
        ).tolist()
        poses = control_formats.build_trajectory(control, self.speed)[::4]
        arguments = {
            "prompt": start.prompt,
            "image_path": {"file": FIRST_FRAME},
            "pose": {"file": "poses.json"},
            "output_path": {"file": "out"},
            "model_path": {"weights": "weights"},
            "action_ckpt": {"weights": "checkpoint"},
            "video_length": control.steps + 1,
            "width": self.width,
            "height": self.height,
            "num_inference_steps": self.steps,
            "seed": start.seed,
            "resolution": "480p",
            "model_type": "ar",
            "few_step": True,
            "sr": False,
            "rewrite": False,
            "transformer_resident_ar_rollout": True,  # otherwise the transformer is offloaded after every chunk
        }
        cameras = {str(latent): {"extrinsic": pose.tolist(), "K": camera_matrix} for latent, pose in enumerate(poses)}
        return {"arguments": arguments, "files": {"poses.json": cameras}}
