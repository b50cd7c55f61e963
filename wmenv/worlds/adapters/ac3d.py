"""AC3D, a camera ControlNet on CogVideoX-5B. As released it takes no first frame, and starts from the prompt."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from wmenv.worlds.adapters import control_formats
from wmenv.worlds.adapters.requirements import WeightSource
from wmenv.worlds.adapters.script_rewriting import LoadingBlock
from wmenv.worlds.adapters.script_runner import Script

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart


@dataclass
class AC3D(Script):
    repository, revision, script = "snap-research/ac3d", "fe40a8d", "inference/cli_demo_camera.py"
    loading_block = LoadingBlock("tokenizer =", "pipe.vae.enable_tiling(", ("pipe",))
    video_writer = "export_to_video"
    fps, chunks, fixed_length, size_multiple = 8, (48,), True, 0
    extra_spec = (("start", "prompt"),)
    packages = ("torch", "diffusers", "decord", "controlnet_aux")
    weight_files = (
        WeightSource("weights", "model_index.json"),
        WeightSource(
            "checkpoint", "checkpoint-10000.pt", False, hint="download the 5B one that AC3D's README links to"
        ),
    )

    weights: str = "THUDM/CogVideoX-5b"
    checkpoint: str = ""
    width: int = 720
    height: int = 480
    frames: int = 49
    steps: int = 50
    guidance: float = 6.0
    speed: float = 1.0

    def check_requirements(self) -> list[str]:
        message = "AC3D infers the model size from the `weights` path: the directory name must contain '5b'"
        return super().check_requirements() + ([] if "5b" in self.weights.lower() else [message])

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        arguments = {
            "prompt": start.prompt,
            "video_root_dir": {"file": ""},
            "annotation_json": "clips.json",
            "output_path": {"file": "out"},
            "base_model_path": {"weights": "weights"},
            "controlnet_model_path": {"weights": "checkpoint"},
            "num_frames": control.steps + 1,
            "num_inference_steps": self.steps,
            "guidance_scale": self.guidance,
            "seed": start.seed,
            "controlnet_weights": 1.0,
            "controlnet_guidance_end": 0.4,
            "controlnet_transformer_num_attn_heads": 4,
            "controlnet_transformer_attention_head_dim": 64,
            "controlnet_transformer_out_proj_dim_factor": 64,
            "controlnet_transformer_out_proj_dim_zero_init": None,
        }
        intrinsics = control_formats.normalize_intrinsics(start, self.width, self.height)
        camera = control_formats.format_re10k(control_formats.build_trajectory(control, self.speed), intrinsics)
        clip = {"clip_name": "clip", "clip_path": "clip.mp4", "pose_file": "camera.txt", "caption": start.prompt}
        return {"arguments": arguments, "files": {"camera.txt": camera, "clips.json": [clip]}}

    def run_episode(self, native: dict[str, Any]) -> None:
        # AC3D's data loader requires a video with one frame per pose, but uses only its shape.
        frames = [np.zeros((self.height, self.width, 3))] * self.frames
        import_module("diffusers.utils").export_to_video(frames, str(self.episode_directory / "clip.mp4"))
        super().run_episode(native)
