"""The diffusers adapters, from a saved checkpoint through the real pipeline class to a stored episode."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest

from wmenv import Program, WorldEnv
from wmenv.episodes import read_episode
from wmenv.video import open_video
from wmenv.worlds.adapters.control_formats import build_trajectory
from wmenv.worlds.adapters.diffusers_pipelines import CogVideoX, Cosmos, Hunyuan, SanaWM, Wan
from wmenv.worlds.adapters.requirements import check_gpu
from wmenv.worlds.base import ControlInput
from wmenv.wrappers import Record

diffusers = pytest.importorskip("diffusers")

torch = pytest.importorskip("torch")
TINY = {"width": 96, "height": 64, "device": "cpu", "dtype": "float32", "steps": 2}


class FakeGuardrail(torch.nn.Module):
    """Replaces Cosmos's safety checker, which downloads gated weights."""

    dtype, device = torch.float32, torch.device("cpu")

    def check_text_safety(self, prompt):
        return True

    def check_video_safety(self, frames):
        return frames


def save_tiny_pipeline(name, directory):
    spec = importlib.util.spec_from_file_location("tiny", Path(__file__).with_name("tiny_pipelines.py"))
    spec.loader.exec_module(tiny := importlib.util.module_from_spec(spec))
    torch.manual_seed(0)
    getattr(tiny, f"build_{name}")().save_pretrained(directory)


def generate_clip(env, case, plan, seed=0):
    frame, info = env.reset(seed=seed, options={"case": case, "plan": plan})
    frames = [frame]
    while "planned" in info:
        frame, *_, info = env.step(info["planned"])
        frames.append(frame)
    return np.array(frames)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("adapter", "tiny", "frames"),
    [
        (Wan, "wan", 9),
        (CogVideoX, "cogvideox", 49),
        (Cosmos, "cosmos", 9),
        (Hunyuan, "hunyuan", 9),
        (SanaWM, "sana", 17),
    ],
)
def test_tiny_pipeline_generates_stored_episode(adapter, tiny, frames, make_case, tmp_path, monkeypatch):
    monkeypatch.setattr("diffusers.pipelines.cosmos.pipeline_cosmos2_5_predict.CosmosSafetyChecker", FakeGuardrail)
    save_tiny_pipeline(tiny, tmp_path / "weights")
    model = adapter(weights=str(tmp_path / "weights"), frames=frames, **TINY)
    with Record(WorldEnv(model), tmp_path / "episodes") as env:
        round_trip = generate_clip(env, make_case(prompt='-a "room"\n'), "W:40 S:40")
        assert np.array_equal(round_trip, generate_clip(env, make_case(prompt='-a "room"\n'), "W:40 S:40"))
        assert not np.array_equal(round_trip, generate_clip(env, make_case(prompt='-a "room"\n'), "←:40 →:40"))
    directory = tmp_path / "episodes" / "episode-00000"
    assert np.shape(list(open_video(directory / "video.mp4"))) == round_trip.shape == (frames, 64, 96, 3)
    assert str(read_episode(directory).applied) == f"W:{frames // 2} S:{frames // 2}"


@pytest.mark.slow
def test_named_pipeline_runs_in_worker(make_case, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    save_tiny_pipeline("wan", tmp_path)
    with WorldEnv("wan-2.2", weights=tmp_path, frames=5, **TINY) as env:
        assert generate_clip(env, make_case(), "W").shape == (5, 64, 96, 3)


@pytest.mark.parametrize("shape", [{"frames": 41}, {"width": 112}])
def test_cogvideox_rejects_untrained_shape(shape, tmp_path):
    save_tiny_pipeline("cogvideox", tmp_path)
    with pytest.raises(ValueError, match="96x64 and 49 frames"):
        CogVideoX(weights=str(tmp_path), **TINY | shape).warm_up()


def test_check_gpu_lists_available_devices(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert check_gpu("cuda:1") is None
    assert "choose from cuda, cuda:0, cuda:1" in check_gpu("cuda:2")


def test_hunyuan_default_size_matches_pipeline():
    from diffusers.pipelines.hunyuan_video1_5.image_processor import HunyuanVideo15ImageProcessor

    size = (Hunyuan.height, Hunyuan.width)
    assert HunyuanVideo15ImageProcessor(vae_scale_factor=16).calculate_default_height_width(*size, 640) == size


@pytest.mark.parametrize(("key", "sana_key"), [("W", "w"), ("S", "s"), ("A", "a"), ("D", "d")])
def test_sana_trajectory_matches_its_keyboard_actions(key, sana_key):
    from diffusers.pipelines.sana_wm.cam_utils import action_string_to_c2w

    trajectory = build_trajectory(ControlInput(8, poses=Program.parse(f"{key}:8").poses()[1:]), SanaWM.speed)
    assert np.allclose(trajectory, action_string_to_c2w(f"{sana_key}-8"), atol=1e-6)
