"""Checks of what batching and branching assume: that rows are independent, and that a state is complete."""

from typing import Any

import numpy as np

from wmenv.cases import Case
from wmenv.conformance.contract import CheckResult, check_repeatability
from wmenv.env import WorldEnv
from wmenv.episode_batch import EpisodeBatch, Rows


def finish_episodes(batch: EpisodeBatch, rows: Rows) -> list[np.ndarray]:
    """Step the planned episodes of `rows` to their ends. Return each row's frames, starting with its latest."""
    frames = {row: [batch.episodes[row].frame] for row in rows}
    while rows := [row for row in rows if batch.episodes[row].is_running]:
        batch.step_rows(rows, [batch.episodes[row].build_info()["planned"] for row in rows])
        for row in rows:
            frames[row].append(batch.episodes[row].frame)
    return [np.stack(row_frames) for row_frames in frames.values()]


def check_row_independence(env: WorldEnv, case: Case, plans: list[Any]) -> CheckResult:
    """Generate `plans` in one batch, each with its own seed, and compare each row with a batch of one."""
    batch, rows = env.batch.create_sibling(len(plans)), range(len(plans))
    options, single_clips = [{"case": case, "plan": plan} for plan in plans], []
    for seed in rows:
        env.reset(seed=seed, options=options[seed])
        single_clips += finish_episodes(env.batch, [0])
    batch.reset_rows(rows, rows, options)
    failure = "a row's frames depend on the other rows: use eval mode, and seed each row's noise with its start.seed"
    batched_frames = np.concatenate(finish_episodes(batch, rows))
    return check_repeatability("batch", np.concatenate(single_clips), batched_frames, failure, "rows are independent")


def check_state_restoration(env: WorldEnv, case: Case, plan: Any) -> CheckResult:
    _, info = env.reset(seed=0, options={"case": case, "plan": plan})
    env.step(info["planned"])
    snapshot, (baseline,) = env.get_state(), finish_episodes(env.batch, [0])
    env.set_state(snapshot)
    failure = "the same state and actions gave different frames: the state omits a variable or a random generator"
    repeated = finish_episodes(env.batch, [0])[0]
    return check_repeatability("state", baseline, repeated, failure, "a restored state gives the same frames")
