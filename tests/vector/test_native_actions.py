"""Native action spaces and context frames, and the arguments that a model receives."""

import json
from contextlib import closing

import cv2
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from msgspec.structs import replace

import wmenv
from support import batched_models
from support.batched_models import HEIGHT, WIDTH, Batched, Stateful, make_spec
from wmenv.agents import Policy, RandomKeys, Replay
from wmenv.episodes import RECORD_FILENAME, read_episode
from wmenv.errors import InputError, UnsupportedError
from wmenv.runs.generation import generate_episode
from wmenv.suites.digests import compute_case_digests
from wmenv.suites.manifest import write_suite_manifest
from wmenv.worlds.native_actions import decode_space
from wmenv.worlds.worker import encode_space

BOX = gym.spaces.Box(-1, 1, (2,))
SPACES = [
    BOX,
    gym.spaces.Box(np.array([[0, -np.inf]]), np.array([[1, np.inf]]), dtype=np.float64),
    gym.spaces.Box(0, 9, (), np.int32),
    gym.spaces.Discrete(3, start=-1),
    gym.spaces.MultiDiscrete([2, 5], start=[0, 3]),
    gym.spaces.MultiBinary(4),
    gym.spaces.MultiBinary([2, 2]),
]


def make_native_env(space=BOX, **spec):
    return wmenv.WorldEnv(Batched(control="native", action_space=space, **spec))


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_space_survives_json_and_stores_its_actions(space, image_case, tmp_path):
    env = make_native_env(space)
    assert decode_space(json.loads(json.dumps(encode_space(space)))) == space == env.action_space
    env.action_space.seed(0)
    actions = np.array([env.action_space.sample() for _ in range(3)])
    generate_episode(env, Replay(), replace(image_case, actions=actions, group="arm"), 0).save_to(tmp_path)
    episode = read_episode(tmp_path)
    assert np.array_equal(np.array(episode.native_actions, space.dtype), actions)
    assert (episode.follows_case, episode.task, episode.group) == (True, "quality", "arm")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_native_env_passes_gymnasium_checker():
    check_env(make_native_env(), skip_render_check=True)


@pytest.mark.parametrize(
    ("space", "action"),
    [(BOX, [0, 1.5]), (BOX, [0, np.nan]), (BOX, [0]), (SPACES[3], 2), (SPACES[3], 0.5), (SPACES[5], [0, 1, 256, 0])],
)
def test_action_outside_space_raises_input_error(image_case, space, action):
    (env := make_native_env(space)).reset(options={"case": image_case})
    with pytest.raises(InputError, match="space"):
        env.step(action)


@pytest.mark.parametrize(
    "spec",
    [
        {"action_space": None},
        {"action_space": gym.spaces.Text(3)},
        {"action_space": {"type": "Box"}},
        {"actions": ["W"]},
    ],
)
def test_invalid_native_spec_raises_input_error(spec):
    with pytest.raises(InputError, match="invalid model spec"):
        wmenv.WorldEnv(Batched(**{"control": "native", "action_space": BOX} | spec))


def test_native_plan_keeps_its_length_and_is_never_retimed(image_case):
    env, case = make_native_env(chunks=(4,), max_steps=8), replace(image_case, actions=[[0.1, 0.2]] * 5)
    assert len(generate_episode(env, Replay(), case, 0).episode.native_actions) == 5
    with pytest.raises(UnsupportedError, match="at most 8 steps"):
        env.reset(options={"case": image_case, "plan": np.zeros((9, 2))})


@pytest.mark.parametrize("agent", [RandomKeys(hold=1), Policy(lambda frame: [0.5, -0.5])])
def test_live_agent_sends_native_actions(image_case, agent):
    episode = generate_episode(make_native_env(), agent, replace(image_case, actions=np.zeros((3, 2))), 0).episode
    assert np.shape(episode.native_actions) == (3, 2) and np.all(episode.native_actions) and not episode.follows_case


def test_mismatched_kind_of_actions_is_unsupported(image_case):
    pairs = [
        (make_native_env(gym.spaces.Box(-1, 1, (6,))), replace(image_case, program=wmenv.Program.parse("W:4"))),
        (wmenv.WorldEnv(Stateful(control="camera")), replace(image_case, actions=np.zeros((4, 6)))),
    ]
    for env, case in pairs:
        episode = generate_episode(env, Replay(), case, 0).episode
        assert (episode.failure.status, episode.group) == ("unsupported", case.ranking_column)


