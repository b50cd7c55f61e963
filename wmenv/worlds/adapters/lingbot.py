"""LingBot-World's base camera model. It normalizes each trajectory by its largest step, so it has no `speed`."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wmenv.worlds.adapters import control_formats
from wmenv.worlds.adapters.requirements import WeightSource
from wmenv.worlds.adapters.script_rewriting import LoadingBlock
from wmenv.worlds.adapters.script_runner import FIRST_FRAME, Script

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart


# The script derives its size from an area and the image's aspect ratio. Its rounding preserves these sizes.
AREAS = {(832, 464): "480*832", (1280, 720): "720*1280"}


@dataclass
class LingBot(Script):
    repository, revision, script = "Robbyant/lingbot-world", "6ca87d4", "generate.py"
    loading_block, video_writer = LoadingBlock("wan_i2v =", "wan_i2v =", ("wan_i2v",)), "save_video"
    fps, chunks = 16, (4,)
    extra_spec = (("value_range", (-1, 1)),)
    packages = ("torch", "diffusers", "easydict")
    weight_files = (WeightSource("weights", "Wan2.1_VAE.pth"),)

    weights: str = "robbyant/lingbot-world-base-cam"
    width: int = 832
    height: int = 464
    frames: int = 161
    steps: int = 70

    def check_shape(self) -> list[str]:
        return super().check_shape() if (self.width, self.height) in AREAS else ["size must be 832x464 or 1280x720"]

    def load_model(self) -> None:
        super().load_model()
        for name in ("dist.init_process_group", "dist.destroy_process_group"):  # episodes share the group of warm-up
            self.patch_attribute(name, lambda _: lambda **_: None)

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        poses, rank_count = control_formats.build_trajectory(control, 1), int(os.environ.get("WORLD_SIZE", 1))
        # The model reads intrinsics in pixels of an 832x480 image, regardless of the output size.
        intrinsics = control_formats.normalize_intrinsics(start, self.width, self.height) * [832, 480, 832, 480]
        arguments = {
            "task": "i2v-A14B",
            "prompt": start.prompt,
            "image": {"file": FIRST_FRAME},
            "action_path": {"file": ""},
            "save_file": {"file": "out.mp4"},
            "ckpt_dir": {"weights": "weights"},
            "size": AREAS[self.width, self.height],
            "frame_num": len(poses),
            "sample_steps": self.steps,
            "base_seed": start.seed,
            **({"ulysses_size": rank_count, "dit_fsdp": None, "t5_fsdp": None} if rank_count > 1 else {}),
        }
        files = {"poses.npy": poses, "intrinsics.npy": np.tile(intrinsics, (len(poses), 1))}
        return {"arguments": arguments, "files": files}
