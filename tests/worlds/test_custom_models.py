import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import wmenv
from wmenv import WorldEnv, plugins
from wmenv.cli import main
from wmenv.episodes import read_episode
from wmenv.errors import InputError, ModelError, UnsupportedError
from wmenv.evaluators.protocols import Scoring
from wmenv.runs import jobs
from wmenv.runs.runner import RunConfig, execute_run, prepare_run
from wmenv.worlds import worker
from wmenv.worlds.registry import MODELS
from wmenv.worlds.settings import parse_settings

DEMOS = Path(__file__).parents[2] / "demos"
DEMO_MODELS = ["own_model.py:Slide", "own_text_model.py:slide", "own_camera_model.py:Poster"]
SIZE = {"width": 32, "height": 16}


def make_model_function(frames, **spec):
    def generate_frames(start, control):
        return frames(start, control)

    generate_frames.spec = {"control": "camera", **SIZE, **spec}
    return generate_frames


def repeat_first_frame(start, control):
    return [start.image] * control.steps


def run_model(model, cases, out, **settings):
    config = RunConfig([model], cases, out, settings={model: settings})
    return list(execute_run(prepare_run(config), Scoring.choose()))


@pytest.mark.slow
@pytest.mark.parametrize("name", DEMO_MODELS)
def test_demo_model_has_at_most_15_lines_and_is_scored(name, make_case):
    assert sum(map(bool, (DEMOS / name.split(":")[0]).read_text().splitlines())) <= 15
    [result] = wmenv.evaluate(str(DEMOS / name), [make_case("D:20")]).results
    assert (result.model, result.status) == (name, "scored")


@pytest.mark.slow
def test_gym_demo_runs():
    process = subprocess.run(
        [sys.executable, DEMOS / "own_model_in_gym.py"], capture_output=True, text=True, check=True
    )
    assert process.stdout == "frame 10 has shape (192, 320, 3)\n"


@pytest.mark.parametrize("control", ["keys", "text", "camera"])
@pytest.mark.parametrize("generation", [{}, {"chunks": [2, 3]}, {"whole_clip": True, "max_steps": 8}])
def test_registered_function_passes_check_env(control, generation):
    env = gym.make(wmenv.register("any-kind", make_model_function(repeat_first_frame, control=control, **generation)))
    del MODELS["any-kind"], gym.registry["wmenv/AnyKind-v0"]
    env.unwrapped.spec = None
    check_env(env.unwrapped, skip_render_check=True)
    assert env.unwrapped.model_spec.control == control


