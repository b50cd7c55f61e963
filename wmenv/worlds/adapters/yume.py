"""YUME 1.5, stepped through the generation function of its web app, with one caption per chunk."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wmenv.worlds.adapters import control_formats
from wmenv.worlds.adapters.requirements import WeightSource
from wmenv.worlds.adapters.script_runner import FIRST_FRAME, Script

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart


LATENTS_PER_CHUNK = 8
# YUME requests 32 frames, but decodes each chunk's 8 latents independently, and the first yields 1 frame and not 4.
CHUNK_FRAMES = 4 * LATENTS_PER_CHUNK - 3


@dataclass
class Yume(Script):
    repository, revision, script = "stdstu12/YUME", "111c3fa", "webapp_single_gpu.py"
    video_writer = "_postprocess_video"
    control, fps, chunks = "text", 16, (CHUNK_FRAMES,)
    extra_spec = (("whole_clip", False), ("one_action_a_chunk", True), ("value_range", (-1, 1)))
    packages = ("torch", "diffusers", "flask", "easydict")
    weight_files = (WeightSource("weights", "Wan2.2_VAE.pth"),)

    weights: str = "stdstu123/Yume-5B-720P"
    width: int = 1280
    height: int = 704
    frames: int = 1 + 10 * CHUNK_FRAMES
    steps: int = 4
    offload: bool = False

    def check_shape(self) -> list[str]:
        is_supported = (self.width, self.height) in ((1280, 704), (960, 544))
        return super().check_shape() if is_supported else ["size must be 1280x704 or 960x544"]

    def get_global_overrides(self) -> dict[str, Any]:
        return {"CKPT_DIR": self.weight_paths["weights"]}

    def load_model(self) -> None:
        super().load_model()
        self.module.load_wan()

    def reset(self, start: EpisodeStart) -> None:
        super().reset(start)
        self._history = None

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        """Put the captions, which use YUME's own wording, in the prompt, and leave its two key fields neutral."""
        call = {
            "prompt": control_formats.build_text_prompt(start, control),
            "camera_movement1": "None",
            "camera_movement2": "·",
            "jpg_path": {"file": FIRST_FRAME},
            "output_dir": {"file": ""},
            "mode": "I2V",
            "resolution": f"{self.height}x{self.width}",
            "fps": self.fps,
            "sample_steps": self.steps,
            "sample_num": 1,
            "frame_zero": 4 * LATENTS_PER_CHUNK,
            "shift": 5.0,
            "seed": start.seed,
            "refine_from_image": False,
            "caption_path": None,
            "memory_optimization": self.offload,
            "vae_memory_optimization": self.offload,
        }
        return {"call": call}

    def generate(self, control: ControlInput) -> Any:
        """Generate one chunk. YUME's output already excludes the first frame."""
        return self.run_inference(self.native(self.start, control))

    def run_episode(self, native: dict[str, Any]) -> None:
        import torch

        app, continued = self.module, self._history is not None
        with torch.no_grad():
            app.long_generate(app.LongGenArgs(**native["call"], continue_from_last=continued))
        # The app overwrites the previous chunk and miscounts its frames. Keep all latents, as the batch script does.
        latents = app.LAST["last_model_input_latent"]
        self._history = latents = (
            torch.cat([self._history, latents[:, -LATENTS_PER_CHUNK:]], 1) if continued else latents
        )
        frames = app.LAST["last_model_input_de"][:, -1:].expand(-1, 4 * latents.shape[1] - 3, -1, -1)
        app.LAST.update(last_model_input_latent=latents, last_model_input_de=frames)
        self.interceptor.videos[0] = self.interceptor.videos[0][:, -CHUNK_FRAMES:].clamp(-1, 1)
