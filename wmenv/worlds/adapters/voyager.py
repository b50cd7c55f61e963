"""HunyuanWorld-Voyager, which inpaints a point cloud of the first frame rendered along the trajectory."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wmenv.worlds.adapters import control_formats
from wmenv.worlds.adapters.requirements import WeightSource
from wmenv.worlds.adapters.script_rewriting import LoadingBlock
from wmenv.worlds.adapters.script_runner import Script

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart


TRANSFORMER_FILE = "Voyager/transformers/mp_rank_00_model_states.pt"
# The pipeline discards this many leading frames after decoding, although they match the first rendered views.
DISCARDED_FRAME_COUNT = 4


@dataclass
class Voyager(Script):
    repository, revision, script = "Tencent-Hunyuan/HunyuanWorld-Voyager", "4c65b62", "sample_image2video.py"
    loading_block = LoadingBlock("hunyuan_video_sampler =", "args =", ("hunyuan_video_sampler",))
    video_writer = "save_videos_grid"
    fps, chunks, fixed_length, size_multiple = 24, (48,), True, 0
    extra_spec = (("value_range", (0, 1)),)
    packages = ("torch", "diffusers", "moge", "pyexr")
    weight_files = (WeightSource("weights", TRANSFORMER_FILE), WeightSource("depth_weights", "model.pt", False))

    weights: str = "tencent/HunyuanWorld-Voyager"
    depth_weights: str = "Ruicheng/moge-vitl"
    width: int = 768
    height: int = 512
    frames: int = 49
    steps: int = 50
    speed: float = 0.5
    """The model's presets translate by one unit per clip."""

    def check_shape(self) -> list[str]:
        return super().check_shape() if self.frames == 49 else ["frames must be 49 for this model"]

    def load_model(self) -> None:
        os.environ["MODEL_BASE"] = self.weight_paths["weights"]  # the script derives every weight path from it
        self._renderer, _ = self.run_script_setup("data_engine/create_input.py", {})
        self._depth_model = self._renderer.MoGeModel.from_pretrained(self.weight_paths["depth_weights"])
        super().load_model()
        self.patch_attribute("hunyuan_video_sampler.pipeline.vae.decode", _pad_decoded_video)

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        arguments = {
            "model": "HYVideo-T/2",
            "model-base": {"weights": "weights"},
            "prompt": start.prompt,
            "input-path": {"file": ""},
            "save-path": {"file": "out"},
            "infer-steps": self.steps,
            "seed": start.seed,
            "flow-shift": 7.0,
            "embedded-cfg-scale": 6.0,
            **dict.fromkeys(("i2v-stability", "flow-reverse", "use-cpu-offload")),
        }
        extrinsics = np.linalg.inv(control_formats.build_trajectory(control, self.speed))
        return {
            "arguments": arguments,
            "extrinsics": extrinsics,
            "camera_matrix": control_formats.build_camera_matrix(*start.intrinsics),
        }

    def run_episode(self, native: dict[str, Any]) -> None:
        self._render_point_cloud(native["extrinsics"], native["camera_matrix"])
        super().run_episode(native)

    def to_frames(self, video: np.ndarray) -> np.ndarray:
        """Crop the depth map, which is stacked below the color image."""
        return super().to_frames(video)[:, : self.height]

    def _render_point_cloud(self, extrinsics: np.ndarray, camera_matrix: np.ndarray) -> None:
        """Render at half size, as Voyager's script does, so that there are no gaps between points."""
        assert self.start.image is not None
        image, depth = self.start.image, self._estimate_depth(self.start.image)
        points = self._renderer.depth_to_world_coords_points(depth, extrinsics[0], camera_matrix).reshape(-1, 3)
        half_size_matrices = [np.diag([0.5, 0.5, 1]) @ camera_matrix] * len(extrinsics)
        renderings = self._renderer.render_from_cameras_videos(
            points, image.reshape(-1, 3), extrinsics, half_size_matrices, height=self.height // 2, width=self.width // 2
        )
        for _, mask, distances in zip(*renderings):  # noqa: B905 (Python 3.8 has no `strict`)
            if np.count_nonzero(mask) < 2:  # no point is in view, but the writer requires a depth range
                mask[0, :2], distances[0, :2] = 255, (1, 2)
        self._renderer.create_video_input(
            *renderings,
            str(self.episode_directory),
            ref_image=image,
            ref_depth=depth,
            Width=self.width,
            Height=self.height,
        )

    def _estimate_depth(self, image: np.ndarray) -> np.ndarray:
        import torch

        pixels = torch.from_numpy(image).permute(2, 0, 1).float().div(255).cuda()
        depth = self._depth_model.cuda().infer(pixels)["depth"].cpu().numpy()
        self._depth_model.cpu()
        return np.where(np.isfinite(depth), depth, depth[np.isfinite(depth)].max() + 1e4)  # sky depth is infinite


def _pad_decoded_video(decode: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap the VAE's `decode` to prepend frames for the pipeline to discard, so that frame i keeps pose i."""
    import torch

    def decode_and_pad(*arguments: Any, **keywords: Any) -> tuple[Any]:
        video = decode(*arguments, **keywords)[0]
        return (torch.cat([video[:, :, :DISCARDED_FRAME_COUNT], video], dim=2),)

    return decode_and_pad
