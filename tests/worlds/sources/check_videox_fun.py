import importlib
import sys
from unittest.mock import MagicMock

import torch
from harness import PLANS, PROMPT, ModuleStubber, assert_rays, load_adapter, register_bare_packages, run_episode

from wmenv.worlds.adapters import videox_fun


def check_adapter():
    ModuleStubber("videox_fun.models videox_fun.pipeline videox_fun.dist videox_fun.utils func_timeout")
    register_bare_packages("VideoX-Fun", "videox_fun", "videox_fun.data")
    sys.modules["videox_fun.data"].process_pose_file = importlib.import_module(
        "videox_fun.data.utils"
    ).process_pose_file
    importlib.import_module("videox_fun.dist").set_multi_gpus_devices.return_value = "cpu"
    importlib.import_module("videox_fun.utils.utils").filter_kwargs.return_value = {}
    env, model = load_adapter(videox_fun.VideoXFun, "VideoX-Fun")
    model.module.vae.config.temporal_compression_ratio = 4
    pipe = model.module.pipeline
    assert model.module.WanTransformer3DModel.from_pretrained.call_count == 1
    pipe.side_effect = lambda _, **k: MagicMock(videos=torch.zeros(1, 3, k["num_frames"], k["height"], k["width"]))
    for seed, plan in enumerate(PLANS):
        poses = run_episode(env, plan, seed)
        assert_rays(pipe.call_args.kwargs["control_camera_video"][0].permute(1, 2, 3, 0), poses, model.start)
        assert (pipe.call_args.args, pipe.call_args.kwargs["generator"].initial_seed()) == ((PROMPT,), seed)
    [load] = model.module.WanTransformer3DModel.from_pretrained.call_args_list
    assert load.args[0].startswith("/weights-5b")


check_adapter()
