"""Download of the iWorld-Bench and WorldCompass datasets from the Hugging Face Hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from wmenv.errors import InputError

HUB_TIMEOUT_SECONDS = 10


class HubDataset(NamedTuple):
    repository: str
    description: str
    ignore_patterns: tuple[str, ...] = ()


DATASETS = {
    "iworld": HubDataset("EmbodiedCity/iWorld-Bench-Dataset", "iWorld-Bench, from the Hub", ("*.mp4",)),
    "worldcompass": HubDataset("VWMG/haoyu", "WorldCompass, from the Hub, without its models' videos", ("*/videos/*",)),
}


def download_dataset(name: str) -> Path:
    """Return the dataset's directory in the Hub cache. If the Hub is unreachable, use a complete cached copy."""
    try:
        import huggingface_hub as client
    except ImportError:
        raise InputError(
            f"downloading the suite {name} requires huggingface_hub: pip install huggingface-hub"
        ) from None
    repository, _, ignore_patterns = DATASETS[name]
    hub_error = None
    try:
        # snapshot_download makes the same request, but does not report its error.
        client.dataset_info(repository, timeout=HUB_TIMEOUT_SECONDS)
    except Exception as error:
        hub_error = error
    try:
        options = {
            "repo_type": "dataset",
            "ignore_patterns": list(ignore_patterns),
            "local_files_only": hub_error is not None,
        }
        with _apply_default_timeout(client.get_session()):
            return Path(client.snapshot_download(repository, **options))
    except Exception as error:  # from the client, its HTTP library or the file system
        cause = _describe_download_error(hub_error or error)
        raise InputError(f"{repository} could not be downloaded ({cause}); pass a local copy as the suite") from None


@contextmanager
def _apply_default_timeout(session: Any) -> Iterator[None]:
    """Set a timeout on each request of the httpx `session` that has none. The Hub client sets none for listings."""

    def set_timeout(request: Any) -> None:
        timeouts = request.extensions["timeout"]
        request.extensions["timeout"] = {phase: seconds or HUB_TIMEOUT_SECONDS for phase, seconds in timeouts.items()}

    session.event_hooks["request"].append(set_timeout)
    try:
        yield
    finally:
        session.event_hooks["request"].remove(set_timeout)


def _describe_download_error(error: Exception) -> str:
    from huggingface_hub.errors import RepositoryNotFoundError

    if isinstance(error, RepositoryNotFoundError):  # its first line contains only a status code
        return "it is gated, private or deleted: request access on its Hub page and run `hf auth login`"
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
