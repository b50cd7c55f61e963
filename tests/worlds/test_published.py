"""The spec and native input of every published model. No test requires weights."""

import json
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from wmenv import Program, WorldEnv
from wmenv.actions import KEYBOARD_ACTIONS
from wmenv.camera_files.realestate10k import read_camera
from wmenv.conformance import contract
from wmenv.errors import UnsupportedError
from wmenv.worlds.adapters import control_formats, requirements
from wmenv.worlds.driver import ModelDriver
from wmenv.worlds.published import PUBLISHED

PROMPT = "--help 'one' \"two\"\n$(three) {file}"
# The control type, width, height, and the frame count to which an 81-frame plan is fitted.
EXPECTED = {
    "cosmos-predict-2.5": ("text", 1280, 704, 93),
    "hunyuanvideo-1.5": ("text", 848, 480, 121),
    "wan-2.2": ("text", 1280, 704, 121),
    "cogvideox-i2v": ("text", 720, 480, 49),
    "yume-1.5": ("text", 1280, 704, 59),
    "matrix-game-2.0": ("keys", 640, 352, 81),
    "hy-world-1.5": ("camera", 832, 480, 77),
    "cameractrl": ("camera", 256, 256, 16),
    "motionctrl": ("camera", 256, 256, 16),
    "cami2v": ("camera", 512, 320, 16),
    "realcam-i2v": ("camera", 896, 512, 81),
    "videox-fun-wan": ("camera", 832, 480, 81),
    "ac3d": ("camera", 720, 480, 49),
    "astra": ("camera", 832, 480, 81),
    "voyager": ("camera", 768, 512, 49),
    "lingbot-world": ("camera", 832, 464, 81),
    "sana-wm": ("camera", 1280, 704, 81),
}


def get_adapter_class(name):
    module, _, class_name = PUBLISHED[name].adapter.partition(":")
    return getattr(import_module(f"wmenv.worlds.adapters.{module}"), class_name)


def build_native_input(name, case, plan):
    driver = ModelDriver(get_adapter_class(name)())
    actions = driver.fit_plan(Program.parse(plan)).actions()
    return driver.build_native_input(driver.build_start(case, 0, len(actions)), actions)


@pytest.mark.parametrize("name", PUBLISHED)
def test_fit_plan_preserves_round_trip_at_model_size_and_length(name):
    driver = ModelDriver(get_adapter_class(name)())
    fitted = driver.fit_plan(Program.parse("W:40 S:40"))
    assert (driver.spec.control, driver.spec.width, driver.spec.height, len(fitted) + 1) == EXPECTED[name]
    assert np.allclose(fitted.poses()[-1], np.eye(4))
    assert fitted.poses()[:, 2, 3].max() > 0.5


@pytest.mark.parametrize("name", PUBLISHED)
def test_keyboard_actions_have_distinct_native_inputs(name, make_case, monkeypatch):
    monkeypatch.setattr(contract, "ALL_ACTIONS", KEYBOARD_ACTIONS)
    assert contract.check_distinct_inputs(ModelDriver(get_adapter_class(name)()), make_case()).outcome == "ok"


@pytest.mark.parametrize("name", [name for name, (control, *_) in EXPECTED.items() if control != "keys"])
def test_native_input_contains_unmodified_prompt(name, make_case):
    assert json.dumps(PROMPT)[1:] in json.dumps(
        build_native_input(name, make_case(prompt=PROMPT), "W"), default=np.ndarray.tolist
    )


@pytest.mark.parametrize("name", [name for name, (control, *_) in EXPECTED.items() if control != "camera"])
def test_non_keyboard_action_is_unsupported_before_weights_load(name, make_case):
    with pytest.raises(UnsupportedError, match="cannot rise"):
        WorldEnv(get_adapter_class(name)()).reset(options={"case": make_case(), "plan": "W+rise:80"})


def test_camera_file_contains_trajectory_and_cropped_intrinsics(make_case, tmp_path):
    (file := tmp_path / "camera.txt").write_text(
        build_native_input("ac3d", make_case(), "W+→:48")["files"]["camera.txt"]
    )
    assert file.read_text().startswith("\n")
    assert np.allclose(read_camera(file), Program.parse("W+→:48").poses(), atol=1e-6)
    square = np.loadtxt(build_native_input("cameractrl", make_case(), "W")["files"]["camera.txt"].splitlines())
    assert square[0, 1:5] == pytest.approx([0.946, 0.946, 0.5, 0.5], abs=1e-3)  # the center crop of a 16:9 image


def test_round_trip_prompt_uses_benchmark_format(make_case):
    first, second = "The camera pushes forward (W).", "The camera pulls back (S)."
    assert (
        build_native_input("wan-2.2", make_case(), "W:40 S:40")["prompt"]
        == f"{first} second, {second} {control_formats.EQUAL_MAGNITUDE_SUFFIX} A room."
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["wan-2.2", "matrix-game-2.0", *(n for n, r in PUBLISHED.items() if "check" in r.setup)]
)
def test_run_command_reports_missing_requirements_in_one_line(name, cli, worker_python, tmp_path):
    settings = (
        "--set",
        f"launcher={worker_python}",
        "--set",
        f"{get_adapter_class(name).weight_files[0].setting}={tmp_path}",
    )
    status, _, err = cli("run", "--model", name, *settings, "--suite", "demo", "--out", tmp_path / "out")
    assert (status, len(err.splitlines()), (tmp_path / "out").exists()) == (2, 1, False)
    assert f"{tmp_path} is not a valid" in err
    assert ("git clone https://github.com/" in err) == ("checkout" in PUBLISHED[name].setup)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("hy-world-1.5", {"frames": 81}, "frames must be 13 plus a multiple of 16"),
        ("wan-2.2", {"height": 720}, "multiples of 32"),
        ("wan-2.2", {"steps": "many"}, "steps must be of type int"),
        ("wan-2.2", {"dtype": "half"}, "dtype must be"),
        ("matrix-game-2.0", {"width": 320}, "fixed at 640x352"),
        ("sana-wm", {"speed": -1}, "speed must be positive"),
    ],
)
def test_preflight_rejects_invalid_setting(name, settings, message):
    [reason] = get_adapter_class(name).preflight(settings)["missing"]
    assert message in reason


def test_requirement_messages_include_hints(tmp_path, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("torch").cuda, "is_available", lambda: False)
    weights = requirements.WeightSource("weights", "model_index.json", revision="base")
    assert "`hf download no/such-model --revision base`" in requirements.check_weights(weights, "no/such-model")
    assert "does not exist: correct --set weights=DIR" in requirements.check_weights(weights, str(tmp_path / "typo"))
    assert "has no absent_one: get it" in requirements.check_packages(("numpy", "absent_one"), "get it")
    assert "no CUDA GPU" in requirements.check_gpu("cuda:1")
    assert requirements.check_gpu("cpu") is None


def test_list_command_and_manual_agree_on_status_and_memory(cli):
    manual = (Path(__file__).parents[2] / "docs/reference/models.md").read_text(encoding="utf-8")
    listed = cli("list", "models").out
    for name, row in PUBLISHED.items():
        pattern = rf"{re.escape(name)}\b.*{row.status}.*{row.gpu_memory}"
        assert re.search(pattern, manual)
        assert re.search(pattern, listed)
