import importlib
from unittest.mock import MagicMock

import torch
from harness import PLANS, PROMPT, ModuleStubber, assert_rays, load_adapter, run_episode

from wmenv.worlds.adapters import ac3d


def check_adapter():
    ModuleStubber("controlnet_aux controlnet_pipeline cogvideo_transformer cogvideo_controlnet")
    import diffusers
    import transformers
    from PIL import Image

    parts = (
        transformers.T5Tokenizer,
        transformers.T5EncoderModel,
        diffusers.AutoencoderKLCogVideoX,
        diffusers.CogVideoXDDIMScheduler,
    )
    for part in parts:
        part.from_pretrained = MagicMock()
    torch.load, diffusers.CogVideoXDPMScheduler.from_config = MagicMock(), MagicMock()
    importlib.import_module("cogvideo_controlnet").CogVideoXControlnet().load_state_dict.return_value = [], []
    pipe = importlib.import_module("controlnet_pipeline").ControlnetCogVideoXPipeline().to()
    pipe.side_effect = lambda **k: MagicMock(frames=[[Image.new("RGB", (720, 480))] * k["num_frames"]])
    env, model = load_adapter(ac3d.AC3D, "ac3d")
    loaders = [part.from_pretrained for part in parts]
    loaders += [torch.load, pipe.enable_sequential_cpu_offload, diffusers.CogVideoXDPMScheduler.from_config]
    assert [loader.call_count for loader in loaders] == [1] * 7 and not pipe.called
    for plan in PLANS:
        poses = run_episode(env, plan)
        assert_rays(pipe.call_args.kwargs["controlnet_latents"][0].permute(0, 2, 3, 1), poses, model.start)
    assert (pipe.call_args.kwargs["prompt"], pipe.call_args.kwargs["controlnet_guidance_end"]) == (PROMPT, 0.4)
    assert [loader.call_count for loader in loaders] == [1] * 7


check_adapter()
