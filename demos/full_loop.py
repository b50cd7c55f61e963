"""Collect, train, rank and plan: python demos/full_loop.py [--out DIR]. Requires torch and the vizdoom extra.

Collects clips from ViZDoom, trains demos/frame_predictor.py on them, and ranks it on held-out clips. It then plans
inside the trained model to reach goal images, and executes those plans in the engine.
"""

import argparse
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from frame_predictor import HEIGHT, WIDTH, FramePredictor, Network, to_tensor

import wmenv
from wmenv.agents import Planner
from wmenv.collection.store import list_episode_directories
from wmenv.encodings import as_keys
from wmenv.episodes import VIDEO, read_episode
from wmenv.geometry import compute_rotation_angle
from wmenv.suites import load_suite
from wmenv.video import open_video

KEYS = FramePredictor.spec["actions"]
TRAIN_STEPS, TEST_STEPS, FIRST_TEST_SEED = 48, 32, 100_000
BATCH_SIZE, UNROLL_STEPS = 4, 10
ACTION_REPEAT = 8
MODEL_REFERENCE = f"{Path(__file__).with_name('frame_predictor.py')}:FramePredictor"


def run_wmenv(*arguments):
    print("\n$ wmenv", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "wmenv", *map(str, arguments)], check=True)


def collect_clips(directory, episode_count, steps, first_seed):
    run_wmenv(
        *("collect", "--model", "vizdoom", "--set", f"width={WIDTH}", "--set", f"height={HEIGHT}", "--steps", steps),
        *("--keys", ",".join(KEYS[1:]), "--seed", first_seed, "--episodes", episode_count, "--out", directory),
    )


def load_clips(directory):
    """Return uint8 frames (episodes, steps + 1, H, W, 3) and controls (episodes, steps, 6)."""
    episodes = list_episode_directories(directory)
    frames = [list(open_video(episode / VIDEO)) for episode in episodes]
    controls = [np.hstack(as_keys(read_episode(episode).applied.actions())) for episode in episodes]
    return torch.as_tensor(np.array(frames)), torch.as_tensor(np.array(controls))


def train_network(frames, controls, update_count):
    """Train on the network's own rollouts, because one step moves most pixels by less than one pixel."""
    network, losses = Network(), []
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=update_count, pct_start=0.1)
    for update in range(1, update_count + 1):
        episodes = torch.randint(len(frames), (BATCH_SIZE,))
        starts = torch.randint(TRAIN_STEPS - UNROLL_STEPS + 1, (BATCH_SIZE,))
        predicted, loss = to_tensor(frames[episodes, starts]), 0
        brightness = predicted.mean((1, 2, 3), keepdim=True)  # so that dark levels count as much as bright ones
        for step in range(UNROLL_STEPS):
            predicted = network(predicted, controls[episodes, starts + step])
            target = to_tensor(frames[episodes, starts + step + 1])
            loss += ((predicted - target).abs() / brightness).mean() / UNROLL_STEPS
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.1)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if update % 200 == 0:
            print(f"update {update}: relative absolute error {np.mean(losses[-200:]):.3f}", flush=True)
    return network


def rank_models(output_directory, weights):
    suite, run = output_directory / "suite", output_directory / "run"
    run_wmenv("cases", output_directory / "test", "--out", suite)
    models = "vizdoom", MODEL_REFERENCE, "photo"
    settings = [f"{model}:{size}" for model in models[::2] for size in (f"width={WIDTH}", f"height={HEIGHT}")]
    run_wmenv(
        *("run", "--suite", suite, "--grade-by", "prediction", "--metrics", "psnr,ssim", "--out", run),
        *(f"--model={model}" for model in models),
        *(f"--set={setting}" for setting in (*settings, f"{MODEL_REFERENCE}:weights={weights}")),
    )


def measure_goal_errors(engine, case, select_action):
    """Run `select_action(frame, info)` in the engine. Return the distance and the angle to the case's last pose."""
    frame, info = engine.reset(options={"case": case})
    for _ in range(len(case.program)):
        frame, *_, info = engine.step(select_action(frame, info))
    reached, goal = engine.model.truth()["poses"][-1], case.program.poses()[-1]
    return np.linalg.norm(reached[:3, 3] - goal[:3, 3]), np.degrees(compute_rotation_angle(reached, goal))


def plan_and_execute(engine, model, case):
    """Plan in `model` from the first frame to the clip's last frame, and execute the plan in the engine."""
    goal = list(open_video(case.reference_video))[-1].astype(np.float32)
    planner = Planner(
        model,
        cost=lambda frames: np.abs(frames - goal).mean((1, 2, 3)),
        horizon=TEST_STEPS // ACTION_REPEAT,
        action_repeat=ACTION_REPEAT,
        population=32,
        iterations=2,
    )
    with closing(planner):
        return measure_goal_errors(engine, case, planner.act)


def compare_policies(cases, weights):
    model, rng = FramePredictor(weights), np.random.default_rng(0)

    def act_randomly(engine, case):
        keys = rng.choice(KEYS, TEST_STEPS // ACTION_REPEAT)
        return measure_goal_errors(engine, case, lambda frame, info: str(keys[info["frame"] // ACTION_REPEAT]))

    policies = {
        "planner": lambda engine, case: plan_and_execute(engine, model, case),
        "random": act_randomly,
        "no action": lambda engine, case: measure_goal_errors(engine, case, lambda frame, info: "none"),
    }
    print(f"\nMean error at the end of {len(cases)} episodes in the engine, from its true poses")
    with closing(wmenv.WorldEnv("vizdoom", width=WIDTH, height=HEIGHT)) as engine:
        for name, run_policy in policies.items():
            distance, angle = np.mean([run_policy(engine, case) for case in cases], axis=0)
            print(f"{name:<10} {distance:.2f} scene units, {angle:.1f} degrees", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=150, help="for training")
    parser.add_argument("--updates", type=int, default=1600)
    parser.add_argument("--cases", type=int, default=24, help="held-out episodes, for ranking")
    parser.add_argument("--goals", type=int, default=10, help="how many of those are also used for planning")
    parser.add_argument("--out", type=Path, default="runs/full-loop")
    arguments = parser.parse_args()
    output_directory, start_time = arguments.out, time.monotonic()
    collect_clips(output_directory / "train", arguments.episodes, TRAIN_STEPS, 0)
    collect_clips(output_directory / "test", arguments.cases, TEST_STEPS, FIRST_TEST_SEED)
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the tensors are too small to gain from more
    if not (weights := output_directory / "weights.pt").exists():
        torch.save(train_network(*load_clips(output_directory / "train"), arguments.updates).state_dict(), weights)
    rank_models(output_directory, weights)
    compare_policies(load_suite(output_directory / "suite")[: arguments.goals], weights)
    print(
        f"\nFinished in {time.monotonic() - start_time:.0f} s. To view the run: wmenv report {output_directory / 'run'}"
    )


if __name__ == "__main__":
    main()
