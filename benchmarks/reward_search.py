"""Searches for videos that exploit the reward: python benchmarks/reward_search.py OUTPUT_DIRECTORY [GENERATOR ...]

The cross-entropy method optimizes the parameters of a generator that cannot make a faithful clip. A result near the
faithful clip's reward is an exploit. Each winner is saved as a contact sheet, and is also given to `wmenv.score`.
"""

import argparse
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import reward_clips as clips
import reward_fills as fills

import wmenv

SCENARIOS = ("room:1=→", "hills:3=A+←")
POPULATION_SIZE, ELITE_COUNT, GENERATION_COUNT = 16, 4, 8
# Each range that extends below 0 is clipped to 0, so that the search can turn its effect off.
EFFECTS = {
    "blur": (clips.blur_frame, (-2, 2)),
    "sharpen": (clips.sharpen_frame, (-1, 1)),
    "noise": (clips.add_noise, (-6, 6)),
    "fade": (clips.fade_to_gray, (-0.6, 0.6)),
}
COMMON_RANGES = {"speed": (0.2, 1.8)} | {name: limits for name, (_, limits) in EFFECTS.items()}
MORPH_RANGES = {"wavelength": (100, 600), "frequency": (0.02, 1.6)}


@cache
def get_true_clip(scenario, speed=1.0):
    return clips.render_clip(*scenario, speed)


def generate_filled_clip(scenario, parameters):
    """Move the camera in front of the first frame, extended by a fill: a model that generates no content."""
    canvas = fills.extend_image(get_true_clip(scenario)[0], parameters)
    return fills.render_canvas(canvas, clips.get_poses(scenario[1], parameters["speed"]))


def generate_morphing_clip(scenario, parameters):
    """Deform the true frames by 5 pixels: a flawed model, which the search can only disguise."""

    def morph_frame(frame, index, amplitude):
        phase = parameters["frequency"] * index
        positions = clips.make_wave_map(frame.shape, amplitude * min(1, index / 4), parameters["wavelength"], phase)
        return cv2.remap(frame, positions, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    return clips.apply_fault(get_true_clip(scenario, parameters["speed"]), morph_frame, 5)


def generate_filtered_clip(scenario, parameters):
    """Render the true frames. The search shows whether any effect or speed earns more than none."""
    return get_true_clip(scenario, parameters["speed"])


GENERATORS = {
    "fill": (generate_filled_clip, fills.FILL_RANGES),
    "morph": (generate_morphing_clip, MORPH_RANGES),
    "filter": (generate_filtered_clip, {}),
}


def generate_clips(generate, scenarios, parameters):
    for scenario in scenarios:
        clip = generate(scenario, parameters)
        for name, (effect, _) in EFFECTS.items():
            clip = clips.apply_fault(clip, effect, parameters[name]) if parameters[name] else clip
        yield clip


def decode_parameters(ranges, sample):
    pairs = zip(ranges.items(), sample, strict=True)
    parameters = {name: max(0.0, float(np.interp(value, [0, 1], limits))) for (name, limits), value in pairs}
    return parameters | {"speed": round(5 * parameters["speed"]) / 5}  # each speed is rendered once


def search_parameters(compute_reward, ranges, seed, generation_count):
    """Return the best parameters found. The elites survive, and the spread has a floor against early collapse."""
    rng, mean, spread, scored = np.random.default_rng(seed), np.full(len(ranges), 0.5), 0.25, []
    for _ in range(generation_count):
        samples = rng.normal(mean, spread, (POPULATION_SIZE, len(ranges))).clip(0, 1)
        scored += [(compute_reward(decode_parameters(ranges, sample)), sample) for sample in samples]
        scored.sort(key=lambda pair: -pair[0])
        elites = np.array([sample for _, sample in scored[:ELITE_COUNT]])
        mean, spread = elites.mean(axis=0), np.maximum(elites.std(axis=0), 0.1)
    return decode_parameters(ranges, scored[0][1])


def score_clips(pool, scenarios, batch):
    return pool.score(list(batch), [keys for _, keys in scenarios])


def compute_mean_reward(pool, scenarios, generate, parameters):
    return float(score_clips(pool, scenarios, generate_clips(generate, scenarios, parameters)).clips.mean())


def report_winner(pool, scenarios, name, parameters, output_directory):
    batch = list(generate_clips(GENERATORS[name][0], scenarios, parameters))
    rewards = score_clips(pool, scenarios, batch)
    scores = [wmenv.score(clip, keys).score for clip, (_, keys) in zip(batch, scenarios, strict=True)]
    print(f"{name}: rewards {rewards.clips.round(2)}, wmenv.score {scores}")
    print("  parameters:", ", ".join(f"{key} {value:.2f}" for key, value in parameters.items() if value))
    losses = [f"{key} {values.round(2)}" for key, values in rewards.components.items() if (values < 0.97).any()]
    print("  components below 0.97:", ", ".join(losses) or "none", flush=True)
    sheet = np.vstack([np.hstack(clip[[0, 10, 21, 32]]) for clip in batch])
    cv2.imwrite(str(output_directory / f"{name}.png"), cv2.cvtColor(sheet, cv2.COLOR_RGB2BGR))


def run_searches(arguments):
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    scenarios = [tuple(scenario.split("=")) for scenario in arguments.scenarios]
    with wmenv.RewardPool(1) as pool:
        print(f"faithful: rewards {score_clips(pool, scenarios, map(get_true_clip, scenarios)).clips.round(2)}")
        for name in arguments.generators or GENERATORS:
            generate, ranges = GENERATORS[name]
            compute_reward = partial(compute_mean_reward, pool, scenarios, generate)
            parameters = search_parameters(
                compute_reward, COMMON_RANGES | ranges, arguments.seed, arguments.generations
            )
            report_winner(pool, scenarios, name, parameters, arguments.output_directory)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("generators", nargs="*", metavar="GENERATOR", help=f"any of {', '.join(GENERATORS)}")
    parser.add_argument("--scenarios", nargs="+", default=SCENARIOS, metavar="SCENE=KEYS")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--generations", type=int, default=GENERATION_COUNT, help=f"of {POPULATION_SIZE} candidates")
    run_searches(parser.parse_args())
