"""A batched model in runs and in `wmenv check`."""

import numpy as np
import pytest
from msgspec.structs import replace

import wmenv
from support import batched_models
from support.batched_models import Batched, Branching, Stateful
from wmenv.agents import RandomKeys, Replay
from wmenv.conformance import check_model
from wmenv.episodes import VIDEO, read_episode
from wmenv.runs import jobs, ray_payloads
from wmenv.runs.generation import EpisodeGenerator, EpisodeRequest
from wmenv.runs.runner import RunConfig, prepare_run

PROGRAMS = ("W:4 S:2", "rise:4", "→:10", "A:2", "D:6")


class FragileModel(Batched):
    def reset_batch(self, starts):
        if any(start.prompt == "crash" for start in starts):
            raise RuntimeError("out of memory")
        return super().reset_batch(starts)


def generate_all(model, agent_class, cases, batch_size):
    generator = EpisodeGenerator(wmenv.WorldEnv(model), agent_class(), agent_class, batch_size)
    return list(generator.generate_episodes([EpisodeRequest(case, seed) for seed, case in enumerate(cases)]))


@pytest.fixture
def cases(image_case):
    return [
        replace(image_case, id=f"case-{index}", program=wmenv.Program.parse(text))
        for index, text in enumerate(PROGRAMS)
    ]


@pytest.mark.parametrize("agent_class", [Replay, RandomKeys])
@pytest.mark.parametrize("spec", [{"chunks": (2,)}, {"chunks": (2,), "whole_clip": True, "max_steps": 6}])
def test_batch_gives_episodes_of_one_at_a_time(cases, spec, agent_class):
    recordings = generate_all(model := Batched(0.05, **spec), agent_class, cases, 4)
    assert recordings == generate_all(Batched(0.05, **spec), agent_class, cases, 1)
    assert max(model.batch_sizes) >= 2
    assert [recording.video is None for recording in recordings] == [False, agent_class is Replay, False, False, False]


def test_crash_fails_only_its_own_case(cases):
    cases[2] = replace(cases[2], prompt="crash")
    recordings = generate_all(FragileModel(), Replay, cases, 5)
    assert recordings == generate_all(FragileModel(), Replay, cases, 1)
    statuses = [recording.episode.failure and recording.episode.failure.status for recording in recordings]
    assert statuses == [None, "unsupported", "failed", None, None]


def test_model_that_is_not_batched_is_not_copied():
    assert EpisodeGenerator(wmenv.WorldEnv(Stateful()), Replay(), Replay, 8).batch_size == 1


@pytest.mark.slow
def test_run_stores_same_episodes_at_any_batch_size(cases, tmp_path):
    def store_episodes(batch_size):
        plan = prepare_run(RunConfig([f"{batched_models.__file__}:Batched"], cases, tmp_path / str(batch_size)))
        batches = jobs.split_into_batches(plan.pending_jobs, batch_size)
        directories = [directory for batch in batches for directory in jobs.generate_and_store(batch, batch_size)]
        jobs.unload_models()
        videos = [file.read_bytes() for directory in directories for file in directory.glob(VIDEO)]
        return [replace(read_episode(directory), seconds=None) for directory in directories], videos

    assert store_episodes(3) == store_episodes(1)


@pytest.mark.slow
def test_ray_payload_generates_batch_in_one_call(cases, tmp_path):
    reference = f"{batched_models.__file__}:Batched"
    batch = prepare_run(RunConfig([reference], cases[2:], tmp_path)).pending_jobs
    model = ray_payloads.ModelPayload.from_references(reference, {})
    case_files = ray_payloads.read_case_files(*(job.case for job in batch))
    files = ray_payloads.generate_from_payload(batch, model, case_files, tmp_path / "node", batch_size=len(batch))
    jobs.unload_models()
    episodes = [read_episode(directory) for directory in map(jobs.store_episode, batch, files)]
    assert [(episode.case, episode.failure) for episode in episodes] == [(case, None) for case in cases[2:]]
    assert len({episode.seconds for episode in episodes}) == 1  # a batch's episodes share its time


class CoupledModel(Batched):
    def reset_batch(self, starts):
        state = super().reset_batch(starts)
        return state | {"frames": state["frames"] + np.uint8(50 * len(starts))}


class IncompleteStateModel(Branching):
    def set_state(self, state):
        self.rng = state["rng"]


class ActionIgnoringModel(Stateful):
    def generate(self, control):
        control.actions = np.zeros_like(control.actions)
        return super().generate(control)


@pytest.mark.parametrize(
    ("model_class", "expected_failures"),
    [(Batched, []), (CoupledModel, ["batch"]), (IncompleteStateModel, ["state"]), (ActionIgnoringModel, ["actions"])],
)
def test_check_finds_interface_faults_of_native_model(model_class, expected_failures):
    env = wmenv.WorldEnv(model_class(control="native", action_space={"type": "Discrete", "n": 5}))
    failures = [result.check for result in check_model(env) if result.outcome == "failed"]
    assert [check for check in failures if check != "colours"] == expected_failures
