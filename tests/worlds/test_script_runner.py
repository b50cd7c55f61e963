"""A script adapter running in a worker, on a fake checkout that logs its inputs."""

import json
import os

import numpy as np
import pytest

from wmenv import Program, WorldEnv
from wmenv.errors import InputError, ModelError
from wmenv.worlds.adapters.lingbot import LingBot
from wmenv.worlds.loader import compute_model_digest

pytest.importorskip("PIL")

PROMPT = "--help 'one' \"two\"\n$(touch three) `four`; 雪"
FAKE_CHECKOUT_FILES = {
    "torch.py": "from unittest.mock import Mock\ncuda = manual_seed = Mock(device_count=lambda: 1)\n",
    "diffusers.py": "",
    "easydict.py": "",
    "Wan2.1_VAE.pth": "",
    "wan.py": "import itertools\nWanI2V = itertools.count(1).__next__\n",
    "generate.py": """
import argparse, json
from unittest.mock import Mock
import numpy as np
from PIL import Image
import wan

dist = save_video = Mock()

def main():
    parser = argparse.ArgumentParser()
    for flag in "task prompt image action_path save_file ckpt_dir size frame_num sample_steps base_seed".split():
        parser.add_argument("--" + flag)
    args = parser.parse_args()
    wan_i2v = wan.WanI2V()
    poses = np.load(args.action_path + "/poses.npy")
    with open("inputs.log", "w") as file:
        json.dump({**vars(args), "loads": wan_i2v, "poses": poses.tolist()}, file)
    first = np.array(Image.open(args.image)) / 127.5 - 1
    if args.prompt != "no video":
        save_video(tensor=np.stack([np.roll(first, n, 1) for n in range(len(poses))]).transpose(3, 0, 1, 2)[None])

if __name__ == "__main__":
    main()
""",
}


@pytest.fixture
def settings(tmp_path, monkeypatch):
    for name, text in FAKE_CHECKOUT_FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path.parent)  # relative paths must survive the script's change of directory
    return {"checkout": tmp_path.name, "weights": tmp_path.name}


@pytest.mark.slow
def test_script_loads_once_and_receives_prompt_seed_and_poses(settings, make_case, tmp_path):
    with WorldEnv("lingbot-world", **settings) as env:
        for seed, keys in enumerate(("W", "A+→")):
            first, _ = env.reset(seed=seed, options={"case": make_case(prompt=PROMPT), "plan": f"{keys}:4"})
            assert np.array_equal(env.step(keys)[0], np.roll(first, 1, axis=1))
            inputs = json.loads((tmp_path / "inputs.log").read_text())
            assert np.allclose(inputs["poses"], Program.parse(f"{keys}:4").poses())
            assert (inputs["prompt"], inputs["base_seed"], inputs["loads"]) == (PROMPT, str(seed), 1)
        assert inputs["ckpt_dir"] == str(tmp_path)
        env.reset(options={"case": make_case(prompt="no video"), "plan": "W:4"})
        with pytest.raises(ModelError, match=r"generate\.py ended without saving a video"):
            env.step("W")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("wan.py", "itertools.count(1).__next__", "lambda: open('shard-2.safetensors')", "shard-2.safetensors"),
        ("generate.py", "wan_i2v", "model", "no statement that starts with 'wan_i2v =': check out revision 6ca87d4"),
    ],
)
def test_load_error_is_input_error_and_not_episode_failure(settings, make_case, tmp_path, file, old, new, cause):
    (tmp_path / file).write_text(FAKE_CHECKOUT_FILES[file].replace(old, new))
    with WorldEnv("lingbot-world", **settings) as env, pytest.raises(InputError, match=f"cannot be loaded.*{cause}"):
        env.reset(options={"case": make_case(), "plan": "W:4"})


@pytest.mark.slow
@pytest.mark.parametrize("file", ["wan.py", "Wan2.1_VAE.pth"])
def test_model_digest_changes_with_checkout_or_weights(settings, tmp_path, file):
    before = compute_model_digest("lingbot-world", settings)
    assert compute_model_digest("lingbot-world", settings) == before
    (tmp_path / file).write_text("# edited")
    assert compute_model_digest("lingbot-world", settings) != before


def test_load_error_without_worker_is_input_error(make_case, tmp_path):
    pytest.importorskip("torch")
    with pytest.raises(InputError, match=r"cannot be loaded: .* FileNotFoundError"):
        WorldEnv(LingBot(checkout=str(tmp_path / "absent"))).reset(options={"case": make_case(), "plan": "W:4"})