def test_model_function_receives_latest_frame_and_relative_poses(make_case):
    calls = []

    def darken(start, control):
        calls.append((start.seed, control.poses[-1, 2, 3]))
        return [start.image // 2] * control.steps

    env = WorldEnv(make_model_function(darken, chunks=[2]))
    first, _ = env.reset(seed=5, options={"case": make_case("W:4")})
    frames = [env.step("W")[0] for _ in range(4)]
    assert np.array_equal(frames[-1], first // 4)
    assert calls[0][0] == 5 != calls[1][0]
    assert [forward for _, forward in calls] == pytest.approx([0.05, 0.05])


def test_gym_make_forwards_settings(make_case):
    with gym.make("wmenv/World-v0", model=str(DEMOS / DEMO_MODELS[0]), speed=np.int64(7)) as env:
        first, _ = env.reset(options={"case": make_case()})
        assert np.array_equal(env.step(9 * 3)[0], np.roll(first, 7, axis=1))


@pytest.mark.slow
def test_entry_point_registers_env_id(tmp_path):
    shutil.copy(DEMOS / "own_model.py", tmp_path / "their_package.py")
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[wmenv.models]\ntheir-model = their_package:Slide\nbroken = nowhere:X\n")
    script = "import gymnasium, wmenv; print(gymnasium.make('wmenv/TheirModel-v0', speed=1).observation_space.shape)"
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == "(192, 320, 3)\n"


@pytest.mark.slow
def test_run_command_stores_settings_and_keeps_model_output_out_of_json(model_reference, event_log, tmp_path, capfd):
    arguments = [
        "run",
        "--model",
        model_reference("PromptDrivenModel"),
        "--set",
        f"event_log={event_log.path}",
        "--set",
        "width=48",
        "--json",
    ]
    assert (
        main([*arguments, "--suite", "demo", "--cases", "1", "--metrics", "color_temperature", "--out", str(tmp_path)])
        < 2
    )
    assert [json.loads(line)["model"] for line in capfd.readouterr().out.splitlines()] == [
        "fake_models.py:PromptDrivenModel"
    ] * 3
    episode_directory = next(tmp_path.glob("*/control-000"))
    assert read_episode(episode_directory).settings == {"event_log": str(event_log.path), "width": 48}
    assert [event["event"] for event in event_log.read_events()] == ["constructed", "reset", "reset", "closed"]


@pytest.mark.slow
def test_resume_rejects_changed_settings_source_or_weights(tmp_path, make_case, event_log):
    source, helper, weights, out = (tmp_path / name for name in ("mine.py", "helper.py", "weights.txt", "out"))
    shutil.copy(Path(__file__).with_name("fake_models.py"), helper)
    source.write_text("from helper import PromptDrivenModel\n")
    weights.write_text("1")
    model, settings = f"{source}:PromptDrivenModel", {"event_log": event_log.path, "checkpoint": weights}
    first = run_model(model, [make_case()], out, **settings)
    assert run_model(model, [make_case()], out, **settings, time_limit=9, launcher=sys.executable) == first
    assert len(event_log.read_events("constructed")) == 1
    with pytest.raises(InputError, match="the default width, not width=64"):
        run_model(model, [make_case()], out, **settings, width=64)
    for file in (source, helper, weights):
        before = file.read_text()
        file.write_text(before + "\n")
        with pytest.raises(InputError, match="another version of the model"):
            run_model(model, [make_case()], out, **settings)
        file.write_text(before)
    assert run_model(model, [make_case()], out, **settings) == first


@pytest.mark.parametrize("launcher", [None, "none"])
def test_run_stops_if_checkpoint_changes_before_loading(model_reference, tmp_path, make_case, event_log, launcher):
    (weights := tmp_path / "latest.pt").write_text("1")
    settings = {"event_log": event_log.path, "checkpoint": weights, "launcher": launcher}
    config = RunConfig(
        [model_reference("LazyLoadingModel")],
        [make_case()],
        tmp_path / "out",
        settings={model_reference("LazyLoadingModel"): settings},
    )
    prepared_run = prepare_run(config)
    weights.write_text("2")
    with pytest.raises(InputError, match="the model's weights changed after the run began"):
        list(execute_run(prepared_run, Scoring.choose()))
    assert not list(tmp_path.rglob("episode.json"))


@pytest.mark.slow
def test_changed_checkpoint_is_detected_on_reload_after_crash(model_reference, tmp_path, make_case, event_log):
    (weights := tmp_path / "latest.pt").write_text("1")
    cases = [make_case(name="a"), make_case(name="b"), make_case(name="c", prompt="raise"), make_case(name="d")]
    settings = {model_reference("PromptDrivenModel"): {"event_log": event_log.path, "checkpoint": weights}}
    first, second, crash, last = prepare_run(
        RunConfig([model_reference("PromptDrivenModel")], cases, tmp_path / "out", settings=settings)
    ).pending_jobs
    jobs.generate_and_store([first])
    weights.write_text("2")
    assert [bool(read_episode(jobs.generate_and_store([job])[0]).failure) for job in (second, crash)] == [False, True]
    with pytest.raises(InputError, match="weights changed"):
        jobs.generate_and_store([last])
    jobs.unload_models()


def test_resolve_model_finds_weights_in_defaults_and_lists(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    files = [tmp_path / name for name in ("lora.safetensors", "base.pt")]
    for file in files:
        file.touch()

    def create_model(extras=(), base=files[1], checkpoint_directory=tmp_path): ...

    assert (
        worker.resolve_model(create_model, {"extras": ["~/lora.safetensors"]}, plugins.load_object)[1]["weights"]
        == files
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "absent.py:X"], "absent.py: no such file"),
        (["--model", "{}"], "write file.py:Name"),
        (["--model", "{}:Absent"], "has no 'Absent'"),
        (["--model", "absent_module:X"], "No module named 'absent_module'; install it"),
        (["--model", "{}:MissingRequirementModel"], "libexample is missing: install it"),
        (["--model", "{}:function_without_spec"], "has no spec: set function_without_spec.spec"),
        (["--model", "{}:PromptDrivenModel"], "missing a required argument: 'event_log'"),
        (["--set", "widht=3"], "'widht'; valid settings: width, height"),
        (["--set", "width"], "write KEY=VALUE"),
        (["--set", "smi:width=3"], "did you mean 'sim'"),
        (["--set", "time_limit=0"], "time_limit"),
        (["--set", "model=x"], "cannot be called 'model'"),
    ],
)
def test_run_command_rejects_invalid_model_before_writing_output(arguments, message, model_reference, tmp_path, capfd):
    arguments = [word.format(model_reference("").rstrip(":")) for word in arguments]
    assert main(["run", "--model", "sim", *arguments, "--suite", "demo", "--out", str(tmp_path / "out")]) == 2
    [line] = capfd.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_parse_settings_reads_json_text_and_model_overrides():
    assignments = ["a=1", "b=0.5", "c=False", "d=[1, 2]", "e=x=y", 'f="7"', "g=", "two.py:B:a=2"]
    parsed = parse_settings(assignments, ["one", "two.py:B"])
    assert parsed["one"] == {"a": 1, "b": 0.5, "c": False, "d": [1, 2], "e": "x=y", "f": "7", "g": ""}
    assert parsed["two.py:B"] == parsed["one"] | {"a": 2}


