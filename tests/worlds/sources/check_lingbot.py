import sys
from unittest.mock import MagicMock

import numpy as np
import torch
from harness import CHECKOUTS, COMPOUND_PLAN, PROMPT, ModuleStubber, load_adapter, run_episode

from wmenv.worlds.adapters import lingbot


def check_adapter():
    ModuleStubber("wan.modules wan.distributed")
    torch.cuda.synchronize = MagicMock()
    sys.path.insert(0, str(CHECKOUTS / "lingbot-world"))
    import wan

    network, instances = MagicMock(side_effect=lambda latents, **_: [torch.zeros_like(latents[0])]), []

    def init_without_networks(self, config, **_):
        instances.append(self)
        vars(self).update(config, device="cpu", rank=0, sp_size=1, t5_cpu=False, param_dtype=torch.float32)
        self.text_encoder, self.low_noise_model, self.high_noise_model, self.vae = (MagicMock() for _ in range(4))
        self._prepare_model_for_timestep = lambda *_: network
        self.vae.encode = lambda videos: [videos[0][:1, ::4, ::8, ::8].repeat(16, 1, 1, 1)]
        self.vae.decode = lambda z: [torch.zeros(3, 4 * z[0].shape[1] - 3, 8 * z[0].shape[2], 8 * z[0].shape[3])]

    wan.WanI2V.__init__ = init_without_networks
    wan.image2video.get_plucker_embeddings = rays = MagicMock(wraps=wan.image2video.get_plucker_embeddings)
    env, model = load_adapter(lingbot.LingBot, "lingbot-world", steps=1)
    assert (len(instances), network.call_count) == (1, 0)
    run_episode(env, "S:4")
    poses = run_episode(env, COMPOUND_PLAN)
    steps, intrinsics, height, width = rays.call_args.args
    expected = np.linalg.inv(poses[:-4:4]) @ poses[4::4]
    expected[:, :3, 3] /= np.linalg.norm(expected[:, :3, 3], axis=1).max()
    np.testing.assert_allclose(steps[1:], expected, atol=1e-5)
    np.testing.assert_allclose(intrinsics[0], model.start.intrinsics, rtol=1e-6)
    run_episode(env, "→:8")
    assert not rays.call_args.args[0][:, :3, 3].any()
    assert (width, height, len(instances)) == (832, 464, 1)
    assert instances[0].text_encoder.call_args_list[0].args[0] == [PROMPT]


check_adapter()
