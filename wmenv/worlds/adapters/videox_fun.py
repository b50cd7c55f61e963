"""VideoX-Fun's Wan 2.1 camera control. Its script is configured by global variables and has no flags."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wmenv.worlds.adapters import control_formats
from wmenv.worlds.adapters.requirements import WeightSource
from wmenv.worlds.adapters.script_runner import FIRST_FRAME, Script

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart


@dataclass
class VideoXFun(Script):
    repository, revision = "aigc-apps/VideoX-Fun", "804a425"
    script = "examples/wan2.1_fun/predict_v2v_control_camera.py"
    episode_marker, video_writer = "generator =", "save_videos_grid"
    fps, chunks = 16, (4,)
    extra_spec = (("value_range", (0, 1)),)
    packages = ("torch", "diffusers", "omegaconf")
    weight_files = (WeightSource("weights", "Wan2.1_VAE.pth"),)

    weights: str = "alibaba-pai/Wan2.1-Fun-V1.1-1.3B-Control-Camera"
    width: int = 832
    height: int = 480
    frames: int = 81
    steps: int = 50
    guidance: float = 6.0
    speed: float = 1.0
    memory_mode: str = "model_cpu_offload"

    def get_global_overrides(self) -> dict[str, Any]:
        return {
            "model_name": self.weight_paths["weights"],
            "GPU_memory_mode": self.memory_mode,
            "sample_size": [self.height, self.width],
            "num_inference_steps": self.steps,
            "guidance_scale": self.guidance,
            "enable_teacache": False,  # it skips steps, depending on the name of the weights directory
        }

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        # Focal lengths are normalized by a 16:9 image that covers the frame, the principal point by the frame.
        scale = max(self.width / 16, self.height / 9)
        focal_lengths = control_formats.normalize_intrinsics(start, 16 * scale, 9 * scale)[:2]
        principal_point = control_formats.normalize_intrinsics(start, self.width, self.height)[2:]
        variables = {
            "prompt": start.prompt,
            "start_image": {"file": FIRST_FRAME},
            "control_camera_txt": {"file": "camera.txt"},
            "save_path": {"file": "out"},
            "video_length": control.steps + 1,
            "seed": start.seed,
        }
        camera = control_formats.format_re10k(
            control_formats.build_trajectory(control, self.speed), [*focal_lengths, *principal_point]
        )
        return {"variables": variables, "files": {"camera.txt": camera}}