def run_first_step(frames, make_case, **spec):
    env = WorldEnv(make_model_function(lambda start, control: frames, **spec))
    env.reset(options={"case": make_case()})
    return env.step("W")[0]


def test_float_frames_require_value_range(make_case):
    frames = np.zeros((1, 3, 16, 32))
    assert (run_first_step(frames, make_case, value_range=(-1, 1)) == 128).all()
    with pytest.raises(ModelError, match="has no value_range"):
        run_first_step(frames, make_case)
    with pytest.raises(ModelError, match="outside value_range"):
        run_first_step(frames + 200, make_case, value_range=(0, 1))
    with pytest.raises(ModelError, match="NaN"):
        run_first_step(frames * np.nan, make_case, value_range=(0, 1))
    with pytest.raises(ModelError, match="omit the first frame"):
        run_first_step(np.zeros((2, 16, 32, 3), np.uint8), make_case)


def test_torch_tensors_are_accepted_as_frames(make_case):
    torch = pytest.importorskip("torch")
    frame = torch.ones(3, 16, 32, dtype=torch.bfloat16, requires_grad=True)
    assert (run_first_step([frame], make_case, value_range=(0, 1)) == 255).all()


def test_undeclared_action_is_unsupported_in_step_and_plan(make_case):
    env = WorldEnv(make_model_function(repeat_first_frame, actions=["w", "right"]))
    env.reset(options={"case": make_case()})
    with pytest.raises(UnsupportedError, match=r"W\+→"):
        env.step("W+→")
    assert env.step("→")[4]["frame"] == 1
    with pytest.raises(UnsupportedError, match="free camera trajectory"):
        env.reset(options={"case": make_case(), "plan": [np.array([0.1, 0, 0.3, 0, 0, 0])]})
    with pytest.raises(InputError, match="unknown key 'Q'"):
        WorldEnv(make_model_function(repeat_first_frame, actions=["Q"]))


@pytest.mark.parametrize(("plan", "fitted"), [("W:40 S:40", "W:32 S:32"), ("W:80", "W:96"), ("W:30 A:60", "W:32 A:64")])
def test_fit_plan_aligns_actions_to_chunk_boundaries(plan, fitted, make_case):
    env = WorldEnv(make_model_function(repeat_first_frame, control="text", chunks=[32], one_action_a_chunk=True))
    env.reset(options={"case": make_case(), "plan": plan})
    assert str(wmenv.Program.from_actions(env.plan)) == fitted
    with pytest.raises(UnsupportedError, match="one action for a whole chunk"):
        env.reset(options={"case": make_case(), "plan": "W:1 S:60"})


def test_prompt_model_generates_first_frame(make_case):
    clip = np.arange(5, dtype=np.uint8)[:, None, None, None] * np.ones((16, 32, 3), np.uint8)
    env = WorldEnv(make_model_function(lambda *_: clip, start="prompt", whole_clip=True, chunks=[4], max_steps=4))
    first, _ = env.reset(options={"case": make_case(), "plan": "W:4"})
    assert np.array_equal([first, *(env.step("W")[0] for _ in range(4))], clip)
    with pytest.raises(UnsupportedError, match="requires a prompt and a plan"):
        env.reset(options={"case": make_case()})
