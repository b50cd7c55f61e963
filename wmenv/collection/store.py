"""A collection on disk: collection.json, and one episode directory per kept seed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from wmenv.episodes import RECORD_FILENAME
from wmenv.errors import InputError
from wmenv.io.storage import FORMAT_VERSION, read_record, write_directory_atomically, write_record
from wmenv.runs.manifest import find_changed_keys

MANIFEST_FILENAME, POSES_FILENAME = "collection.json", "poses.txt"
EPISODE_PREFIX = "episode-"


class CollectionConfig(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that determines the episodes. Most fields are options of `wmenv collect`."""

    model: str | None = None
    env: str | None = None
    set: dict[str, Any] = {}
    digests: dict[str, str] = {}
    """Digests of the source and weights of the model and of the agent, by component."""
    agent: str | None = None
    keys: tuple[str, ...] = ()
    steps: int
    seed: int
    action_space: Any = None
    """The JSON form of a native action space, which a model may use in its spec."""
    format: int = FORMAT_VERSION


def is_collection(directory: Path) -> bool:
    return (directory / MANIFEST_FILENAME).is_file()


def read_collection_config(directory: Path) -> CollectionConfig:
    return read_record(directory / MANIFEST_FILENAME, CollectionConfig)


def open_collection(directory: Path, config: CollectionConfig) -> None:
    """Start a collection in `directory` if it has no episodes, or else check that it has the same `config`."""
    if is_collection(directory) and list_episode_directories(directory):
        stored = read_collection_config(directory)
        for name in ("model", "env", "set", "agent", "keys", "steps", "seed"):
            if getattr(stored, name) != getattr(config, name):
                raise InputError(
                    f"{directory} was collected with --{name} {getattr(stored, name)}, not {getattr(config, name)}; "
                    "pass the same options, or a new --out"
                )
        if changed := find_changed_keys(stored.digests, config.digests):
            raise InputError(f"{directory} was collected with another version of {changed[0]}; pass a new --out")
    elif not is_collection(directory) and (directory.is_file() or any(directory.glob("[!.]*"))):
        raise InputError(f"--out {directory} is neither empty nor a collection; pass a new directory")
    else:
        write_record(directory / MANIFEST_FILENAME, config)


def write_episode(directory: Path, files: Mapping[str, bytes]) -> None:
    """Create `directory` atomically, unless a concurrent process has stored the same episode."""
    if (
        not write_directory_atomically(directory, files, directory.parent)
        and not (directory / RECORD_FILENAME).exists()
    ):
        raise InputError(f"{directory} has files but no {RECORD_FILENAME}; move it out of the collection")


def list_episode_directories(directory: Path) -> list[Path]:
    """Return the directories in the order of their seeds."""
    directories = (record.parent for record in directory.glob(f"{EPISODE_PREFIX}*/{RECORD_FILENAME}"))
    return sorted(directories, key=lambda path: (len(path.name), path.name))


def get_episode_directory(directory: Path, seed: int) -> Path:
    return directory / f"{EPISODE_PREFIX}{seed:06}"
