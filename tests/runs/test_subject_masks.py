"""A subject's mask is stored with its episode, and the path in a record is not trusted."""

import shutil

import cv2
import numpy as np
import pytest

from wmenv.cases import Case, Subject
from wmenv.episodes import MASK_FILENAME, read_episode
from wmenv.errors import InputError
from wmenv.evaluators.protocols import Scoring
from wmenv.runs import jobs, ray_payloads, result_cache
from wmenv.runs.mask_recovery import recover_subject_mask
from wmenv.runs.runner import RunConfig, prepare_run


@pytest.fixture
def run(tmp_path):
    (tmp_path / "suite" / "masks").mkdir(parents=True)
    (tmp_path / "suite" / "cases.jsonl").touch()
    cv2.imwrite(str(image := tmp_path / "suite" / "frame.png"), np.full((48, 64, 3), 99, np.uint8))
    cv2.imwrite(str(mask := tmp_path / "suite" / "masks" / "a.png"), np.tri(48, 64, dtype=np.uint8))
    cases = [Case(id="a", image=str(image), program="W:2", subject=Subject(mask=str(mask)))]
    return RunConfig(["photo"], cases, tmp_path / "run", settings={"photo": {"width": 64, "height": 48}})


@pytest.fixture
def directory(run):
    yield jobs.generate_and_store(prepare_run(run).pending_jobs[:1])[0]
    jobs.unload_models()


def test_episode_has_a_copy_of_the_mask(directory, tmp_path):
    expected = (tmp_path / "suite" / "masks" / "a.png").read_bytes()
    shutil.rmtree(tmp_path / "suite")
    assert read_episode(directory).case.subject.mask == str(directory / MASK_FILENAME)
    assert (directory / MASK_FILENAME).read_bytes() == expected


def test_ray_payloads_carry_the_mask_with_the_episode(run, tmp_path):
    (job,), scoring = prepare_run(run).pending_jobs, Scoring.choose("iworld", "color_temperature")
    model = ray_payloads.ModelPayload.from_references("photo", job.pair.settings)
    case_files = ray_payloads.read_case_files(job.case)
    (files,) = ray_payloads.generate_from_payload([job], model, case_files, tmp_path / "node")
    jobs.unload_models()
    assert files[MASK_FILENAME] == (tmp_path / "suite" / "masks" / "a.png").read_bytes()
    assert ray_payloads.score_from_payload(files, scoring, result_cache.compute_scoring_id(scoring)).result.metrics


@pytest.mark.parametrize(("path", "is_recovered"), [("suite/masks/a.png", True), ("suite/frame.png", False)])
def test_only_the_original_mask_is_recovered(directory, run, path, is_recovered):
    (directory / MASK_FILENAME).unlink()
    record = directory / "episode.json"
    record.write_text(record.read_text().replace("suite/masks/a.png", path))
    recover_subject_mask(directory)
    assert (directory / MASK_FILENAME).exists() == is_recovered
    prepare_run(run)
    assert (directory / MASK_FILENAME).exists()


def test_mask_outside_a_suite_is_not_used(directory, tmp_path):
    (tmp_path / "suite" / "cases.jsonl").unlink()
    (directory / MASK_FILENAME).unlink()
    recover_subject_mask(directory)
    assert not (directory / MASK_FILENAME).exists()
    (directory / MASK_FILENAME).symlink_to(tmp_path / "suite" / "frame.png")
    with pytest.raises(InputError, match="is a symbolic link"):
        read_episode(directory)
