from unittest.mock import MagicMock

import numpy as np
import torch
from harness import PROMPT, ModuleStubber, load_adapter, redirect_cuda_to_cpu, run_episode

from wmenv.worlds.adapters import astra


def check_adapter():
    ModuleStubber("diffsynth")
    redirect_cuda_to_cpu()
    import diffsynth

    load_models, pipe = MagicMock(), diffsynth.WanVideoAstraPipeline.from_model_manager()
    diffsynth.ModelManager = type("ModelManager", (), {"__init__": lambda *_, **__: None, "load_models": load_models})
    pipe.to.return_value, pipe.device, pipe.scheduler.timesteps = pipe, "cpu", torch.ones(1)
    pipe.dit.blocks.__iter__.return_value, pipe.dit.parameters = [], lambda: iter([torch.zeros(1)])
    pipe.dit.blocks[0].self_attn.q.weight = torch.zeros(2, 2)
    pipe.dit.return_value, pipe.scheduler.step = (None, None), lambda noise, time, latents: latents
    pipe.encode_prompt.return_value = pipe.prepare_extra_input.return_value = {}
    pipe.encode_video = lambda frames, **_: torch.zeros(1, 16, 3, 60, 104)
    pipe.decode_video = lambda z, **_: torch.zeros(1, 3, 4 * z.shape[2] - 3, 480, 832)
    torch.load = MagicMock()
    env, model = load_adapter(astra.Astra, "Astra")
    loaders = (load_models, torch.load, pipe.dit.load_state_dict)
    assert [loader.call_count for loader in loaders] == [1, 1, 1] and not pipe.dit.called
    left, right = ([np.array([0, 0, 0, 0, np.degrees(sign * 0.03 / 4), 0])] * 40 for sign in (-1, 1))
    for preset, plan in ((1, "W:40"), (2, left), (3, right)):
        run_episode(env, plan)
        expected = model.module.generate_sekai_camera_embeddings_sliding(None, 0, 1, 10, 0, False, preset)
        np.testing.assert_allclose(
            pipe.dit.call_args.kwargs["cam_emb"][0, :, :12], expected[:11, :12].float(), atol=3e-4
        )
    assert pipe.encode_prompt.call_args.args == (PROMPT,)
    assert [loader.call_count for loader in loaders] == [1, 1, 1]


check_adapter()
