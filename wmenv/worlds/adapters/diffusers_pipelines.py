"""Adapters for the models that have a diffusers pipeline."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

from wmenv.worlds.adapters import control_formats
from wmenv.worlds.adapters.base import Adapter
from wmenv.worlds.adapters.requirements import WeightSource

if TYPE_CHECKING:
    from wmenv.worlds.base import ControlInput, EpisodeStart


@dataclass
class Pipeline(Adapter):
    pipeline_class: ClassVar[str]
    """The class name in diffusers. A checkpoint's default class may be the text-to-video one."""
    float32_components: ClassVar[tuple[str, ...]] = ()
    control = "text"
    chunks = (4,)
    fixed_length = True
    extra_spec = (("value_range", (0, 1)),)
    weight_files = (WeightSource("weights", "model_index.json"),)
    packages: ClassVar[tuple[str, ...]] = ("torch", "diffusers", "transformers", "accelerate")
    install_hint = "pip install torch torchvision diffusers transformers accelerate ftfy protobuf sentencepiece"

    steps: int = 50
    negative_prompt: str = ""
    device: str = "cuda"
    dtype: str = "bfloat16"
    offload: bool = True
    """Whether to keep each component on the GPU only while it runs, and to decode in tiles."""

    def check_requirements(self) -> list[str]:
        if self.dtype not in ("bfloat16", "float16", "float32"):
            return [f"dtype must be bfloat16, float16 or float32, not {self.dtype!r}"]
        return super().check_requirements() or self._check_diffusers_version()

    def _check_diffusers_version(self) -> list[str]:
        diffusers = import_module("diffusers")
        message = f"diffusers {diffusers.__version__} has no {self.pipeline_class}: pip install 'diffusers>=0.44'"
        return [] if self.pipeline_class in dir(diffusers) else [message]

    def load_model(self) -> None:
        import torch

        dtypes = {"default": getattr(torch, self.dtype), **dict.fromkeys(self.float32_components, torch.float32)}
        pipeline = getattr(import_module("diffusers"), self.pipeline_class)
        self.pipe = pipeline.from_pretrained(self.weight_paths["weights"], dtype=dtypes)
        if self.offload and self.device != "cpu":
            self.pipe.enable_model_cpu_offload(device=self.device)
        else:
            self.pipe.to(self.device)
        if self.offload:
            self.pipe.vae.enable_tiling()

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        prompt = control_formats.build_text_prompt(start, control) if self.control == "text" else start.prompt
        arguments = {"prompt": prompt, "num_frames": control.steps + 1, "num_inference_steps": self.steps}
        return {
            **arguments,
            **self.get_sampling_arguments(),
            **({"negative_prompt": self.negative_prompt} if self.negative_prompt else {}),
        }

    def get_sampling_arguments(self) -> dict[str, Any]:
        return {"width": self.width, "height": self.height, "guidance_scale": vars(self)["guidance"]}

    def run_inference(self, native: dict[str, Any]) -> Any:
        import torch
        from PIL import Image

        generator = torch.Generator().manual_seed(self.start.seed)
        assert self.start.image is not None
        output = self.pipe(image=Image.fromarray(self.start.image), generator=generator, output_type="np", **native)
        return output.frames.reshape(output.frames.shape[-4:])  # all but SANA-WM have a batch axis


@dataclass
class Cosmos(Pipeline):
    pipeline_class = "Cosmos2_5_PredictBasePipeline"
    fps = 16
    weight_files = (WeightSource("weights", "model_index.json", revision="diffusers/base/post-trained"),)
    packages = (*Pipeline.packages, "cosmos_guardrail")
    install_hint = f"{Pipeline.install_hint} cosmos_guardrail"

    weights: str = "nvidia/Cosmos-Predict2.5-2B"
    width: int = 1280
    height: int = 704
    frames: int = 93
    steps: int = 36
    guidance: float = 7.0


@dataclass
class Hunyuan(Pipeline):
    """The pipeline derives its size from the aspect ratio, so `width` and `height` must be a checkpoint size."""

    pipeline_class = "HunyuanVideo15ImageToVideoPipeline"
    fps = 24

    weights: str = "hunyuanvideo-community/HunyuanVideo-1.5-Diffusers-480p_i2v"
    width: int = 848
    height: int = 480
    frames: int = 121

    def get_sampling_arguments(self) -> dict[str, Any]:
        return {}

    def load_model(self) -> None:
        super().load_model()
        size = self.pipe.video_processor.calculate_default_height_width(self.height, self.width, self.pipe.target_size)
        if tuple(size) != (self.height, self.width):
            raise ValueError(f"this checkpoint generates {size[1]}x{size[0]}: set width and height to match")


@dataclass
class Wan(Pipeline):
    pipeline_class = "WanImageToVideoPipeline"
    float32_components = ("vae",)
    fps = 24
    size_multiple = 32

    weights: str = "Wan-AI/Wan2.2-TI2V-5B-Diffusers"
    width: int = 1280
    height: int = 704
    frames: int = 121
    guidance: float = 5.0


@dataclass
class CogVideoX(Pipeline):
    pipeline_class = "CogVideoXImageToVideoPipeline"
    fps = 8
    chunks = (8,)

    weights: str = "THUDM/CogVideoX-5b-I2V"
    width: int = 720
    height: int = 480
    frames: int = 49
    guidance: float = 6.0

    def load_model(self) -> None:
        """Reject other shapes: diffusers fails on learned position embeddings, or drops them at another length."""
        super().load_model()
        config, scale = self.pipe.transformer.config, self.pipe.vae_scale_factor_spatial
        shape = (config.sample_width * scale, config.sample_height * scale, config.sample_frames)
        if config.use_learned_positional_embeddings and shape != (self.width, self.height, self.frames):
            raise ValueError(
                "this checkpoint generates {}x{} and {} frames: set width, height and frames to match".format(*shape)
            )


@dataclass
class SanaWM(Pipeline):
    pipeline_class = "SanaWMPipeline"
    control = "camera"
    fps = 16
    chunks = (8,)
    fixed_length = False
    size_multiple = 32

    weights: str = "Efficient-Large-Model/SANA-WM_bidirectional-diffusers"
    width: int = 1280
    height: int = 704
    frames: int = 161
    steps: int = 60
    guidance: float = 5.0
    speed: float = 2.0
    """The model's keyboard actions translate by 0.05 units per frame."""

    def native(self, start: EpisodeStart, control: ControlInput) -> dict[str, Any]:
        camera = {"c2w": control_formats.build_trajectory(control, self.speed), "intrinsics": list(start.intrinsics)}
        return {**super().native(start, control), **camera}
