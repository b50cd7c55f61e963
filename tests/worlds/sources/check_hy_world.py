import importlib
from unittest.mock import MagicMock

import numpy as np
import torch
from harness import PROMPT, ModuleStubber, load_adapter, register_bare_packages, run_episode

from wmenv.actions import KEYBOARD_ACTIONS
from wmenv.worlds.adapters import hy_world


def check_adapter():
    ModuleStubber("loguru moviepy hyvideo.pipelines hyvideo.commons.parallel_states")
    torch.cuda.set_device = MagicMock()
    register_bare_packages("HY-WorldPlay", "hyvideo", "hyvideo.commons")
    create = importlib.import_module(
        "hyvideo.pipelines.worldplay_video_pipeline"
    ).HunyuanVideo_1_5_Pipeline.create_pipeline
    pipe = create.return_value
    pipe.side_effect = lambda **k: MagicMock(
        videos=torch.zeros(1, 3, k["video_length"], k["user_height"], k["user_width"])
    )
    env, model = load_adapter(hy_world.HYWorld, "HY-WorldPlay", width=208, height=112)
    assert (create.call_count, pipe.call_count) == (1, 0)
    moves, turns = (0, 1, 2, 4, 3, 6, 5, 8, 7), (0, 3, 4, 1, 2, 5, 7, 6, 8)
    for index, action in enumerate(KEYBOARD_ACTIONS):
        run_episode(env, [action] * 12)
        assert pipe.call_args.kwargs["action"].tolist() == [[0] + [9 * moves[index // 9] + turns[index % 9]] * 3]
    for keys in ("w", "s", "a", "d", "up", "down", "left", "right"):
        run_episode(env, f"{keys}:76")
        np.testing.assert_allclose(
            pipe.call_args.kwargs["viewmats"][0], model.module.pose_to_input(f"{keys}-19", 20)[0], atol=1e-6
        )
    arguments = pipe.call_args.kwargs
    assert (
        arguments["prompt"],
        arguments["seed"],
        arguments["video_length"],
        arguments["enable_sr"],
        arguments["few_step"],
    ) == (
        PROMPT,
        7,
        77,
        False,
        True,
    )
    np.testing.assert_allclose(arguments["Ks"][0, 0].diag()[:2] * torch.tensor([208, 112]), model.start.intrinsics[:2])
    assert create.call_count == 1 and arguments["transformer_resident_ar_rollout"] is True


check_adapter()
