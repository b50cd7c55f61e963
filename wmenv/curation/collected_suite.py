"""Builds a suite from the output of `wmenv collect`: one case per episode, with the episode's video as its reference.

The episodes are already screened, and their actions are exact, so nothing is filtered, resampled or estimated.
"""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from wmenv.cases import Case, infer_task
from wmenv.collection.store import list_episode_directories, read_collection_config
from wmenv.curation import suite_writer
from wmenv.curation.pipeline import BuiltSuite
from wmenv.curation.sources import reserve_unique_name
from wmenv.episodes import DEFAULT_FPS, VIDEO, Episode, read_episode
from wmenv.errors import InputError
from wmenv.io.images import encode_image
from wmenv.io.paths import PathSandbox
from wmenv.io.storage import write_file_atomically
from wmenv.programs import Program
from wmenv.suites.selection import describe_cases
from wmenv.video import encode_video, open_video
from wmenv.video.encoding import ENCODER_OPTIONS

LOSSLESS_OPTIONS = ENCODER_OPTIONS | {"crf": "0"}


def build_collected_suite(
    collections: Sequence[Path], output_directory: Path, max_cases: int | None = None, context_frames: int = 1
) -> BuiltSuite:
    """Write the suite. Each case starts at frame `context_frames - 1`; an episode that ends by then is left out."""
    episodes = [
        (PathSandbox(collection).check_path(directory / VIDEO), episode)
        for collection in collections
        for directory in list_episode_directories(collection)
        if len((episode := read_episode(directory)).native_actions or episode.applied) >= context_frames
    ][:max_cases]
    if not episodes:
        raise InputError(f"{', '.join(map(str, collections))}: no episode has {context_frames + 1} frames or more")
    cache_directory = suite_writer.prepare_output_directory(output_directory, collections)
    cases, copies = [], dict[str, Path]()
    used_names: set[str] = set()
    with TemporaryDirectory(dir=cache_directory) as temp_directory:
        for video, episode in episodes:
            cases.append(_build_case(episode, reserve_unique_name(video.parent.name, used_names), context_frames - 1))
            copies |= _extract_case_files(cases[-1], video, Path(temp_directory))
        first_frames = {case.id: copies[str(case.image)] for case in cases}
        metadata = {"collections": [read_collection_config(collection) for collection in collections]}
        digest = suite_writer.write_suite_files(output_directory, cases, copies, first_frames, metadata)
    suite_writer.write_summary(output_directory, f"# Suite {digest}: {describe_cases(cases)}\n")
    return BuiltSuite(cases, digest)


def _build_case(episode: Episode, name: str, start_index: int) -> Case:
    case = Case(
        id=name,
        image=f"frames/{name}.png",
        context=tuple(f"frames/{name}-context-{index}.png" for index in range(start_index)),
        reference_video=f"clips/{name}.mp4",
        prompt=episode.case.prompt,
    )
    if episode.native_actions:
        return replace(case, actions=episode.native_actions[start_index:], task="prediction")
    program = Program.from_actions(episode.applied.actions()[start_index:])
    source_scene = None if start_index else episode.case.scene
    return replace(case, program=program, task=infer_task(program), source_scene=source_scene)


def _extract_case_files(case: Case, video_path: Path, directory: Path) -> dict[str, Path]:
    """Return the path of each file of `case` by its name in the suite. New files are written under `directory`."""
    video, reference_name = open_video(video_path), str(case.reference_video)
    contents = {
        name: encode_image(frame, ".png") for name, frame in zip((*case.context, str(case.image)), video, strict=False)
    }
    if case.context:
        frames = islice(video, len(case.context), None)
        contents[reference_name] = encode_video(frames, video.fps or DEFAULT_FPS, LOSSLESS_OPTIONS)
    for name, content in contents.items():
        write_file_atomically(directory / name, content)
    return {reference_name: video_path} | {name: directory / name for name in contents}
