"""The generation config and episode manifests of a model directory, and the checks for resuming a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from wmenv.errors import InputError
from wmenv.io.storage import (
    FORMAT_VERSION,
    compute_fingerprint,
    encode_record,
    read_record,
    reject_symlinks,
    remove_stale_directories,
    write_directory_atomically,
    write_record,
)
from wmenv.runs import episode_store
from wmenv.worlds.redaction import redact_secrets

GENERATION_CONFIG_FILENAME = "maker.json"
BUILTIN_DIGEST_PREFIX = "wmenv's"  # key prefix of the digests of wmenv's code, which change with every release
CONFLICT_HINT = "choose another --out, or remove that directory"


class GenerationConfig(msgspec.Struct, frozen=True, kw_only=True):
    """Every input that determines a video, except the case. All episodes in a model directory share one config."""

    model: str
    settings: dict[str, Any] = {}
    """The settings that were passed. A private value is stored as a digest."""
    defaults: dict[str, Any] | msgspec.UnsetType = msgspec.UNSET
    """The values of the other settings, in the same form. Not recorded before 0.3.0."""
    digests: dict[str, str] = {}
    """Digests of the model's source and weights, by component."""
    agent: str | None = None
    seed: int = 0
    """Seed of each case's first episode. Repeats use consecutive seeds."""
    format: int = FORMAT_VERSION


class EpisodeManifest(msgspec.Struct, frozen=True, kw_only=True):
    """The episodes requested by one command, across all of its shards."""

    suite: str
    suite_digest: str
    """Digest of the selected cases and their first frames."""
    episodes: dict[str, str]
    """Maps each episode's directory name to its ranking column."""
    format: int = FORMAT_VERSION


def read_generation_config(model_directory: Path) -> GenerationConfig | None:
    try:
        return read_record(
            model_directory / episode_store.METADATA_DIRECTORY / GENERATION_CONFIG_FILENAME, GenerationConfig
        )
    except FileNotFoundError:
        return None


def read_episode_manifests(model_directory: Path) -> list[EpisodeManifest]:
    return [
        read_record(path, EpisodeManifest)
        for path in sorted((model_directory / episode_store.METADATA_DIRECTORY).glob("order-*.json"))
    ]


def check_directory_available(model_directory: Path, config: GenerationConfig) -> None:
    """Raise InputError if `model_directory` has videos from a different config. Failed episodes are ignored."""
    names = episode_store.METADATA_DIRECTORY, episode_store.TEMP_DIRECTORY, episode_store.QUARANTINE_DIRECTORY
    reject_symlinks(*(model_directory / name for name in names))
    if read_generation_config(model_directory) not in (None, config) and has_videos(model_directory):
        check_config_matches(model_directory, config)


def check_config_matches(model_directory: Path, config: GenerationConfig) -> None:
    stored = read_generation_config(model_directory)
    if stored is not None and stored != config:
        difference = describe_difference(stored, config)
        raise InputError(f"{model_directory} was generated with {difference}; {CONFLICT_HINT}")


def initialize_model_directory(
    model_directory: Path, config: GenerationConfig, episode_manifest: EpisodeManifest
) -> None:
    """Write `config` and `episode_manifest` to `model_directory`.

    If a concurrent process writes a different config, `check_config_matches` later stops one of the two.
    """
    metadata_directory = model_directory / episode_store.METADATA_DIRECTORY
    if not metadata_directory.exists():
        write_directory_atomically(
            metadata_directory, {GENERATION_CONFIG_FILENAME: encode_record(config)}, model_directory
        )
    if read_generation_config(model_directory) != config:
        check_directory_available(model_directory, config)
        write_record(metadata_directory / GENERATION_CONFIG_FILENAME, config)
    if not (path := metadata_directory / f"order-{compute_fingerprint(episode_manifest)}.json").is_file():
        write_record(path, episode_manifest)
    remove_stale_directories(model_directory / episode_store.TEMP_DIRECTORY, ".*.partial")


def has_videos(model_directory: Path) -> bool:
    return any(episode_store.read_metadata_if_complete(directory) for directory in model_directory.iterdir())


def describe_difference(old: GenerationConfig, new: GenerationConfig) -> str:
    for key in find_changed_keys(old.settings, new.settings):
        return describe_setting_change(key, old, new)
    for key in find_changed_keys(old.defaults or {}, new.defaults or {}):
        if key in (old.defaults or {}) and key in (new.defaults or {}):
            return describe_setting_change(key, old, new)
    if old.seed != new.seed:
        return f"seed {old.seed}, not {new.seed}"
    if old.model != new.model:
        return f"the model {old.model}, not {new.model}"
    parts = [part for part in find_changed_keys(old.digests, new.digests) if not part.startswith(BUILTIN_DIGEST_PREFIX)]
    return f"another version of {' and '.join(parts) or 'wmenv'}"


def describe_setting_change(key: str, old: GenerationConfig, new: GenerationConfig) -> str:
    """Return "OLD, not NEW" for the setting `key`, without a private value."""
    is_passed = key in old.settings or key in new.settings
    old_values, new_values = (config.settings if is_passed else config.defaults or {} for config in (old, new))
    prefix = "" if is_passed else "the default "
    # A stored value may be a credential in plain text, from before 0.3.0.
    if any(redact_secrets({key: values.get(key)}) != {key: values.get(key)} for values in (old_values, new_values)):
        return f"another value of {prefix}{key}"
    return ", not ".join(
        f"{prefix}{key}={values[key]!r}" if key in values else f"the default {key}"
        for values in (old_values, new_values)
    )


def find_changed_keys(old: dict[str, Any], new: dict[str, Any]) -> Sequence[str]:
    return [key for key in sorted(old.keys() | new.keys()) if (key in old, old.get(key)) != (key in new, new.get(key))]


def compute_builtin_code_digest(digests: dict[str, str]) -> str:
    """Combine the entries of `digests` that cover wmenv's code into one digest."""
    return compute_fingerprint(
        {part: value for part, value in digests.items() if part.startswith(BUILTIN_DIGEST_PREFIX)}
    )
