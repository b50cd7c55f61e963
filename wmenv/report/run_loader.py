"""Loads stored runs read-only, without scoring."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from wmenv.cases import Case
from wmenv.episodes import RECORD_FILENAME
from wmenv.errors import InputError
from wmenv.io.storage import DECODE_ERRORS, compute_fingerprint, decode_record
from wmenv.report.records import CaseInfo, ModelResults, ResultRecord, StoredEpisodeInfo
from wmenv.report.result_selection import ANY_SETUP, CandidateResult, ScoringSetup, select_results
from wmenv.runs import episode_store, manifest, result_cache
from wmenv.runs.manifest import GenerationConfig, compute_builtin_code_digest
from wmenv.runs.summary import format_pair_label


class _PartialEpisodeRecord(msgspec.Struct):
    """The episode fields that reports use. `case` stays raw so that each distinct case is decoded once."""

    case: msgspec.Raw
    seed: int
    imported: bool = False
    seconds: float | None = None


class LoadedEpisode(NamedTuple):
    case_info: CaseInfo
    candidates: list[CandidateResult]
    stored: StoredEpisodeInfo | None = None


@dataclass
class LoadedModel:
    """A model's episodes, before one result is selected for each."""

    name: str
    episodes: dict[tuple[str, int | None], LoadedEpisode] = field(default_factory=dict)
    """Keyed by (case key, seed)."""
    requested_episodes: set[str] = field(default_factory=set)
    suites: set[str] = field(default_factory=set)
    code_digests: set[str | None] = field(default_factory=set)


class RunLoader:
    """Loads runs and interns their cases, so that equal cases in different runs share one CaseInfo."""

    def __init__(self) -> None:
        self._by_text: dict[bytes, CaseInfo] = {}
        self._by_key: dict[str, CaseInfo] = {}

    def get_case_info(self, case: Case) -> CaseInfo:
        case_info = CaseInfo(case)
        return self._by_key.setdefault(case_info.key, case_info)

    def load_models(self, paths: Sequence[Path]) -> list[LoadedModel]:
        """Load the models under `paths`, merging directories with equal generation configs, such as shards."""
        model_directories: dict[str, list[tuple[Path, GenerationConfig]]] = {}
        for model_directory, config in (pair for path in paths for pair in _find_model_directories(path)):
            # Imported videos have no source digests, so equal names do not imply the same model.
            key = compute_fingerprint(config, config.digests or str(model_directory.resolve()))
            model_directories.setdefault(key, []).append((model_directory, config))
        names = _make_unique_names([shards[0] for shards in model_directories.values()])
        loaded_models = [LoadedModel(name) for name in names]
        for loaded_model, shards in zip(loaded_models, model_directories.values(), strict=True):
            for model_directory, config in shards:
                self._read_model_directory(model_directory, config, loaded_model)
        return loaded_models

    def _read_model_directory(self, model_directory: Path, config: GenerationConfig, loaded_model: LoadedModel) -> None:
        initial_digest = compute_builtin_code_digest(config.digests)
        for episode_manifest in manifest.read_episode_manifests(model_directory):
            loaded_model.requested_episodes |= episode_manifest.episodes.keys()
            loaded_model.suites |= {episode_manifest.suite} - {""}
        for name in sorted(os.listdir(model_directory)):  # noqa: PTH208
            directory = f"{model_directory}/{name}"
            if not name.startswith(".") and (content := episode_store.read_record_bytes(directory)) is not None:
                record = decode_record(content, _PartialEpisodeRecord, f"{directory}/{RECORD_FILENAME}")
                case_info = self._decode_case_info(bytes(record.case), directory)
                metadata = episode_store.parse_metadata(content, directory)
                stored = StoredEpisodeInfo(
                    directory, compute_fingerprint(metadata), bool(metadata.video_stat), record.imported, record.seconds
                )
                loaded_model.code_digests.add(metadata.wmenv_code or initial_digest)
                candidates = [CandidateResult(*pair) for pair in result_cache.iter_cached_results(directory, metadata)]
                if candidates or (case_info.key, record.seed) not in loaded_model.episodes:
                    loaded_model.episodes[case_info.key, record.seed] = LoadedEpisode(case_info, candidates, stored)

    def _decode_case_info(self, text: bytes, directory: str) -> CaseInfo:
        if text not in self._by_text:
            try:
                self._by_text[text] = self.get_case_info(msgspec.json.decode(text, type=Case))
            except DECODE_ERRORS as error:
                raise InputError(f"{directory}/{RECORD_FILENAME} is damaged: {error}") from None
        return self._by_text[text]


def read_runs(
    paths: Sequence[Path], requested_setup: ScoringSetup = ANY_SETUP
) -> tuple[list[ModelResults], ScoringSetup]:
    models, setup = resolve_results(RunLoader().load_models(paths), requested_setup)
    if not any(model.records for model in models):
        raise InputError(f"{', '.join(map(str, paths))}: no episode has been scored yet")
    return models, setup


def resolve_results(
    loaded_models: Sequence[LoadedModel], requested_setup: ScoringSetup = ANY_SETUP
) -> tuple[list[ModelResults], ScoringSetup]:
    """Select one result per episode, all with the same scoring setup, and return that setup too."""
    results, setup = select_results(
        [episode.candidates for loaded_model in loaded_models for episode in loaded_model.episodes.values()],
        requested_setup,
    )
    selected, models = iter(results), []
    for loaded_model in loaded_models:
        pairs = zip(loaded_model.episodes.values(), selected, strict=False)
        records = [
            ResultRecord(loaded_model.name, episode.case_info, result, episode.stored)
            for episode, result in pairs
            if result
        ]
        expected = max(len(loaded_model.requested_episodes), len(loaded_model.episodes))
        models.append(
            ModelResults(loaded_model.name, records, expected, loaded_model.suites, loaded_model.code_digests)
        )
    return models, setup


def _find_model_directories(path: Path) -> Iterator[tuple[Path, GenerationConfig]]:
    """Yield the model directories of the run at `path`, or `path` if it is a model directory."""
    if not path.is_dir():
        raise InputError(f"{path}: {'a file, not a run' if path.exists() else 'no such directory'}")
    directories = [path] if (path / episode_store.METADATA_DIRECTORY).is_dir() else sorted(path.iterdir())
    configs = {
        model_directory: config
        for model_directory in directories
        if (model_directory / episode_store.METADATA_DIRECTORY).is_dir()
        and (config := manifest.read_generation_config(model_directory))
    }
    if not configs:
        raise InputError(f"{path} is not a run: pass the --out directory of `wmenv run`, or a model directory in it")
    yield from configs.items()


def _make_unique_names(model_directories: Sequence[tuple[Path, GenerationConfig]]) -> list[str]:
    """Name each model as "sim"; on a collision, append the run directory ("sim [before]") or the full path."""
    base_names = [format_pair_label(config.model, config.agent) for _, config in model_directories]
    names = list(base_names)
    for qualifiers in (
        [model_directory.resolve().parent.name for model_directory, _ in model_directories],
        [str(model_directory) for model_directory, _ in model_directories],
    ):
        counts = Counter(names)
        names = [name if counts[name] == 1 else f"{base_names[n]} [{qualifiers[n]}]" for n, name in enumerate(names)]
    return names
