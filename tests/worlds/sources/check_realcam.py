import importlib
from unittest.mock import MagicMock

import diffusers
import torch
import transformers
from harness import (
    PLANS,
    PROMPT,
    ModuleStubber,
    assert_rays,
    load_adapter,
    redirect_cuda_to_cpu,
    register_bare_packages,
    run_episode,
)
from PIL import Image

from wmenv.worlds.adapters import cami2v


def check_adapter():
    ModuleStubber("pytorch_lightning torchcodec models")
    redirect_cuda_to_cpu()
    register_bare_packages("RealCam-I2V/finetune", "utils")
    parts = (
        transformers.AutoTokenizer,
        transformers.T5EncoderModel,
        diffusers.AutoencoderKLCogVideoX,
        diffusers.CogVideoXDPMScheduler,
    )
    for part in parts:
        part.from_pretrained = MagicMock()
    torch.load = MagicMock()
    network = importlib.import_module("models.camera_controller.cogvideox_with_controlnetxs")
    config = network.CogVideoXTransformer3DModel.from_pretrained().config
    config.patch_size_t, config.use_rotary_positional_embeddings = None, False
    encoder = importlib.import_module("models.camera_controller.controlnetxs").ControlnetXs().vae_encoder
    encoder.device, encoder.dtype = "cpu", torch.float32
    pipelines = importlib.import_module("models.camera_controller.pipeline_cogvideox_image2video")
    pipe = pipelines.CogVideoXImageToVideoPipeline()
    pipe.side_effect = lambda **k: MagicMock(frames=[[Image.new("RGB", (k["width"], k["height"]))] * k["num_frames"]])
    env, _ = load_adapter(cami2v.RealCam, "RealCam-I2V", width=224, height=128, frames=17)
    assert (torch.load.call_args.args, torch.load.call_count, pipe.call_count) == (("/checkpoint-5b",), 1, 0)
    for seed, plan in enumerate(PLANS):
        poses = run_episode(env, plan, seed)
        start = MagicMock(intrinsics=(112, 112, 112, 64))  # the model ignores the case's intrinsics
        plucker = encoder.encode.call_args.args[0][0].permute(1, 2, 3, 0)
        assert_rays(plucker, poses, start, tolerance=4e-3)  # rounded to bfloat16
        assert pipe.call_args.kwargs["generator"].initial_seed() == seed
    assert transformers.AutoTokenizer.from_pretrained.return_value.call_args_list[0].args == (PROMPT,)
    assert torch.load.call_count == 1


check_adapter()
