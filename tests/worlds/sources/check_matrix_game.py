"""FastVideo's generator, executor and spawned subprocess are the real ones. Its pipeline is replaced."""

import importlib
import types
from unittest.mock import MagicMock

import numpy as np
import torch
from harness import FIRST_FRAME, ModuleStubber, load_adapter, register_bare_packages

from wmenv import Case
from wmenv.worlds.adapters import matrix_game


class EchoPipeline:
    """Writes its inputs into the frames, which are the subprocess's only output."""

    def streaming_reset(self, batch, _):
        assert (batch.num_frames, batch.grid_sizes.tolist()) == (81, [21, 44, 80])
        self.seed, self.noise = batch.seed, torch.rand(8)  # as the real noise pool, from the global generator

    def streaming_step(self, keyboard, mouse):
        output = torch.zeros(1, 3, keyboard.shape[1], 352, 640)
        output[0, 0, :, 0, :6] = (torch.cat([keyboard[0], 10 * mouse[0]], 1) + 0.5) / 255
        output[0, 0, :, 0, 6], output[0, 0, :, 1, :8] = (self.seed + 0.5) / 255, self.noise
        return types.SimpleNamespace(output=output)

    def streaming_clear(self):
        pass


class VideoGenerator:
    def __init__(self, fastvideo_args, executor_class, log_stats):
        self.fastvideo_args, self.executor = fastvideo_args, executor_class(fastvideo_args)

    @classmethod
    def from_pretrained(cls, model_path, **settings):
        settings |= {"distributed_executor_backend": "mp", "master_port": None, "VSA_sparsity": 0}
        return cls.from_fastvideo_args(types.SimpleNamespace(model_path=model_path, **settings))

    def shutdown(self):
        self.executor.shutdown()


def replace_networks():
    ModuleStubber("remote_pdb fastvideo.distributed fastvideo.fastvideo_args fastvideo.pipelines fastvideo.registry")
    ModuleStubber("fastvideo.entrypoints.video_generator")
    register_bare_packages("fastvideo", "fastvideo", "fastvideo.api", "fastvideo.entrypoints", "fastvideo.worker")
    importlib.import_module("fastvideo.entrypoints.video_generator").VideoGenerator = VideoGenerator
    importlib.import_module("fastvideo.pipelines").ForwardBatch = types.SimpleNamespace
    importlib.import_module("fastvideo.utils").get_open_port = MagicMock(return_value=0)
    parallel_state = importlib.import_module("fastvideo.distributed.parallel_state")
    parallel_state.get_dp_group().world_size = parallel_state.get_tp_group().world_size = 1
    sampling_param = importlib.import_module("fastvideo.api.sampling_param").SamplingParam
    sampling_param.from_pretrained = lambda _: sampling_param()
    worker = importlib.import_module("fastvideo.worker.gpu_worker").Worker
    worker.init_device = lambda self: setattr(self, "pipeline", EchoPipeline())


def check_adapter():
    env, model = load_adapter(matrix_game.MatrixGame)
    noise_by_episode = []
    for seed in (7, 8, 7):
        _, info = env.reset(seed=seed, options={"case": Case(id="a", image=FIRST_FRAME), "plan": "W+→:40 A+↑:40"})
        frames = []
        while "planned" in info:
            frame, *_, info = env.step(info["planned"])
            frames.append(frame[:2, :8, 0].copy())
        expected = [[1, 0, 0, 0, 0, 1, seed]] * 40 + [[0, 0, 1, 0, 1, 0, seed]] * 40
        assert np.array(frames)[:, 0, :7].tolist() == expected
        noise_by_episode.append(frames[0][1].tolist())
    assert noise_by_episode[0] == noise_by_episode[2] != noise_by_episode[1]
    model.close()


replace_networks()  # the subprocess imports this module too
if __name__ == "__main__":
    check_adapter()
