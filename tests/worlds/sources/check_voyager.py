"""Voyager's renderer, sampler and pipeline are the real ones. The VAE is replaced by one that echoes the renderings."""

import importlib
import tempfile
import types
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import torch
from harness import PROMPT, ModuleStubber, load_adapter, redirect_cuda_to_cpu, register_bare_packages

from wmenv import Case, Program
from wmenv.worlds.adapters import voyager


class EchoVAE:
    config = types.SimpleNamespace(scaling_factor=1, block_out_channels=[1] * 4)
    enable_tiling = to = lambda self, *_: self

    def encode(self, video):
        self.video = video
        latents = torch.zeros(1, 16, (video.shape[2] + 3) // 4, video.shape[3] // 8, video.shape[4] // 8)
        return MagicMock(**{"latent_dist.sample.return_value": latents})

    def decode(self, latents, **_):
        return (self.video,)


def replace_networks():
    ModuleStubber("moge voyager.vae voyager.text_encoder voyager.utils.train_utils voyager.modules.fp8_optimization")
    ModuleStubber("voyager.modules.models voyager.diffusion.flow")
    redirect_cuda_to_cpu()
    register_bare_packages("HunyuanWorld-Voyager", "voyager", "voyager.modules")
    modules = importlib.import_module("voyager.modules")
    modules.HYVideoDiffusionTransformer = object
    importlib.import_module("voyager.modules.models").HUNYUAN_VIDEO_CONFIG = {"HYVideo-T/2": {}}
    network = MagicMock(side_effect=lambda latents, *_, **__: {"x": torch.zeros_like(latents[:, :16])})
    network.configure_mock(patch_size=[1, 2, 2], hidden_size=12, heads_num=2, rope_dim_list=[2, 2, 2])
    network.config.in_channels = 50
    modules.load_model = MagicMock()
    load = importlib.import_module("voyager.utils.train_utils").load_state_dict
    load.return_value = network
    importlib.import_module("voyager.vae").load_vae.return_value = EchoVAE(), None, 8, 4
    depth_model = importlib.import_module("moge.model.v1").MoGeModel.from_pretrained().cuda()
    depth_model.infer.return_value = {"depth": torch.linspace(2, 2.01, 768).expand(512, 768)}
    from diffusers import DiffusionPipeline

    DiffusionPipeline.register_modules = lambda self, **components: vars(self).update(components)
    DiffusionPipeline.enable_sequential_cpu_offload = DiffusionPipeline.maybe_free_model_hooks = MagicMock()
    DiffusionPipeline.config = {}
    DiffusionPipeline._execution_device = torch.device("cpu")
    return load


def locate_marker(frame):
    rows, columns = np.nonzero(frame.min(axis=2) > 200)
    return columns.mean() + 0.5, rows.mean() + 0.5


def check_adapter(directory):
    from PIL import Image

    load = replace_networks()
    (directory / "weights-5b").mkdir()
    image = np.full((512, 768, 3), 60, np.uint8)
    image[240:272, 368:400] = 255
    Image.fromarray(image).save(directory / "marker.png")
    env, model = load_adapter(voyager.Voyager, "HunyuanWorld-Voyager", directory, steps=1)
    assert load.call_count == 1
    assert load.call_args.args[0].i2v_dit_weight == str(directory / "weights-5b" / voyager.TRANSFORMER_FILE)
    pipeline = type(model.module.hunyuan_video_sampler.pipeline)
    pipeline.encode_prompt = encode_prompt = MagicMock(return_value=[torch.zeros(1, 1, 1)] * 4)
    for number, plan in enumerate(("→:24 ←:24", "A:48", "W+↑:24 D:24")):
        case = Case(id="a", image=str(directory / "marker.png"), prompt=f"{PROMPT} {number}")
        _, info = env.reset(seed=number, options={"case": case, "plan": plan})
        positions = []
        while "planned" in info:
            frame, *_, info = env.step(info["planned"])
            positions.append(locate_marker(frame))
        poses = Program.parse(plan).poses()[1:]
        points = np.einsum("nji,nj->ni", poses[:, :3, :3], [0, 0, 2] - model.speed * poses[:, :3, 3])
        fx, fy, cx, cy = model.start.intrinsics
        # One frame of offset would move the marker by at least 2.5 pixels.
        np.testing.assert_allclose(positions, points[:, :2] / points[:, 2:] * [fx, fy] + [cx, cy], atol=2)
        assert encode_prompt.call_args.args[0] == [case.prompt]
    assert load.call_count == 1


with tempfile.TemporaryDirectory() as name:
    check_adapter(Path(name))
