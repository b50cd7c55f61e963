"""Seeded property tests: after any steps, resets and branches, each row equals a replay of its history."""

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pytest

import wmenv
from support import batched_models
from support.batched_models import Batched, Branching, shift_by_keys
from wmenv import wrappers
from wmenv.episodes import read_episode
from wmenv.wrappers import vector

ROW_COUNT = 3
MODELS = {
    "batched": lambda: Batched(0.05, control="camera", chunks=(2, 3), max_steps=11),
    "growing": lambda: Batched(0.1, reset_together=True),
    "methods": lambda: Branching(0.05, chunks=(3,), max_steps=9),
    "function": lambda: shift_by_keys,
}
ROUTES = ["W:1", "→:2"]
TASKS = {
    "none": lambda module, env: env,
    "explore": lambda module, env: module.Explore(env, likeness=0.9),
    "goal": lambda module, env: module.ReachGoal(module.Explore(env), routes=ROUTES, likeness=0.6),
    "repeat": lambda module, env: module.Explore(module.HoldAction(env, 2)),
}


class Event(NamedTuple):
    """A reset with the seed `argument` or a step with the action `argument`, and the row's outputs."""

    is_reset: bool
    argument: Any
    outputs: list[Any]


def flatten_outputs(observation, *values, row=...):
    frames = [observation[key] for key in sorted(observation)] if isinstance(observation, dict) else [observation]
    return [np.asarray(value)[row].tolist() for value in (*frames, *values)]


def check_history(env, history, options):
    """Replay one row's `history` from its last seeded reset."""
    first_index = max(index for index, event in enumerate(history) if event.is_reset and event.argument is not None)
    has_ended = False
    for is_reset, argument, outputs in history[first_index:]:
        if is_reset or has_ended:
            expected = env.reset(seed=argument if is_reset else None, options=options)[0], 0, False, False
        else:
            expected = env.step(argument)[:4]
        assert outputs == flatten_outputs(*expected)
        has_ended = expected[2] or expected[3]


def check_random_operations(envs, reference, options, seed, operation_count=40):
    rng, rows = np.random.default_rng(seed), range(envs.num_envs)
    histories, snapshots = [()] * envs.num_envs, []
    idle_values = np.zeros(envs.num_envs), *np.zeros((2, envs.num_envs), bool)
    for operation in ["reset", "save", *rng.choice(["step"] * 7 + ["partial", "save", "restore"], operation_count)]:
        if operation == "save":
            snapshots.append((envs.get_state(), list(histories)))
        elif operation == "step":
            outputs = envs.step(actions := rng.integers(81, size=envs.num_envs))[:4]
            histories = [(*histories[i], Event(False, actions[i], flatten_outputs(*outputs, row=i))) for i in rows]
        elif operation == "restore":
            check_history(reference, histories[rng.integers(envs.num_envs)], options)
            (snapshot, saved), indices = snapshots[rng.integers(len(snapshots))], rng.choice(rows, envs.num_envs)
            observations, histories = envs.set_state(snapshot, indices)[0], [saved[index] for index in indices]
            assert [flatten_outputs(observations, row=i) for i in rows] == [h[-1].outputs[:-3] for h in histories]
        else:
            mask = np.arange(envs.num_envs) == rng.choice(rows) if operation == "partial" else np.ones(len(rows), bool)
            seeds = [None if operation == "partial" and rng.random() < 0.5 else int(rng.integers(3)) for _ in rows]
            observations = envs.reset(seed=seeds, options=options | {"reset_mask": mask})[0]
            for i in np.flatnonzero(mask):
                histories[i] += (Event(True, seeds[i], flatten_outputs(observations, *idle_values, row=i)),)
    for history in histories:
        check_history(reference, history, options)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("model", MODELS)
def test_rows_equal_their_replay(image_case, model, task):
    envs = TASKS[task](vector, wmenv.make_vec(MODELS[model](), ROW_COUNT))
    reference = TASKS[task](wrappers, wmenv.WorldEnv(MODELS[model]()))
    check_random_operations(envs, reference, {"case": image_case}, seed=list(TASKS).index(task))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "scene", "task"), [("sim", "subject:0", "goal"), ("sim-jittery", "room:0", "repeat")]
)
def test_simulator_rows_equal_their_replay(model, scene, task):
    envs = TASKS[task](vector, wmenv.make_vec(model, ROW_COUNT, width=24, height=16))
    reference = TASKS[task](wrappers, wmenv.WorldEnv(model, width=24, height=16))
    check_random_operations(envs, reference, {"case": wmenv.Case(id="a", scene=scene, program="W:7")}, 0)


@pytest.mark.slow
@pytest.mark.parametrize("model_class", [Batched, Branching])
def test_worker_rows_equal_their_replay(image_case, model_class):
    model = f"{batched_models.__file__}:{model_class.__name__}"
    with closing(TASKS["goal"](vector, wmenv.make_vec(model, ROW_COUNT, terminal_fraction=0.1))) as envs:
        reference = TASKS["goal"](wrappers, wmenv.WorldEnv(model_class(0.1)))
        check_random_operations(envs, reference, {"case": image_case}, 0)


@pytest.mark.parametrize("model", MODELS)
def test_recordings_equal_their_replay_while_another_env_branches(image_case, model, tmp_path):
    instance, rng, options = MODELS[model](), np.random.default_rng(0), {"case": image_case}
    recorded, planner = vector.Record(wmenv.make_vec(instance, 2), tmp_path), wmenv.make_vec(instance, ROW_COUNT)
    recorded.reset(seed=0, options=options)
    returns, finished_returns = np.zeros(2), []
    for _ in range(15):
        planner.set_state(recorded.get_state(), rng.integers(2, size=ROW_COUNT))
        planner.step(rng.integers(81, size=ROW_COUNT))
        _, rewards, terminations, truncations, _ = recorded.step(rng.integers(81, size=2))
        returns += rewards
        finished_returns += returns[terminations | truncations].tolist()
        returns[terminations | truncations] = 0
    recorded.close()
    replayed_returns, env = [], wmenv.WorldEnv(MODELS[model]())
    for episode in map(read_episode, sorted(tmp_path.iterdir())):
        env.reset(seed=episode.seed, options=options)
        replayed_returns.append(sum(env.step(action)[1] for action in episode.asked.actions()))
    assert replayed_returns == pytest.approx([*finished_returns, *returns[returns > 0]])
