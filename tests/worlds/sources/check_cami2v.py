import importlib
import sys
from unittest.mock import MagicMock

import numpy as np
import torch
from harness import CHECKOUTS, PLANS, PROMPT, ModuleStubber, load_adapter, redirect_cuda_to_cpu, run_episode

from wmenv.worlds.adapters import cami2v


def check_adapter(adapter):
    ModuleStubber("open3d pytorch_lightning CameraControl.cameractrl CameraControl.CamI2V")
    ModuleStubber("CameraControl.dynamicrafter CameraControl.motionctrl")
    network = MagicMock(rescale_betas_zero_snr=False)
    network.to.return_value = network
    network.log_images.side_effect = lambda batch, **_: {"samples": batch["video"]}
    sys.path.insert(0, str(CHECKOUTS / "CamI2V"))
    importlib.import_module("utils.utils").instantiate_from_config = build = MagicMock(return_value=network)
    torch.load = MagicMock()
    env, model = load_adapter(adapter, "CamI2V")
    assert (build.call_count, torch.load.call_count, network.log_images.call_count) == (1, 1, 0)
    for plan in PLANS:
        poses = run_episode(env, plan)
        batch = network.log_images.call_args.args[0]
        np.testing.assert_allclose(batch["RT"][0, :, :3], np.linalg.inv(poses)[:, :3], atol=1e-5)
    assert batch["caption"][0].startswith(PROMPT)
    assert (torch.load.call_args.args, build.call_count, int(batch["frame_stride"])) == (("/checkpoint-5b",), 1, 8)
    assert build.call_args.args[0].target.endswith(f".{adapter.__name__}")
    assert list(build.call_args.args[0].params.image_size) == [model.height // 8, model.width // 8]


redirect_cuda_to_cpu()
for adapter_class in (cami2v.CamI2V, cami2v.CameraCtrl, cami2v.MotionCtrl):
    check_adapter(adapter_class)
