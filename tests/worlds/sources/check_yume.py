import sys
from unittest.mock import MagicMock

import torch
from harness import PROMPT, ModuleStubber, load_adapter, redirect_cuda_to_cpu, register_bare_packages, run_episode

from wmenv.worlds.adapters import yume


def check_adapter():
    ModuleStubber("import_shim fastvideo wan23.modules.model wan23.modules.t5 wan23.distributed")
    register_bare_packages("YUME", "wan23", "wan23.modules", "wan23.utils")
    from wan23.modules.vae2_2 import WanVAE_
    from wan23.textimage2video import Yume

    vae = WanVAE_(dim=4, dec_dim=4, z_dim=2, num_res_blocks=1, temperal_downsample=[False, True, True])
    assert vae.decode(torch.zeros(1, 2, yume.LATENTS_PER_CHUNK, 2, 2), [0, 1]).shape[2] == yume.CHUNK_FRAMES
    histories, wan = [], Yume.__new__(Yume)

    def run_network(latents, t, seq_len, **_):
        histories.append(latents[0].shape[1] - yume.LATENTS_PER_CHUNK)
        assert t.shape[1] == seq_len == latents[0][0, :, ::2, ::2].numel()
        return [torch.zeros_like(latents[0])]

    vars(wan).update(
        device="cpu", patch_size=(1, 2, 2), vae_stride=(4, 16, 16), sp_size=1, t5_cpu=False, sample_neg_prompt="no"
    )
    wan.text_encoder, wan.vae, wan.model = MagicMock(), MagicMock(), MagicMock(side_effect=run_network)
    wan.model.to.return_value = wan.model.eval.return_value = wan.model
    wan.model.dim = wan.vae.model.z_dim = 2
    wan.vae.encode = lambda videos: [videos[0][:2, ::4, ::16, ::16]]
    wan.vae.decode = lambda z: [torch.zeros(3, 1, 1, 1).expand(3, 4 * z[0].shape[1] - 3, 544, 960).bfloat16()]
    sys.modules["wan23"].Yume = build = MagicMock(return_value=wan)
    redirect_cuda_to_cpu()
    torch.cuda.is_available = lambda: True
    env, _ = load_adapter(yume.Yume, "YUME", width=960, height=544, steps=1)
    assert build.call_count == 1
    run_episode(env, "W+A+↑+←:29 S:58")
    run_episode(env, "S:29")
    run_episode(env, "D:58")
    assert histories == [4, 12, 20, 4, 4, 12]
    camera = "The camera pushes forward and moves to the left (W+A). The camera tilts up and pans to the left (↑←)."
    assert wan.text_encoder.call_args_list[0].args[0] == [f"First-person perspective.{camera} {PROMPT}"]
    assert (build.call_count, build.call_args.kwargs["checkpoint_dir"]) == (1, "/weights-5b")


check_adapter()
