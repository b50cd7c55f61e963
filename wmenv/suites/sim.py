"""Built-in suites on simulator scenes. Case n of a group does not depend on `cases_per_group`."""

import zlib
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from wmenv import geometry
from wmenv.actions import DEGREES_PER_STEP, KEYBOARD_ACTIONS, TRANSLATION_PER_STEP, Action
from wmenv.cases import Case, TaskName
from wmenv.programs import BENCHMARK_STEPS, MEMORY_PROGRAMS, ActionRepeat, Program

SCENE_PROMPTS = {
    "room": "A furnished room, seen in the first person.",
    "street": "A town street, seen in the first person.",
    "hills": "Wooded hills, seen in the first person.",
}

# Each program has 960 steps, or 60 s of simulator time. 120 steps rotate the camera by 90°.
LONG_PROGRAMS = {
    "turn": ("→:960", "←:960", "→:480 ←:480", "←:480 →:480"),
    "loop": ("W:60 →:120 " * 5 + "W:60", "W:60 ←:120 " * 5 + "W:60"),
}
# Each program returns to its first pose by another route, and on the way faces the first view from another position.
LOOP_PROGRAMS = (
    "W:30 D:30 S:30 A:30",
    "←:120 W:30 →:120 D:30",
    "A:30 →:120 W:30 ←:120",
    "S:30 →:120 A:30 ←:120",
    "S:30 A:30 W:30 D:30",
    "→:120 W:30 ←:120 A:30",
    "D:30 ←:120 W:30 →:120",
    "W:30 ←:120 A:30 →:120",
)


def make_exploration_case(seed: int) -> Case:
    """Return a case with no program, in a scene determined by `seed`."""
    kind = list(SCENE_PROMPTS)[seed % len(SCENE_PROMPTS)]
    return Case(id=f"{kind}-{seed}", scene=f"{kind}:{seed}", prompt=SCENE_PROMPTS[kind])


def build_demo_suite(cases_per_group: int = 2) -> list[Case]:
    control = ("W+→", "A", "S+D+↑", "←")
    memory = ("→:60 ←:60", "W:40 S:40", "←:60 →:60", "D:40 A:40")
    return [
        *_make_case_group("control", "control", cases_per_group, partial(_parse_nth_program, control)),
        *_make_case_group("memory", "memory", cases_per_group, partial(_parse_nth_program, memory)),
        *_make_case_group("camera", "camera", cases_per_group, _make_random_trajectory_program),
    ]


def build_iworld_sim_suite(cases_per_group: int = 20) -> list[Case]:
    cases = []
    for difficulty in (1, 2, 3, 4):
        cases += _make_case_group(
            f"control-{difficulty}", "control", cases_per_group, partial(make_constant_action_program, difficulty)
        )
    cases += _make_case_group("memory", "memory", cases_per_group, lambda index: MEMORY_PROGRAMS[index % 8 + 1])
    return cases + _make_case_group("camera", "camera", cases_per_group, _make_random_trajectory_program)


def build_long_sim_suite(cases_per_group: int = 6) -> list[Case]:
    groups = (
        _make_case_group(name, "memory", cases_per_group, partial(_parse_nth_program, texts))
        for name, texts in LONG_PROGRAMS.items()
    )
    return [case for group in groups for case in group]


def build_memory_loops_suite(cases_per_group: int = 24) -> list[Case]:
    return _make_case_group("memory-loop", "memory", cases_per_group, partial(_parse_nth_program, LOOP_PROGRAMS))


def _make_case_group(name: str, task: TaskName, count: int, make_program: Callable[[int], Program]) -> list[Case]:
    first_seed = zlib.crc32(name.encode()) % 900 * 1000
    base_cases = (make_exploration_case(first_seed + index) for index in range(count))
    return [
        Case(
            id=f"{name}-{index:03}",
            scene=base_case.scene,
            prompt=base_case.prompt,
            program=make_program(index),
            task=task,
            group=name,
        )
        for index, base_case in enumerate(base_cases)
    ]


def _parse_nth_program(texts: tuple[str, ...], index: int) -> Program:
    return Program.parse(texts[index % len(texts)])


@cache
def _list_actions(difficulty: int) -> list[Action]:
    return [action for action in KEYBOARD_ACTIONS if action.difficulty == difficulty and action != Action()]


def make_constant_action_program(difficulty: int, index: int) -> Program:
    """Return program `index` of the sequence of single-action programs with this `difficulty`."""
    actions = _list_actions(difficulty)
    # The stride 7 is coprime with the action counts 8, 24, 32 and 16: it visits every action and spreads early ones.
    return Program((ActionRepeat(actions[7 * index % len(actions)], BENCHMARK_STEPS),))


def _make_random_trajectory_program(index: int) -> Program:
    """Return a smooth handheld-style trajectory seeded by `index`: a curved walk with pan, tilt, bob and roll."""
    rng = np.random.default_rng(index)
    time = np.linspace(0, 1, BENCHMARK_STEPS + 1)

    def sample_sinusoid(amplitude: float) -> np.ndarray:
        return amplitude * np.sin(2 * np.pi * (rng.uniform(0.4, 1.1) * time + rng.random()))

    heading = rng.uniform(-np.pi, np.pi) + sample_sinusoid(0.8)
    velocity = TRANSLATION_PER_STEP * np.column_stack([np.sin(heading), sample_sinusoid(0.25), np.cos(heading)])
    total_yaw = rng.choice([-1, 1]) * rng.uniform(0.3, 0.8) * DEGREES_PER_STEP * BENCHMARK_STEPS
    rotations = np.radians(
        np.column_stack([sample_sinusoid(6), total_yaw * time + sample_sinusoid(8), sample_sinusoid(2)])
    )
    return Program.from_poses(geometry.compose_poses(velocity.cumsum(axis=0), rotations)).round_actions()
