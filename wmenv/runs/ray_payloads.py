"""Self-contained task payloads for Ray nodes that share no file system with the driver."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from wmenv import plugins
from wmenv.cases import Case
from wmenv.episodes import ANSWERS_DIRECTORY, RECORD_FILENAME, Recording
from wmenv.errors import InputError
from wmenv.evaluators.assess import score_stored_episode
from wmenv.evaluators.protocols import Scoring
from wmenv.io.storage import encode_record, hash_bytes, write_file_atomically
from wmenv.results import Result
from wmenv.runs import jobs, result_cache, system_info
from wmenv.suites.digests import map_case_paths
from wmenv.worlds.loader import ModelDescription, compute_model_digest, describe_model
from wmenv.worlds.settings import Settings

FileContents = dict[str, bytes]
_model_digest_cache: dict[str, dict[str, str]] = {}


class CodePayload(NamedTuple):
    """The import reference and source files of a model or an agent."""

    name: str
    source: FileContents
    """For "file.zip", that file. For "file.py:Name", its directory's Python files and imported local packages."""

    @classmethod
    def from_reference(cls, name: str) -> "CodePayload":
        reference = name.removeprefix("policy:")
        file = Path(reference if reference.endswith(".zip") else reference.rpartition(":")[0]).expanduser().absolute()
        if file.suffix not in (".py", ".zip"):
            return cls(name, {})
        files = [file] if file.suffix == ".zip" else [*file.parent.glob("*.py"), *plugins.find_source_files(reference)]
        source = {path.relative_to(file.parent).as_posix(): path.read_bytes() for path in files}
        return cls(name.removesuffix(reference) + Path(reference).name, source)

    def extract_to(self, directory: Path) -> str:
        """Write the source files to `directory` and return the reference that loads them from there."""
        _write_files(self.source, directory)
        reference = self.name.removeprefix("policy:")
        return self.name.removesuffix(reference) + str(directory / reference) if self.source else self.name


class ModelPayload(NamedTuple):
    code: CodePayload
    settings: Settings
    agent: CodePayload

    @classmethod
    def from_references(cls, name: str, settings: Settings, agent: str = "replay") -> "ModelPayload":
        return cls(CodePayload.from_reference(name), settings, CodePayload.from_reference(agent))


class ScorePayload(NamedTuple):
    result: Result
    answers: FileContents
    packages: dict[str, str]


def read_case_files(*cases: Case) -> FileContents:
    """Read the images, reference videos and subject masks of `cases`, keyed by their paths in the cases."""
    paths = {
        path
        for case in cases
        for path in (case.image_path, *case.context, case.reference_video, case.subject and case.subject.mask)
    }
    return {path: Path(path).read_bytes() for path in paths if path}


def read_episode_files(directory: Path) -> FileContents:
    files = (file for file in (*directory.iterdir(), *directory.glob(f"{ANSWERS_DIRECTORY}/*")) if file.is_file())
    return {file.relative_to(directory).as_posix(): file.read_bytes() for file in files}


def describe_payload_model(model: ModelPayload) -> ModelDescription:
    with _create_temp_directory() as directory:
        return describe_model(model.code.extract_to(directory), model.settings)


def generate_from_payload(
    batch: Sequence[jobs.EpisodeJob],
    model: ModelPayload,
    case_files: FileContents,
    work_directory: Path,
    batch_size: int = 1,
) -> list[FileContents]:
    """Generate episodes of one model and return the files of each. `work_directory` must outlive the loaded model."""
    pair = batch[0].pair
    label = pair.generation_config.model
    name = model.code.extract_to(work_directory / hash_bytes(label.encode()))
    agent = model.agent.extract_to(work_directory / "agent")
    if label not in _model_digest_cache:
        _model_digest_cache[label] = compute_model_digest(name, model.settings)
    if not _model_digest_cache[label].items() <= pair.digests.items():
        raise InputError(f"the cluster's nodes have different versions of {label}, of its weights or of wmenv")
    with _create_temp_directory() as directory:
        local_pair = replace(pair, model=name, agent=agent)
        local_cases = _relocate_case_files([job.case for job in batch], case_files, directory)
        local_jobs = [job._replace(pair=local_pair, case=case) for job, case in zip(batch, local_cases, strict=True)]
        recordings = jobs.generate_recordings(local_jobs, work_directory / "worker.log", batch_size)
        return [_encode_recording(recording, job.case) for job, recording in zip(batch, recordings, strict=True)]


def _encode_recording(recording: Recording, driver_case: Case) -> FileContents:
    """Return the episode's files, with the paths of `driver_case`. The subject's mask is read from its local path."""
    case = msgspec.structs.replace(
        recording.episode.case,
        image=driver_case.image,
        context=driver_case.context,
        reference_video=driver_case.reference_video,
        subject=driver_case.subject,
    )
    record = encode_record(msgspec.structs.replace(recording.episode, case=case))
    return recording.to_files() | {RECORD_FILENAME: record}


def score_from_payload(files: FileContents, scoring: Scoring, scoring_id: str) -> ScorePayload:
    if result_cache.compute_scoring_id(scoring) != scoring_id:
        raise InputError("a cluster node and the driver have different versions of wmenv")
    with _create_temp_directory() as directory:
        _write_files(files, directory)
        result = score_stored_episode(directory, scoring)
        answers = {name: content for name, content in read_episode_files(directory).items() if name not in files}
    return ScorePayload(
        result,
        {name: answers[name] for name in answers if name.startswith(ANSWERS_DIRECTORY)},
        system_info.get_package_versions(),
    )


def _relocate_case_files(cases: Sequence[Case], case_files: FileContents, directory: Path) -> list[Case]:
    local_paths = {path: directory / f"{hash_bytes(path.encode())}{Path(path).suffix}" for path in case_files}
    for path, local_path in local_paths.items():
        local_path.write_bytes(case_files[path])
    return map_case_paths(cases, lambda path: local_paths.get(path, path))


def _write_files(files: FileContents, directory: Path) -> None:
    for name, content in files.items():
        write_file_atomically(directory / name, content)


@contextmanager
def _create_temp_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="wmenv-") as directory:
        yield Path(directory)