def test_camera_episode_stores_no_native_field(image_case):
    case = replace(image_case, program=wmenv.Program.parse("W:2"))
    record = json.loads(generate_episode(wmenv.WorldEnv(Stateful()), Replay(), case, 0).to_files()[RECORD_FILENAME])
    assert "native_actions" not in record and record["case"].keys() == {"id", "image", "program"}


@pytest.mark.parametrize(("file_count", "expected"), [(1, [0, 0, 0]), (2, [0, 0, 1]), (4, [1, 2, 3])])
def test_context_ends_with_image_and_follows_generation(tmp_path, file_count, expected):
    contexts, paths = [], [str(tmp_path / f"{value}.png") for value in range(file_count)]
    for value, path in enumerate(paths):
        cv2.imwrite(path, np.full((20, 20, 3), value, np.uint8))

    def record_context(start, control):
        assert np.array_equal(start.context[-1], start.image)
        contexts.append(start.context[:, 0, 0, 0].tolist())
        return np.full((1, HEIGHT, WIDTH, 3), 9, np.uint8)

    record_context.spec = make_spec(context_frames=3)
    env, case = wmenv.WorldEnv(record_context), wmenv.Case(id="clip", image=paths[-1], context=paths[:-1])
    env.reset(options={"case": case})
    env.step(0), env.step(0)
    env.reset(options={"context": [cv2.imread(path) for path in paths]})
    env.step(0)
    assert contexts == [expected, [*expected[1:], 9], expected]
    with pytest.raises(ValueError, match="context must be a list of paths"):
        wmenv.Case(id="clip", image=paths[-1], context=[env.frame])
    digests = compute_case_digests([case])
    cv2.imwrite(paths[0], np.full((20, 20, 3), 77, np.uint8))
    assert compute_case_digests([case]) != digests


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [{}, {"launcher": "none"}])
def test_arguments_behave_the_same_in_process_and_in_worker(image_case, tmp_path, launcher):
    (tmp_path / "inspecting.py").write_text(
        "import copy, dataclasses, pickle\n"
        "class Model:\n"
        "    spec = {'control': 'text', 'width': 8, 'height': 6}\n"
        "    def reset(self, start):\n"
        "        assert type(start).__name__ == 'EpisodeStart' and isinstance(start.intrinsics, tuple)\n"
        "        self.start = dataclasses.replace(pickle.loads(pickle.dumps(start)), seed=vars(start)['seed'] + 1)\n"
        "        start.prompt, start.image[:] = 'modified', 0\n"
        "    def generate(self, control):\n"
        "        assert isinstance(dataclasses.asdict(control)['captions'], tuple) and control.keys is None\n"
        "        return [self.start.image]\n"
    )
    with closing(wmenv.WorldEnv(f"{tmp_path / 'inspecting.py'}:Model", **launcher)) as env:
        frame, _ = env.reset(options={"case": image_case})
        assert frame.any() and np.array_equal(env.step("W")[0], frame)
        env.batch.restart_rows([0])
        assert np.array_equal(env.frame, frame)


@pytest.mark.slow
def test_native_run_is_scored_and_reported(tmp_path, cli):
    spec = {"control": "native", "action_space": {"type": "Discrete", "n": 3}, "width": 96, "height": 64}
    cases = [wmenv.Case(id=f"case-{index}", scene="room:0", actions=[index] * 12) for index in range(2)]
    (suite := tmp_path / "suite").mkdir()
    write_suite_manifest(suite, cases, {}, {})
    settings = [f"--set={name}={json.dumps(value)}" for name, value in spec.items()]
    model, run = f"{batched_models.__file__}:Batched", tmp_path / "run"
    status, output, errors = cli(
        "run", "--model", model, *settings, "--suite", suite, "--out", run, "--batch-size", 2, "--json"
    )
    assert status == 0, output + errors
    assert [json.loads(line)["task"] for line in output.splitlines()] == ["quality"] * 2
    assert sorted(read_episode(file.parent).native_actions for file in run.glob(f"*/*/{RECORD_FILENAME}")) == [
        case.actions for case in cases
    ]
    assert cli("report", run)[0] == 0
