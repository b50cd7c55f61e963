"""CamI2V, its image-to-video versions of CameraCtrl and MotionCtrl, and its successor RealCam-I2V."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from wmenv.worlds.adapters import control_formats
from wmenv.worlds.adapters.requirements import WeightSource
from wmenv.worlds.adapters.script_rewriting import LoadingBlock
from wmenv.worlds.adapters.script_runner import Script

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart


@dataclass
class Image2Video(Script):
    """Drives the `Image2Video` class of either checkout, which finds models and trajectories in two JSON indexes.

    It ignores intrinsics: the focal length is always half of the longer side.
    """

    fixed_length = True

    steps: int = 25
    negative_prompt: str = ""
    speed: float = 1.0

    def build_index_entry(self) -> dict[str, Any]:
        """Return this model's entry in the JSON model index."""
        raise NotImplementedError

    def get_sampling_arguments(self) -> dict[str, Any]:
        raise NotImplementedError

    def patch_script(self) -> None:
        super().patch_script()
        self._model: Any = None

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        intrinsics = control_formats.normalize_intrinsics(start, self.width, self.height)
        files = {
            "camera.txt": control_formats.format_re10k(
                control_formats.build_trajectory(control, self.speed), intrinsics
            ),
            "paths.json": {"path": {"file": "camera.txt"}},
            "models.json": {"model": self.build_index_entry()},
        }
        call = {"steps": self.steps, "seed": start.seed, **self.get_sampling_arguments()}
        return {"prompts": [start.prompt, self.negative_prompt], "call": call, "files": files}

    def run_script(self, native: dict[str, Any]) -> None:
        model = self._model = self._model or self.module.Image2Video(result_dir=str(self.episode_directory))
        model.result_dir, model.return_camera_trace = str(self.episode_directory), False
        model.model_meta_file, model.camera_pose_meta_path = (
            self.episode_directory / "models.json",
            self.episode_directory / "paths.json",
        )
        model.get_image("model", self.start.image, *native["prompts"], "path", **native["call"])


@dataclass
class CamI2V(Image2Video):
    config: ClassVar[str] = "003_cami2v_512x320.yaml"
    repository, revision, script = "ZGCTroy/CamI2V", "c5d7b2f", "demo/cami2v_test.py"
    loading_block = LoadingBlock("if model_name not in self.models", "if model_name not in self.models")
    video_writer = "Image2Video.save_video"
    fps, chunks, size_multiple = 10, (15,), 0
    extra_spec = (("value_range", (-1, 1)),)
    packages = ("torch", "omegaconf", "open3d", "pytorch_lightning")
    weight_files = (WeightSource("checkpoint", "512_cami2v_100k.pt", False),)

    checkpoint: str = "MuteApo/CamI2V"
    width: int = 512
    height: int = 320
    frames: int = 16
    guidance: float = 7.5
    frame_stride: int = 8

    def check_shape(self) -> list[str]:
        return super().check_shape() if self.frames == 16 else ["frames must be 16 for this model"]

    def build_index_entry(self) -> dict[str, Any]:
        files = {"config_file": f"configs/inference/{self.config}", "ckpt_path": {"weights": "checkpoint"}}
        return {**files, "width": self.width, "height": self.height}

    def get_sampling_arguments(self) -> dict[str, Any]:
        return {"cfg_scale": self.guidance, "frame_stride": self.frame_stride}


@dataclass
class CameraCtrl(CamI2V):
    config = "002_cameractrl_256x256.yaml"
    weight_files = (WeightSource("checkpoint", "256_cameractrl.pt", False),)

    width: int = 256
    height: int = 256


@dataclass
class MotionCtrl(CameraCtrl):
    config = "001_motionctrl_256x256.yaml"
    weight_files = (WeightSource("checkpoint", "256_motionctrl.pt", False),)


@dataclass
class RealCam(Image2Video):
    repository, revision, script = "ZGCTroy/RealCam-I2V", "078b99d", "finetune/image_to_video.py"
    loading_block = LoadingBlock("if self.pipe is None", "if self.pipe is None")
    working_directory, video_writer = "finetune", "export_to_video"
    fps, chunks = 16, (16,)
    packages = ("torch", "diffusers", "pytorch_lightning", "torchcodec")
    weight_files = (
        WeightSource("weights", "model_index.json"),
        WeightSource("checkpoint", "RealCam-I2V_CogVideoX1.5-5B_50k.pt", False, hint="download MuteApo/RealCam-I2V"),
    )

    weights: str = "THUDM/CogVideoX1.5-5B-I2V"
    checkpoint: str = ""
    width: int = 896
    height: int = 512
    frames: int = 81
    guidance: float = 6.0

    def build_index_entry(self) -> dict[str, Any]:
        return {"pretrained_model_path": {"weights": "weights"}, "controlnetxs_model_path": {"weights": "checkpoint"}}

    def get_sampling_arguments(self) -> dict[str, Any]:
        return {"text_cfg": self.guidance, "video_shape": [self.frames, self.height, self.width]}
